"""Wheels for dependencies that publish only source, built inside a sandbox."""

import shutil
import tempfile
import zipfile
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from rlhub.cache import cache_area, cache_key, cached_folder
from rlhub.engine.build.index import IndexFile, choose_wheels, fetch_all
from rlhub.engine.build.requirements import applicable
from rlhub.engine.build.wheels import LockedWheel
from rlhub.engine.failures import Failure
from rlhub.engine.programs import Python
from rlhub.engine.sandbox import Command, Sandbox
from rlhub.errors import InvalidPackage
from rlhub.packages.archives import MAX_TEXT_BYTES, MAX_UNPACKED_BYTES, open_tar
from rlhub.packages.wheel import read_wheel
from rlhub.toml import parse_toml

BUILD_SECONDS = 600
_DEFAULT_BUILD_REQUIREMENTS = ["setuptools", "wheel"]
# The only thing writable on the host is one file, whose size the sandbox limits.
_SCRIPT = """
    uv=$1 result=$2; shift 2
    "$uv" build --wheel --offline --no-index --no-config --out-dir wheel "$@" &&
    cd wheel && tar -czf "$result" *.whl
"""


def build_wheel(sdist: IndexFile, python: Python, sandbox: Sandbox) -> LockedWheel:
    def fill(folder: Path) -> None:
        archive = sdist.fetch().path
        tools = fetch_all(choose_wheels(applicable(_build_requirements(archive), python), python))
        uv = Path(find_uv_bin()).resolve()
        links = [f"--find-links={tool.path.parent}" for tool in tools]
        with tempfile.NamedTemporaryFile(dir=folder) as result:
            command = Command(
                [
                    "sh",
                    "-c",
                    _SCRIPT,
                    "sh",
                    uv,
                    result.name,
                    f"-p{python.executable}",
                    *links,
                    archive,
                ],
                readable=[uv, python.prefix, archive, *(tool.path for tool in tools)],
                writable=[Path(result.name)],
            )
            sandbox.run(command, doing=f"Building {sdist.name} from source", seconds=BUILD_SECONDS)
            _take_wheel(Path(result.name), folder, sdist.name)

    key = cache_key([sdist.digest, python.version, type(sandbox).__name__])
    try:
        folder = cached_folder(cache_area("sdists"), key, fill)
    except (InvalidPackage, InvalidRequirement, zipfile.BadZipFile) as error:
        raise Failure(f"{sdist.filename} does not build into a usable wheel: {error}") from None
    return LockedWheel.of_file(next(folder.glob("*.whl")))


def _build_requirements(archive: Path) -> list[str]:
    pyproject = parse_toml(_read_pyproject(archive), f"pyproject.toml in {archive.name}")
    match pyproject:
        case {"build-system": {"requires": [*requires]}}:
            return [*map(str, requires), "wheel"]
    return _DEFAULT_BUILD_REQUIREMENTS


def _read_pyproject(archive: Path) -> bytes:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for name in filter(_is_pyproject, zipped.namelist()):
                return zipped.open(name).read(MAX_TEXT_BYTES)
    else:
        with open_tar(archive, archive.name) as tarred:
            for info in tarred:
                if _is_pyproject(info.name) and info.isreg() and (file := tarred.extractfile(info)):
                    return file.read(MAX_TEXT_BYTES)
    return b""


def _is_pyproject(name: str) -> bool:
    return name.partition("/")[2] == "pyproject.toml"


def _take_wheel(result: Path, folder: Path, name: str) -> None:
    """The build ran a stranger's code, so its output is checked like an upload."""
    with open_tar(result, "Its output") as archive:
        info = archive.next()
        stream = (
            archive.extractfile(info)
            if info and info.isreg() and info.size < MAX_UNPACKED_BYTES
            else None
        )
        if info is None or stream is None:
            raise InvalidPackage("its build made no wheel.")
        with (folder / "unchecked").open("wb") as output:
            shutil.copyfileobj(stream, output)
    wheel = read_wheel(folder / "unchecked", info.name)
    if wheel.name != canonicalize_name(name):
        raise InvalidPackage(f"its build made a wheel for {wheel.name}.")
    if any(Requirement(line).url for line in wheel.dependencies):
        raise InvalidPackage("it has a dependency given by URL.")
    wheel.path.rename(folder / wheel.filename)
