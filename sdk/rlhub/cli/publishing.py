"""An author's commands: login, push, check and recheck."""

import getpass
import os
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from rlhub.cli.commands import REF_HELP, Commands, add_command, poll
from rlhub.cli.output import format_check, note, say, say_json
from rlhub.client import Client, Json
from rlhub.credentials import save_credentials
from rlhub.engine.report import Verdict, describe_verdict
from rlhub.errors import RlhubError
from rlhub.packages.project import make_package

_WAIT_HELP = "follow the checks; exit 0 if they pass and 1 if not"


def register(commands: Commands) -> None:
    parser = add_command(commands, "login", login)
    parser.add_argument("url", nargs="?", help="the hub's address")
    parser.add_argument("--token", help="else RLHUB_TOKEN, standard input or a prompt")

    parser = add_command(commands, "push", push)
    _add_path(parser)
    parser.add_argument("--owner", help="publish under this name (default: yours)")
    parser.add_argument("--private", action="store_true", help="make a new environment private")
    parser.add_argument("--wait", action="store_true", help=_WAIT_HELP)

    parser = add_command(commands, "check", check)
    _add_path(parser)
    parser.add_argument("--no-sandbox", action="store_true", help="run it with your own rights")

    parser = add_command(commands, "recheck", recheck)
    parser.add_argument("ref", help=REF_HELP)
    parser.add_argument("--wait", action="store_true", help=_WAIT_HELP)


def _add_path(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, nargs="?", default=".", help="a project folder or wheel")


def login(arguments: Namespace) -> None:
    """Save a hub's address and your token."""
    token = arguments.token or os.environ.get("RLHUB_TOKEN")
    if not token:
        token = getpass.getpass("Token: ") if sys.stdin.isatty() else sys.stdin.readline()
    if not token.strip():
        raise RlhubError("No token was given: run `rlhub login URL < admin-token`.")
    client = Client(arguments.url, token)
    name = client.whoami()["name"]
    save_credentials(client.url, token.strip())
    if arguments.json:
        say_json({"url": client.url, "name": name})
    else:
        say(f"Signed in to {client.url} as {name}.")


def push(arguments: Namespace) -> int:
    """Publish an environment."""
    client = Client()
    me = client.whoami()["name"]
    with tempfile.TemporaryDirectory(prefix="rlhub-") as workspace:
        package = make_package(arguments.path, Path(workspace))
        release = client.publish(
            f"{arguments.owner or me}/{package.wheel.name}",
            package.wheel.path,
            package.source,
            private=arguments.private,
        )
    outcome = "is published" if release["created"] else "was already published with these contents"
    _tell(arguments, f"{release['ref']} {outcome}: {release['page']}")
    return _conclude(client, release, arguments)


def recheck(arguments: Namespace) -> int:
    """Have the hub build and check again a release that did not pass."""
    client = Client()
    release = client.resolve(arguments.ref)
    release |= client.recheck(release)
    _tell(arguments, f"{release['ref']} is being checked again.")
    return _conclude(client, release, arguments)


def _tell(arguments: Namespace, text: str) -> None:
    """With --json, standard output is kept for the result."""
    (note if arguments.json else say)(text)


def _conclude(client: Client, release: Json, arguments: Namespace) -> int:
    if arguments.wait:
        return _give_verdict(release | _follow_checks(client, release, arguments), arguments)
    if arguments.json:
        say_json(release)
    return 0


def _follow_checks(client: Client, release: Json, arguments: Namespace) -> Json:
    shown: set[str] = set()
    for report in poll(lambda: client.checks(release)):
        for line in [*map(format_check, report["checks"]), report["progress"]]:
            if line and line not in shown:
                shown.add(line)
                _tell(arguments, line)
        if report["verdict"] != "pending":
            break
    return report


def _give_verdict(report: Json, arguments: Namespace) -> int:
    if arguments.json:
        say_json(report)
    else:
        say(f"Verdict: {describe_verdict(report['verdict'], report['verdict_detail'])}")
    return 0 if report["verdict"] == "pass" else 1


def check(arguments: Namespace) -> int:
    """Run the hub's checks on this machine, with no hub."""
    # Imported here so that the other commands start quickly.
    from rlhub.engine.local import check_package, choose_sandbox

    with tempfile.TemporaryDirectory(prefix="rlhub-") as workspace:
        package = make_package(arguments.path, Path(workspace))
        sandbox, warning = choose_sandbox(package, unconfined=arguments.no_sandbox)
        if warning:
            note(warning)
        _tell(arguments, f"Checking {package.wheel.name} {package.wheel.version}.")
        checks = []
        for one in check_package(package, sandbox):
            checks.append(one)
            _tell(arguments, format_check(asdict(one)))
    verdict = Verdict.of(checks)
    report = {
        "name": package.wheel.name,
        "version": package.wheel.version,
        "sandboxed": not warning,
        "verdict": verdict.verdict,
        "verdict_detail": verdict.detail,
        "checks": [asdict(one) for one in checks],
    }
    return _give_verdict(report, arguments)
