import pytest

from tests.support.model_server import ModelServer
from tests.support.packages import make_wheel
from tests.support.running_hub import RunningHub
from tests.support.trainer import PackageIndex, Trainer


@pytest.fixture(scope="session")
def allowed_model():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="session")
def hub(tmp_path_factory, allowed_model):
    limits = {"RLHUB_SANDBOX_SECONDS": "30", "RLHUB_SANDBOX_MEMORY_MB": "1024"}
    limits["HUB_UPLOADS_PER_MINUTE"] = "100000"  # or fuzzing would meet little else
    limits["HUB_SIGNUP"] = "open"
    flags = ["--jobs=1", "--no-examples", f"--allow-endpoint={allowed_model.address}"]
    with RunningHub(tmp_path_factory.mktemp("hub") / "data", *flags, variables=limits) as hub:
        yield hub


@pytest.fixture
def index(tmp_path):
    with PackageIndex(tmp_path / "index") as index:
        yield index


@pytest.fixture
def trainer(hub, index, tmp_path):
    return Trainer(hub, tmp_path / "trainer", index)


@pytest.fixture
def publish(hub, tmp_path):
    """Publishes a package for no framework, which the worker need not build."""

    def publish(name, version, *requires, owner="admin", private=False, **options):
        code = f"ORIGIN = '{owner} {version}'"
        wheel = make_wheel(tmp_path / owner, name, version, code=code, requires=requires, **options)
        return hub.client.publish(f"{owner}/{name}", wheel, private=private)

    return publish
