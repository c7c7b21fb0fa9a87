"""JSON Lines, and JSON: a list of tasks, alone or under a key such as "data"."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rlhub.tasksets.rows import DECODER, MAX_TASK_BYTES, TOO_LONG, BadTask, InvalidTasks, Rows, at

_LIST_KEYS = "tasks|data|rows|examples|items|questions|records|train|test"
# The list may follow a few plain fields, such as a name and a version.
_PLAIN_FIELD = r'"[^"\\]{0,100}"\s*:\s*("[^"\\]{0,1000}"|[\w.+-]{1,30})\s*,\s*'
_LIST_START = re.compile(
    rf'\s*(?P<wrapper>\{{\s*({_PLAIN_FIELD}){{0,20}}"({_LIST_KEYS})"\s*:\s*)?\[\s*'
)
_SPACE = re.compile(r"\s*")


def json_lines(lines: Iterable[str]) -> Rows:
    for number, line in enumerate(lines, start=1):
        if line := line.strip():
            with at(place := f"Line {number}"), _decoding("write each task on a line of its own"):
                if len(line) > MAX_TASK_BYTES:
                    raise BadTask(TOO_LONG)
                row = DECODER.decode(line)
            yield place, row


def json_document(text: str) -> Rows:
    """Objects that merely follow one another are tasks too."""
    start = _LIST_START.match(text)
    if start and start["wrapper"] and _is_a_task(text.lstrip()):
        start = None
    position, line, counted = start.end() if start else _past_space(text, 0), 1, 0
    while position < len(text) and not (start and text[position] == "]"):
        line, counted = line + text.count("\n", counted, position), position
        with at(place := f"Line {line}"), _decoding("correct it", first_line=line):
            row, position = DECODER.raw_decode(text, position)
        yield place, row
        position = _past_space(text, position)
        if text.startswith(",", position):
            position = _past_space(text, position + 1)
    if start and not _is_the_end(text[position:], is_wrapped=bool(start["wrapper"])):
        line += text.count("\n", counted, position)
        raise InvalidTasks(
            f"Line {line} does not end the file's one list of tasks: if the file is whole, keep "
            "only that list. Nothing was stored."
        )


def _is_a_task(text: str) -> bool:
    """Whether the first object is a task that has a list, and no wrapper round the tasks."""
    try:
        first, end = DECODER.raw_decode(text)
    except (BadTask, ValueError, RecursionError):
        return False
    return bool(text[end:].strip() or {"question", "prompt", "seed"} & set(map(str.lower, first)))


def _is_the_end(rest: str, *, is_wrapped: bool) -> bool:
    if not is_wrapped:
        return rest.strip() == "]"
    try:
        after = json.loads('{"":[' + rest)
    except (ValueError, RecursionError):
        return False
    # A second list, such as another split, must not be dropped in silence.
    return not any(re.fullmatch(_LIST_KEYS, key) and isinstance(after[key], list) for key in after)


def _past_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    assert space is not None
    return space.end()


@contextmanager
def _decoding(remedy: str, first_line: int = 1) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if error.lineno != first_line else ""
        fault = f"{error.msg.removesuffix(' at')} at {line}column {error.colno}"
        raise BadTask(f"is not valid JSON ({fault}): {remedy}") from None
    except (RecursionError, ValueError):
        raise BadTask("is nested too deeply or has too long a number: simplify it") from None
