"""A release's source archive: made from a folder, read, and unpacked."""

import gzip
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pathspec import GitIgnoreSpec

from rlhub.digests import digest_of_bytes, digest_of_listing, digest_of_stream
from rlhub.errors import InvalidPackage
from rlhub.packages.archives import MemberGuard
from rlhub.text import printable
from rlhub.toml import parse_toml

_NEVER_SENT = GitIgnoreSpec.from_lines(
    [".*", "__pycache__/", "*.pyc", "*.egg-info/", "/build/", "/dist/", "/outputs/"]
)
_DESCRIPTIVE_FILES = ("pyproject.toml", "readme.md")


@dataclass(frozen=True)
class Source:
    path: Path
    members: list[str]
    readme: str
    tags: list[str]
    fingerprint: str


def pack_source(folder: Path, destination: Path) -> None:
    """Archive a project, reproducibly, without hidden, generated or git-ignored files."""
    with (
        destination.open("wb") as raw,
        gzip.GzipFile(filename="", fileobj=raw, mode="wb", mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        for path in _project_files(folder, [(folder, _NEVER_SENT)]):
            info = tarfile.TarInfo(path.relative_to(folder).as_posix())
            info.size = path.stat().st_size
            info.mode = 0o755 if os.access(path, os.X_OK) else 0o644
            with path.open("rb") as stream:
                archive.addfile(info, stream)


def _project_files(folder: Path, rules: list[tuple[Path, GitIgnoreSpec]]) -> Iterator[Path]:
    gitignore = folder / ".gitignore"
    if gitignore.is_file():
        lines = gitignore.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        rules = [*rules, (folder, GitIgnoreSpec.from_lines(lines))]
    for path in sorted(folder.iterdir()):
        slash = "/" if path.is_dir() else ""
        ignored = any(
            spec.match_file(path.relative_to(base).as_posix() + slash) for base, spec in rules
        )
        if ignored or path.is_symlink() or (path / "pyvenv.cfg").exists():
            continue
        if path.is_dir():
            yield from _project_files(path, rules)
        elif path.is_file():
            yield path


def read_source(path: Path, filename: str) -> Source:
    guard = MemberGuard(filename)
    digests: dict[str, str] = {}
    texts: dict[str, bytes] = {}
    with _opened(path, filename) as archive:
        for name, info, stream in _files(archive, guard):
            # The root is the archive's top, or else the folder of its first file.
            maybe_root = _enclosing_folder([next(iter(digests), name), name])
            if name.removeprefix(maybe_root).lower() in _DESCRIPTIVE_FILES:
                guard.limit_text(name, info.size)
                texts[name.lower()] = stream.read()
                digests[name] = digest_of_bytes(texts[name.lower()])
            else:
                digests[name] = digest_of_stream(stream)
    root = _enclosing_folder(list(digests))
    project = parse_toml(texts.get(f"{root.lower()}pyproject.toml", b""), "pyproject.toml")
    readme = texts.get(f"{root.lower()}readme.md", b"").decode("utf-8-sig", errors="replace")
    return Source(
        path=path,
        members=sorted(name.removeprefix(root) for name in digests),
        readme=printable(readme),
        tags=_tags(project.get("project")),
        fingerprint=digest_of_listing(
            [f"{digest} {name.removeprefix(root)}" for name, digest in digests.items()]
        ),
    )


def unpack_source(path: Path, target: Path) -> None:
    with _opened(path, path.name) as archive:
        files = list(_files(archive, MemberGuard(path.name)))
        root = _enclosing_folder([name for name, _, _ in files])
        for name, info, stream in files:
            destination = target / name.removeprefix(root)
            destination.parent.mkdir(parents=True, exist_ok=True)
            with destination.open("wb") as output:
                shutil.copyfileobj(stream, output)
            if info.mode & 0o100:
                destination.chmod(destination.stat().st_mode | 0o100)


@contextmanager
def _opened(path: Path, filename: str) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(path, "r:gz") as archive:
            yield archive
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InvalidPackage(
            f"{filename} is not a .tar.gz source archive ({error}): "
            "push the project folder, or build one with `uv build --sdist`."
        ) from None


def _files(
    archive: tarfile.TarFile, guard: MemberGuard
) -> Iterator[tuple[str, tarfile.TarInfo, IO[bytes]]]:
    for info in archive:
        name = guard.admit(info.name, info.size, is_regular=info.isreg() or info.isdir())
        if stream := archive.extractfile(info):
            yield name, info, stream


def _enclosing_folder(names: list[str]) -> str:
    """`name-1.0/` for a standard sdist, and nothing for an archive made by `pack_source`."""
    tops = {name.partition("/")[0] for name in names}
    return f"{tops.pop()}/" if len(tops) == 1 and all("/" in name for name in names) else ""


def _tags(project: object) -> list[str]:
    # `tags` is not standard, so no wheel carries it; packages for Prime's hub use it.
    tags = project.get("tags", []) if isinstance(project, dict) else []
    if isinstance(tags, str):
        return tags.split(",")
    return [tag for tag in tags if isinstance(tag, str)] if isinstance(tags, list) else []
