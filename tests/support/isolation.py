import os

_OF_THE_MACHINE = ("RLHUB_CACHE_DIR", "RLHUB_CONDA_CHANNEL", "RLHUB_PACKAGE_INDEX")


def isolate_from_real_hubs():
    """A developer's variables must not point tests or benchmarks at a real hub."""
    for name in set(os.environ) - set(_OF_THE_MACHINE):
        if name.startswith(("HUB_", "RLHUB_", "CELERY_", "DATABASE_URL")):
            del os.environ[name]
    os.umask(0o022)
    # Builds reach only the servers that a test starts and allows.
    os.environ.update(RLHUB_DATA_HOSTS="", RLHUB_GIT_HOSTS="")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # they start hundreds of interpreters
