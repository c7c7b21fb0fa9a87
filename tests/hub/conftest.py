import pytest

from tests.support.model_server import ModelServer
from tests.support.running_hub import RunningHub


@pytest.fixture(scope="package")
def allowed_model():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="package")
def hub(tmp_path_factory, allowed_model):
    limits = {"RLHUB_SANDBOX_SECONDS": "30", "RLHUB_SANDBOX_MEMORY_MB": "1024"}
    flags = ["--jobs=1", f"--allow-endpoint={allowed_model.address}"]
    with RunningHub(tmp_path_factory.mktemp("hub") / "data", *flags, variables=limits) as hub:
        yield hub
