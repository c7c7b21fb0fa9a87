"""What the commands share: how one is declared, and how one waits for the hub."""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from rlhub.client import Json
from rlhub.errors import Unavailable

Commands: TypeAlias = "argparse._SubParsersAction[Any]"
REF_HELP = "owner/name, optionally with @1.2.0, @latest, @'>=1,<2' or @sha256:..."
PATIENCE_SECONDS = 30


def add_command(
    commands: Commands, name: str, function: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """The function's docstring is the command's help."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=function.__doc__, description=function.__doc__
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(command=function)
    return parser


def poll(fetch: Callable[[], Json]) -> Iterator[Json]:
    """Fetch again and again, riding out a short restart of the hub."""
    pause, last_answer = 0.2, time.monotonic()
    while True:
        try:
            state = fetch()
        except Unavailable:
            if time.monotonic() - last_answer > PATIENCE_SECONDS:
                raise
        else:
            last_answer = time.monotonic()
            yield state
        time.sleep(pause)
        pause = min(pause * 1.2, 1.0)
