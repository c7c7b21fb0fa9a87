"""Correcting a wheel that was just built, before anyone has seen its digest."""

import re
import shutil
import zipfile
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from rlhub.digests import digest_of_bytes
from rlhub.packages.record import format_record, record_row
from rlhub.packages.wheel import Wheel, read_wheel


def rewrite_wheel(wheel: Wheel, *, dependencies: Sequence[str], without: Collection[str]) -> Wheel:
    if list(dependencies) == wheel.dependencies and not without:
        return wheel
    metadata, record = f"{wheel.dist_info}/METADATA", f"{wheel.dist_info}/RECORD"
    rewritten, rows = wheel.path.with_suffix(".new"), []
    with zipfile.ZipFile(wheel.path) as old, zipfile.ZipFile(rewritten, "w") as new:
        for info in old.infolist():
            name = str(PurePosixPath(info.filename))  # some backends write ./README.md
            if name == metadata:
                content = _with_dependencies(old.read(info), dependencies)
                new.writestr(info, content)
                rows.append(record_row(info.filename, digest_of_bytes(content), len(content)))
            elif name not in (record, *without) and not info.is_dir():
                rows.append(record_row(info.filename, wheel.digests[name], info.file_size))
                with old.open(info) as source, new.open(info, "w") as target:
                    shutil.copyfileobj(source, target)
        new.writestr(old.getinfo(record), format_record([*rows, [record, "", ""]]))
    rewritten.replace(wheel.path)
    return read_wheel(wheel.path)


def _with_dependencies(metadata: bytes, dependencies: Sequence[str]) -> bytes:
    headers, gap, readme = metadata.partition(b"\n\n")
    kept = re.sub(rb"(?mi)^Requires-Dist:.*\n", b"", headers.rstrip(b"\n") + b"\n")
    added = "".join(f"Requires-Dist: {line}\n" for line in dependencies).encode()
    return kept + added + gap[:1] + readme
