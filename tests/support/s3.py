import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx

from rlhub.engine.programs import provide
from tests.support.running_hub import wait_for


@contextmanager
def s3_server(folder):
    """The variables for a real S3 server, whose one bucket is `folder/hub`."""
    (folder / "hub").mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [provide("minio-server") / "bin/minio", "server", "--quiet", f"--address={address}"]
    settings = {
        "HOME": str(folder.parent),
        "MINIO_ROOT_USER": "test-id",
        "MINIO_ROOT_PASSWORD": "test-secret",
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",  # or it would ask its makers' host
    }

    def is_ready():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/minio/health/cluster").is_success

    with subprocess.Popen([*command, folder], env=settings) as server:
        try:
            wait_for(is_ready)
            yield {
                "HUB_S3_BUCKET": "hub",
                "AWS_ENDPOINT_URL": f"http://{address}",
                "AWS_ACCESS_KEY_ID": "test-id",
                "AWS_SECRET_ACCESS_KEY": "test-secret",
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        finally:
            server.kill()
