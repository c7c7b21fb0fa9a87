"""This machine's cache of downloads, programs and virtualenvs. All of it can be made again."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from rlhub.digests import digest_of_listing, hex_of
from rlhub.errors import Unavailable

SHARED, PRIVATE = 0o755, 0o700


def cache_area(name: str, mode: int = PRIVATE) -> Path:
    # Root's home is closed to the unprivileged account that has to run PostgreSQL from here.
    default = platformdirs.site_cache_dir if os.geteuid() == 0 else platformdirs.user_cache_dir
    root = Path(os.environ.get("RLHUB_CACHE_DIR") or default("rlhub")).resolve()
    try:
        root.mkdir(parents=True, exist_ok=True)
        (root / name).mkdir(mode, exist_ok=True)
    except OSError as error:
        raise Unavailable(
            f"The cache {root} cannot be written ({error.strerror}): set RLHUB_CACHE_DIR."
        ) from None
    return (root / name).resolve()


def cache_key(parts: list[str]) -> str:
    """A folder name for whatever is made from these parts, in any order."""
    return hex_of(digest_of_listing(parts))


def cached_folder(area: Path, name: str, fill: Callable[[Path], None]) -> Path:
    """The folder `name`, filled once. It is filled in place, since virtualenvs cannot move."""
    folder, marker = area / name, area / f"{name}.complete"
    with FileLock(area / f"{name}.lock"):
        if not (marker.exists() and folder.is_dir()):
            marker.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                fill(folder)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            marker.touch()
    return folder


def remove_cached_folder(area: Path, name: str) -> None:
    with FileLock(area / f"{name}.lock"):
        (area / f"{name}.complete").unlink(missing_ok=True)
        shutil.rmtree(area / name, ignore_errors=True)
