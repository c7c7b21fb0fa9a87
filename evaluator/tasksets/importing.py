"""From a JSON Lines file as people save it to the hub's own form of it."""

import io
import json
from collections.abc import Iterator
from typing import IO, Any

from registry.errors import Refusal, TooLarge
from rlhub.packages.frameworks import CLASSIC, SEEDED

MAX_FILE_BYTES = 100 << 20
MAX_TASK_BYTES = 1 << 20
MAX_TASKS = 100_000
MAX_DEPTH = 32
_KNOWN_FIELDS = ("question", "prompt", "answer", "info")
_SEED_FIELDS = ("seed", "id")

Task = dict[str, Any]


class BadTask(Exception):
    """Completes "Line N ...". It never quotes a value, which may be held out."""


def import_tasks(stream: IO[bytes], *, framework: str) -> Iterator[bytes]:
    """One line of compact JSON for each task. Any bad line refuses the whole file."""
    count = 0
    for count, (number, line) in enumerate(_lines(stream), start=1):
        if count > MAX_TASKS:
            raise TooLarge(f"The file has more than {MAX_TASKS:,} tasks: split it.")
        try:
            task = _normalise(_parse(line), _SEED_FIELDS if framework in SEEDED else _KNOWN_FIELDS)
            if framework == CLASSIC:
                _require_classic_shape(task)
            elif framework in SEEDED:
                _require_seed(task)
            yield _encode(task)
        except BadTask as fault:
            raise Refusal(f"Line {number} {fault}. Nothing was stored.") from None
    if not count:
        raise Refusal('The file has no tasks: write one on each line, like {"question": "..."}.')


def _lines(stream: IO[bytes]) -> Iterator[tuple[int, str]]:
    if stream.seek(0, io.SEEK_END) > MAX_FILE_BYTES:
        raise TooLarge(f"The file is over {MAX_FILE_BYTES >> 20} MiB: split it.")
    stream.seek(0)
    # Latin-1 maps each byte to itself, so this only finds the line ends, of any system.
    lines = io.TextIOWrapper(stream, "latin-1")
    for number, raw in enumerate(iter(lambda: lines.readline(2 * MAX_TASK_BYTES), ""), start=1):
        if len(raw) == 2 * MAX_TASK_BYTES:
            raise Refusal(f"Line {number} is over {MAX_TASK_BYTES >> 20} MiB: shorten the task.")
        try:
            line = raw.encode("latin-1").decode("utf-8-sig").strip()
        except UnicodeDecodeError:
            raise Refusal(f"Line {number} is not UTF-8 text: save the file as UTF-8.") from None
        if line:
            yield number, line


def _parse(line: str) -> Task:
    if len(line.encode()) > MAX_TASK_BYTES:
        raise BadTask(f"is over {MAX_TASK_BYTES >> 20} MiB: shorten the task")
    try:
        task = json.loads(line, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise BadTask(
            f"is not valid JSON ({error.msg} at column {error.colno}): "
            "write each task as one JSON object on one line"
        ) from None
    except (RecursionError, ValueError):
        raise BadTask("is nested too deeply or has too long a number: simplify it") from None
    if not isinstance(task, dict) or not task:
        raise BadTask("is not a task: write each as one JSON object on a line of its own")
    _limit_depth(task, MAX_DEPTH)
    return task


def _without_repeats(pairs: list[tuple[str, Any]]) -> Task:
    if len(fields := dict(pairs)) < len(pairs):
        raise BadTask("has a field twice: keep one")
    return fields


def _limit_depth(value: object, levels: int) -> None:
    if isinstance(value, dict | list):
        if levels == 0:
            raise BadTask(f"is nested more than {MAX_DEPTH} levels deep: flatten it")
        for inner in value.values() if isinstance(value, dict) else value:
            _limit_depth(inner, levels - 1)


def _normalise(task: Task, fields: tuple[str, ...]) -> Task:
    """`Question` and ` answer ` are the fields they look like, and null ones are absent."""
    pairs = [
        (known if (known := name.strip().lower()) in fields else name, value)
        for name, value in task.items()
    ]
    return _without_repeats(
        [(name, value) for name, value in pairs if value is not None or name not in fields]
    )


def _require_classic_shape(task: Task) -> None:
    match task.get("prompt", task.get("question")):
        case str(text) if text.strip():
            pass
        case [_, *_] as messages if all(
            isinstance(one, dict) and "role" in one for one in messages
        ):
            pass
        case _:
            raise BadTask(
                'has no "question" text (or "prompt" messages): '
                'write it like {"question": "...", "answer": "..."}'
            )
    if not isinstance(task.get("info", {}), dict | str):
        raise BadTask('has an "info" that is not an object: write it like "info": {"level": 1}')


def _require_seed(task: Task) -> None:
    if type(task.get("seed")) is not int or task["seed"] < 0:
        raise BadTask('has no "seed" that is a whole number, 0 or more: write it like {"seed": 7}')


def _encode(task: Task) -> bytes:
    try:
        text = json.dumps(task, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        return text.encode() + b"\n"
    except UnicodeEncodeError:
        raise BadTask("holds half of a surrogate pair: correct that \\u escape") from None
    except ValueError:
        raise BadTask("holds NaN or an infinite number: write a finite one, or null") from None
