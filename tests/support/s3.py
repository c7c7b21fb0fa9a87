import os
from contextlib import contextmanager

from rlhub.engine.programs import provide
from tests.support.parts import Part, answers, free_port


class S3Server(Part):
    """A real one, whose one bucket is `folder/hub`. `for_clients` has the variables to reach it."""

    def __init__(self, folder):
        (folder / "hub").mkdir(parents=True)
        address = f"127.0.0.1:{free_port()}"
        minio = provide("minio-server") / "bin/minio"
        settings = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder.parent),
            "MINIO_ROOT_USER": "test-id",
            "MINIO_ROOT_PASSWORD": "test-secret",
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",  # or it would ask its makers' host
        }
        super().__init__(
            [minio, "server", "--quiet", f"--address={address}", folder],
            settings,
            folder.with_name(f"{folder.name}.log"),
            lambda: answers(f"http://{address}/minio/health/cluster"),
        )
        self.for_clients = {
            "HUB_S3_BUCKET": "hub",
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": "test-id",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def stop(self):
        if self.is_running:
            self.kill()


@contextmanager
def s3_server(folder):
    """The variables for a running one."""
    with S3Server(folder) as server:
        server.wait_until_ready()
        yield server.for_clients
