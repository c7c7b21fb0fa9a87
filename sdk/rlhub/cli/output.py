"""Results go to standard output and progress to standard error. Both stay plain text."""

import json
import sys
import textwrap
from collections.abc import Sequence

from rlhub.client import Json
from rlhub.text import one_line, printable

LOG_LINES = 25


def say(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def say_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[one_line(str(cell), 1000) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def format_check(check: Json) -> str:
    status = "needs" if check["needs"] else check["status"]
    lines = [f"  {status:<5} {check['id']}: {check['summary']}"]
    if check["log"]:
        tail = "\n".join(check["log"].splitlines()[-LOG_LINES:])
        lines.append(textwrap.indent(tail, "        | ", lambda _: True))
    if check["remedy"]:
        lines.append(f"        Remedy: {check['remedy']}")
    return "\n".join(lines)


def format_interval(score: Json) -> str:
    return "none" if score["low"] is None else f"{score['low']:.3f} to {score['high']:.3f}"
