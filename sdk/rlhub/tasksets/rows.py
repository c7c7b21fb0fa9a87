"""What every format's reader gives, and the limits that they share."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from rlhub.errors import RlhubError

MAX_FILE_BYTES = 100 << 20
MAX_TASK_BYTES = 1 << 20
MAX_TASKS = 100_000
TOO_LONG = f"is over {MAX_TASK_BYTES >> 20} MiB: shorten the task"

Task = dict[str, Any]
Rows = Iterator[tuple[str, Any]]
"""Each one's place in the file, such as "Line 3", and its value."""


class InvalidTasks(RlhubError):
    pass


class TooManyTasks(InvalidTasks):
    code = "too_large"


class BadTask(Exception):
    """Completes "Line N ...". It never quotes a value, which may be held out."""


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except BadTask as fault:
        raise InvalidTasks(f"{place} {fault}. Nothing was stored.") from None


def lines_of(stream: IO[bytes]) -> Iterator[str]:
    """Each with "\\n" for its end, whichever system wrote it."""
    # Latin-1 maps each byte to itself, so this only finds the line ends.
    lines = io.TextIOWrapper(stream, "latin-1")
    for number, raw in enumerate(lines, start=1):
        try:
            yield raw.encode("latin-1").decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InvalidTasks(
                f"Line {number} is not UTF-8 text: save the file as UTF-8."
            ) from None


def without_repeats(pairs: list[tuple[str, Any]]) -> Task:
    if len(fields := dict(pairs)) < len(pairs):
        raise BadTask("has a field twice: keep one")
    return fields


DECODER = json.JSONDecoder(object_pairs_hook=without_repeats)
