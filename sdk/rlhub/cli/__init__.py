"""The `rlhub` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from rlhub.cli import (
    accounts,
    approvals,
    auditing,
    authoring,
    boards,
    comparing,
    configuring,
    dry_running,
    endpoints,
    evaluating,
    finding,
    importing,
    learning,
    managing,
    publishing,
    roles,
    runs,
    tasksets,
    training,
)
from rlhub.cli.output import note
from rlhub.errors import RlhubError
from rlhub.text import one_line

INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {one_line(message)} (see `{self.prog} --help`).\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(
        prog="rlhub",
        description="Publish, find, install and evaluate RL environments.",
        epilog="The hub and token come from RLHUB_URL and RLHUB_TOKEN, or from `rlhub login`.",
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    subjects = [finding, comparing, training, authoring, auditing, publishing, importing, managing]
    subjects += [
        tasksets,
        approvals,
        roles,
        endpoints,
        evaluating,
        runs,
        boards,
        learning,
        dry_running,
        configuring,
        accounts,
    ]
    for subject in subjects:
        subject.register(commands)
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.command(arguments) or 0)
    except RlhubError as error:
        note(f"rlhub: {one_line(str(error), 1000)}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        note(f"rlhub: {error.filename or 'This machine says'}: {error.strerror or error}.")
    except UnicodeEncodeError:
        note("rlhub: An argument is not UTF-8 text: check the terminal's encoding.")
    except KeyboardInterrupt:
        return INTERRUPTED
    return 1
