"""Getting a release onto this machine: as files, or into a virtualenv."""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from uv import find_uv_bin

from rlhub.client import Client, Json
from rlhub.digests import hex_of
from rlhub.errors import RlhubError
from rlhub.packages.source import unpack_source
from rlhub.text import one_line


def pull(client: Client, release: Json, target: Path) -> None:
    """Unpack the source, or else the wheel. Nothing is written unless all of it is good."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise RlhubError(f"{target} exists and is not an empty folder: choose another --target.")
    with tempfile.TemporaryDirectory(prefix="rlhub-") as temporary:
        unpacked = Path(temporary, "unpacked")
        unpacked.mkdir()
        archive = client.download(release["source"] or release, Path(temporary))
        if release["source"]:
            unpack_source(archive, unpacked)
        else:
            with zipfile.ZipFile(archive) as wheel:
                wheel.extractall(unpacked)
        target.mkdir(parents=True, exist_ok=True)
        for entry in unpacked.iterdir():
            shutil.move(entry, target)


def active_virtualenv() -> Path:
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if os.environ.get(variable):
            return Path(os.environ[variable])
    if Path(".venv/pyvenv.cfg").is_file():
        return Path(".venv").resolve()
    # `uv tool` and pipx give rlhub a virtualenv that is not meant for anything else.
    receipts = ("uv-receipt.toml", "pipx_metadata.json")
    is_a_tool = any(Path(sys.prefix, receipt).exists() for receipt in receipts)
    if sys.prefix != sys.base_prefix and not is_a_tool:
        return Path(sys.prefix)
    raise RlhubError("No virtualenv is active: activate one, or make one with `uv venv`.")


def install(client: Client, release: Json, virtualenv: Path) -> str:
    """Install the wheel with its framework bound. Returns uv's account of what changed."""
    with tempfile.TemporaryDirectory(prefix="rlhub-") as temporary:
        wheel = client.download(release, Path(temporary))
        # Where uv can fetch it too, the virtualenv records the hub's URL, which `freeze` can use.
        url = client.url_of(release) if release["visibility"] == "public" else wheel.as_uri()
        requirement = f"{release['name']} @ {url}#sha256={hex_of(release['digest'])}"
        command = [find_uv_bin(), "pip", "install", "--color=never", f"--python={virtualenv}"]
        done = subprocess.run(
            [*command, "--", requirement, *release["bounds"]],
            capture_output=True,
            text=True,
            errors="replace",
        )
    if done.returncode != 0:
        raise RlhubError(f"{release['ref']} could not be installed: {one_line(done.stderr, 600)}")
    return done.stderr
