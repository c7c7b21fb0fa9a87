"""The conda-forge packages that a hub runs. As a script, it installs them ahead of time."""

import sys

from hub.data_directory import POSTGRESQL_FOR_NEW_HUBS
from rlhub.engine.programs import provide

NGINX, VALKEY = "nginx=1", "valkey-server=9"

if __name__ == "__main__":
    for spec in sys.argv[1:] or [NGINX, f"postgresql={POSTGRESQL_FOR_NEW_HUBS}", "bubblewrap"]:
        provide(spec)
