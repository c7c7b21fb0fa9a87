import socket
import subprocess
from contextlib import contextmanager

from rlhub.engine.programs import provide


@contextmanager
def s3_server(folder):
    """The variables for a real S3 server, whose one bucket is `folder/hub`."""
    (folder / "hub").mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [provide("rclone") / "bin/rclone", "serve", "s3", folder, f"--addr={address}"]
    command.append("--auth-key=test-id,test-secret")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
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
        finally:
            server.terminate()
