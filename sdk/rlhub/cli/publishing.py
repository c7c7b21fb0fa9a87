"""An author's commands: push, check and recheck."""

import tempfile
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from pathspec import GitIgnoreSpec

from rlhub.cli.commands import REF_HELP, Commands, add_command, poll
from rlhub.cli.output import format_check, note, report, say, say_json
from rlhub.client import Client, Json
from rlhub.engine.report import Verdict, describe_verdict
from rlhub.errors import RlhubError
from rlhub.packages.project import Package, make_package
from rlhub.packages.record import require_true_record
from rlhub.packages.secrets import require_no_secret
from rlhub.packages.source import read_source
from rlhub.packages.wheel import Wheel
from rlhub.text import counted, format_size
from rlhub.wheel_urls import hub_requirements

_WAIT_HELP = "follow the checks; exit 0 if they pass and 1 if not"
_LISTED_FILES = 50


def register(commands: Commands) -> None:
    parser = add_command(commands, "push", push)
    _add_path(parser)
    add_destination(parser)
    parser.add_argument("--dry-run", action="store_true", help="list every file, and send none")
    parser.add_argument("--wait", action="store_true", help=_WAIT_HELP)

    parser = add_command(commands, "check", check)
    _add_path(parser)
    _add_allow(parser)
    parser.add_argument("--no-sandbox", action="store_true", help="run it with your own rights")

    parser = add_command(commands, "recheck", recheck)
    parser.add_argument("ref", help=REF_HELP)
    parser.add_argument("--wait", action="store_true", help=_WAIT_HELP)


def _add_path(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, nargs="?", default=".", help="a project folder or wheel")


def _add_allow(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="PATTERN",
        help="keep these files, though they look like credentials or git ignores them; repeatable",
    )


def add_destination(parser: ArgumentParser) -> None:
    parser.add_argument("--owner", help="publish under this team (default: your own name)")
    parser.add_argument("--private", action="store_true", help="make a new environment private")
    _add_allow(parser)


def default_owner(client: Client, arguments: Namespace) -> str:
    """Asks the hub in any case, so that a bad token is found before the build."""
    me = client.whoami()["name"]
    return str(arguments.owner or me)


def sendable_package(path: Path, workspace: Path, arguments: Namespace) -> Package:
    package = make_package(path, workspace, _allowed(arguments))
    require_no_secret(package, _allowed(arguments))
    return package


def _allowed(arguments: Namespace) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(arguments.allow)
    except ValueError:
        raise RlhubError("--allow takes a path, or a pattern as in .gitignore.") from None


def push(arguments: Namespace) -> int:
    """Publish an environment."""
    client = Client()
    owner = "" if arguments.dry_run else default_owner(client, arguments)
    with tempfile.TemporaryDirectory(prefix="rlhub-") as workspace:
        package = sendable_package(arguments.path, Path(workspace), arguments)
        files = _files_of(package)
        if arguments.dry_run:
            require_true_record(package.wheel)
            report(arguments, {"files": files}, _listing("Would send", package, files, None))
            return 0
        release = client.publish(
            f"{owner}/{package.wheel.name}",
            package.wheel.path,
            package.source,
            private=arguments.private,
        )
        note(_listing("Sent", package, files, _LISTED_FILES))
    outcome = "is published" if release["created"] else "was already published with these contents"
    _tell(arguments, f"{release['ref']} {outcome}: {release['page']}")
    return _conclude(client, {**release, "files": files}, arguments)


def _files_of(package: Package) -> dict[str, list[str]]:
    source = read_source(package.source, "The source").members if package.source else []
    return {"wheel": package.wheel.members, "source": source, "left_out": package.left_out}


def _listing(verb: str, package: Package, files: dict[str, list[str]], limit: int | None) -> str:
    titles = {
        part: f"{verb} the {part}, {format_size(path.stat().st_size)}:"
        for part, path in {"wheel": package.wheel.path, "source": package.source}.items()
        if path
    }
    if package.left_out:
        titles["left_out"] = "Left out of the wheel, as ignored files (--allow keeps one):"
    lines = []
    for part, title in titles.items():
        shown = files[part][:limit]
        lines += [title, *(f"  {name}" for name in shown)]
        if more := len(files[part]) - len(shown):
            lines.append(f"  and {counted(more, 'more file')}; --dry-run lists all")
    return "\n".join(lines)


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
    for result in poll(lambda: client.checks(release)):
        for line in [*map(format_check, result["checks"]), result["progress"]]:
            if line and line not in shown:
                shown.add(line)
                _tell(arguments, line)
        if result["verdict"] != "pending":
            break
    return result


def _give_verdict(result: Json, arguments: Namespace) -> int:
    verdict = describe_verdict(result["verdict"], result["verdict_detail"])
    report(arguments, result, f"Verdict: {verdict}")
    return 0 if result["verdict"] == "pass" else 1


def check(arguments: Namespace) -> int:
    """Run the hub's checks on this machine, with no hub."""
    # Imported here so that the other commands start quickly.
    from rlhub.engine.local import check_package, choose_sandbox

    with tempfile.TemporaryDirectory(prefix="rlhub-") as workspace:
        package = make_package(arguments.path, Path(workspace), _allowed(arguments))
        require_true_record(package.wheel)
        environments = _environments_needed_by(package.wheel)
        sandbox, warning = choose_sandbox(package, unconfined=arguments.no_sandbox)
        if warning:
            note(warning)
        _tell(arguments, f"Checking {package.wheel.name} {package.wheel.version}.")
        checks = []
        for one in check_package(package, sandbox, environments):
            checks.append(one)
            _tell(arguments, format_check(asdict(one)))
    verdict = Verdict.of(checks)
    result = {
        "name": package.wheel.name,
        "version": package.wheel.version,
        "sandboxed": not warning,
        "verdict": verdict.verdict,
        "verdict_detail": verdict.detail,
        "checks": [asdict(one) for one in checks],
    }
    return _give_verdict(result, arguments)


def _environments_needed_by(wheel: Wheel) -> list[Wheel]:
    from rlhub.installing.mix import gather
    from rlhub.resolving import find_release

    if not any("/api/v1/" in line for line in wheel.dependencies):
        return []
    client = Client()
    urls = hub_requirements(wheel.dependencies, [client.url]).values()
    releases = [find_release(client, str(url.reference)) for url in urls]
    return [member.wheel for member in gather(client, releases)]
