"""What each kind of client is told while a store is down or full."""

import os
import socket
from contextlib import ExitStack

import pytest
from django.core.files.storage import default_storage
from django.db import connection

from registry.environments.models import Release
from registry.files.models import Blob
from registry.files.s3 import s3_storage
from tests.support.api import ENVIRONMENT, as_file, refusal, upload
from tests.support.disks import filled, small_disk
from tests.support.packages import make_archive, make_wheel
from tests.support.prime import send_files

READS = [ENVIRONMENT, "/acme/-/simple/sums/", "/prime/api/v1/user/whoami", "/acme/sums"]


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", 4) as disk:
        yield disk


@pytest.fixture
def dead_bucket(settings, monkeypatch):
    """Moves the hub's files to an S3 server that refuses connections."""

    def move():
        unanswered = stack.enter_context(socket.socket())
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        variables = {"ENDPOINT_URL": url, "EC2_METADATA_DISABLED": "true", "MAX_ATTEMPTS": "1"}
        for name, value in {**variables, "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b"}.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        settings.STORAGES = {**settings.STORAGES, "default": s3_storage("hub")}
        assert default_storage.connection.meta.client.meta.endpoint_url == url

    with ExitStack() as stack:
        yield move


def test_a_bucket_that_is_down_is_a_503_on_every_route(acme, tmp_path, dead_bucket):
    url = upload(acme, make_wheel(tmp_path, readme=os.urandom(9).hex())).json()["url"]
    newer = make_wheel(tmp_path, version="2.0")
    last_step = send_files(acme, newer, make_archive(tmp_path / "a.tar.gz", {"README.md": ""}))
    dead_bucket()
    acme.raise_request_exception = False
    twine = acme.send("/acme/-/upload/", {"content": as_file(newer)})
    reads = [acme.get(url), acme.get(url, HTTP_RANGE="bytes=9-"), acme.get("/acme/sums/files")]
    for answer in (upload(acme, newer), twine, acme.post(last_step), *reads):
        assert (answer.status_code, answer["Retry-After"]) == (503, "2")
        assert "file store failed: try again" in answer.text
    assert "file store failed" in twine.reason_phrase
    assert Release.objects.count() == 1


@pytest.mark.parametrize("what", ["stored files", "temporary files"])
def test_a_full_disk_is_a_507_and_keeps_nothing(what, acme, tmp_path, disk, settings):
    if what == "stored files":
        files = {**settings.STORAGES["default"], "OPTIONS": {"location": disk}}
        settings.STORAGES = {**settings.STORAGES, "default": files}
    else:
        settings.FILE_UPLOAD_TEMP_DIR = disk
    wheel = make_wheel(tmp_path, files={"padding": "x" * 100_000})
    with filled(disk, leaving=50_000):
        answer = upload(acme, wheel)
    assert refusal(answer) == (507, "The hub's disk is full: ask its operator to make room.")
    assert [path for path in disk.rglob("*") if path.is_file()] == []
    assert upload(acme, wheel).status_code == 201


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("path", READS)
def test_a_closed_database_connection_is_a_503(acme, tmp_path, path):
    upload(acme, make_wheel(tmp_path))
    acme.raise_request_exception = False
    connection.connection.close()
    answer = acme.get(path)
    connection.close()
    assert (answer.status_code, "database failed" in answer.text) == (503, True)
    assert acme.get(path).status_code == 200


def test_bytes_that_a_cut_erasure_lost_are_stored_again(acme, rival, tmp_path):
    upload(acme, wheel := make_wheel(tmp_path))
    default_storage.delete(Blob.objects.get().storage_name)
    url = upload(rival, wheel, to="rival/sums").json()["url"]
    assert rival.get(url).getvalue() == wheel.read_bytes()
