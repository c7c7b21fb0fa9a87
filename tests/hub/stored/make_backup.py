"""Archive a backup of the current format, taken from the newest stored data directory."""

import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

from hub import data_directory
from hub.backups.folder import FORMAT
from tests.support.running_hub import MANAGE


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    here = Path(__file__).parent
    with tempfile.TemporaryDirectory() as temporary:
        with tarfile.open(here / f"format-{data_directory.FORMAT}.tar.xz") as archive:
            archive.extractall(temporary, filter="data")
        subprocess.run(
            [*MANAGE, "backup", f"{temporary}/backup", "--skip-damaged"],
            env={"PATH": os.environ["PATH"], "HUB_DATA_DIR": f"{temporary}/data"},
            check=True,
        )
        with tarfile.open(here / f"backup-{FORMAT}.tar.xz", "x:xz", preset=9) as archive:
            for name in ("backup", "answers.json"):
                archive.add(Path(temporary, name), name, filter=anonymous)


if __name__ == "__main__":
    main()
