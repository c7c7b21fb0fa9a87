"""One file or folder of a release's source, for `prime env inspect`."""

from pathlib import PurePosixPath

from hub.prime.markup import inert
from registry.environments.models import Release
from registry.errors import NotFound
from rlhub.packages.archives import open_tar
from rlhub.text import printable


def inspect_source(release: Release, *, path: str, max_bytes: int) -> dict[str, object]:
    if release.source is None:
        raise NotFound(f"{release} was published without its source: `rlhub pull` gets its wheel.")
    wanted = PurePosixPath(path.strip("/"))
    sizes: dict[PurePosixPath, int | None] = {}  # None for a folder
    with release.source.local_copy() as copy, open_tar(copy, release.source_filename) as archive:
        for info in archive:
            member = PurePosixPath(info.name)
            if member == wanted and (stream := archive.extractfile(info)):
                return {
                    "kind": "file",
                    "path": inert(str(member)),
                    "content": printable(stream.read(max_bytes).decode(errors="replace")),
                    "truncated": info.size > max_bytes,
                    "total_bytes": info.size,
                }
            if info.isreg() and wanted in member.parents:
                entry = wanted / member.relative_to(wanted).parts[0]
                sizes[entry] = info.size if entry == member else None
    if wanted.parts and not sizes:
        raise NotFound(f"The source of {release} has no such path: leave it out to list the top.")
    entries = [
        {"path": inert(str(entry)), "is_directory": sizes[entry] is None, "size": sizes[entry]}
        for entry in sorted(sizes)
    ]
    return {"kind": "directory", "path": inert("/".join(wanted.parts)), "entries": entries}
