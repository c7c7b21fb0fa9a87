"""The hub's own settings, on a data directory that lasts for one test session."""

import atexit
import os
import tempfile
from contextlib import ExitStack

from hub.data_directory import DataDirectory

# A developer's variables must not point the tests at a real hub.
_MACHINE = ("RLHUB_CACHE_DIR", "RLHUB_CONDA_CHANNEL", "RLHUB_PACKAGE_INDEX")
for _name in list(os.environ):
    if _name.startswith(("HUB_", "RLHUB_", "CELERY_", "DATABASE_URL")) and _name not in _MACHINE:
        del os.environ[_name]
os.umask(0o022)
# The browser resolves no name.
os.environ.update(DJANGO_LIVE_TEST_SERVER_ADDRESS="127.0.0.1")
# Builds reach only the servers that a test starts and allows.
os.environ.update(RLHUB_DATA_HOSTS="", RLHUB_GIT_HOSTS="")
os.environ["UV_COMPILE_BYTECODE"] = "0"  # this project's setting would slow every test's install
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the tests start hundreds of interpreters

_session = ExitStack()
atexit.register(_session.close)
os.environ["HUB_DATA_DIR"] = _session.enter_context(tempfile.TemporaryDirectory())
_session.enter_context(DataDirectory.from_environment().opened())
_session.enter_context(DataDirectory.from_environment().fresh_sockets())

from hub.settings import *  # noqa: E402, F403
