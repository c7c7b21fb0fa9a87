"""Each embedded part gives way to a setting."""

import socket
import subprocess

import pytest
from django.conf import settings
from django.db import connection

from rlhub.digests import hex_of
from rlhub.engine.programs import provide
from tests.support.packages import make_wheel
from tests.support.running_hub import RunningHub


@pytest.fixture
def s3(tmp_path):
    """The variables for a real S3 server whose one bucket is `tmp_path/s3/hub`."""
    (tmp_path / "s3/hub").mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    rclone = provide("rclone") / "bin/rclone"
    command = [
        rclone,
        "serve",
        "s3",
        tmp_path / "s3",
        f"--addr={address}",
        "--auth-key=test-id,test-secret",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert any(address in line for line in server.stderr)
        yield {
            "HUB_S3_BUCKET": "hub",
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": "test-id",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required",
        }
        server.terminate()


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_hub_runs_on_an_outside_database_broker_and_bucket(tmp_path, s3):
    with connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE outside")
    stores = {
        "DATABASE_URL": f"postgres://hub@/outside?host={settings.DATA.postgresql_sockets}",
        "CELERY_BROKER_URL": f"{settings.CELERY_BROKER_URL}?virtual_host=1",
        **s3,
    }
    with RunningHub(tmp_path / "data", "--no-examples", variables=stores) as hub:
        release = hub.json("push", make_wheel(tmp_path), "--wait")
        hub.json("pull", "admin/sums", "--target", tmp_path / "pulled")
        assert {one.name() for one in hub.processes()}.isdisjoint({"postgres", "valkey-server"})
    assert release["verdict"] == "pass"
    assert list((tmp_path / "s3/hub").rglob(hex_of(release["digest"])))
    assert list((hub.data / "files").iterdir()) == []
