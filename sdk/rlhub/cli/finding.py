"""A trainer's commands: search, info, pull and install."""

import itertools
from argparse import Namespace
from pathlib import Path

from rlhub import installing
from rlhub.cli.commands import REF_HELP, Commands, add_command
from rlhub.cli.output import format_check, note, say, say_json, say_table
from rlhub.client import Client
from rlhub.engine.report import describe_verdict
from rlhub.references import Reference


def register(commands: Commands) -> None:
    parser = add_command(commands, "search", search)
    parser.add_argument("words", nargs="*", help="found in names, tags, summaries and READMEs")
    parser.add_argument("--tag", action="append", default=[], help="only with this tag; repeatable")
    parser.add_argument("--limit", type=int, help="at most this many")

    add_command(commands, "info", info).add_argument("ref", help=REF_HELP)

    parser = add_command(commands, "pull", pull)
    parser.add_argument("ref", help=REF_HELP)
    parser.add_argument("--target", type=Path, help="a new or empty folder (default: its name)")

    add_command(commands, "install", install).add_argument("ref", help=REF_HELP)


def search(arguments: Namespace) -> None:
    """Find environments."""
    matches = Client().search(" ".join(arguments.words), arguments.tag)
    found = list(itertools.islice(matches, arguments.limit and max(arguments.limit, 0)))
    if arguments.json:
        say_json(found)
    elif not found:
        note("No environment matches.")
    else:
        say_table(
            [
                (
                    one["ref"],
                    one["version"],
                    describe_verdict(one["verdict"], one["verdict_detail"]),
                    one["summary"],
                )
                for one in found
            ]
        )


def info(arguments: Namespace) -> None:
    """Show a release: its metadata, install commands, verdict and README."""
    client = Client()
    release = client.resolve(arguments.ref)
    release |= client.checks(release)
    release["versions"] = [one["version"] for one in client.releases(arguments.ref)]
    release["readme"] = client.readme(release)
    if arguments.json:
        return say_json(release)
    say(f"{release['ref']}\n{release['summary']}\n")
    facts = {
        "digest": release["digest"],
        "versions": ", ".join(release["versions"]),
        "tags": ", ".join(release["tags"]),
        "licence": release["license"],
        "python": release["requires_python"],
        "requires": "; ".join(release["dependencies"]),
        "page": release["page"],
        **release["install"],
        "verdict": describe_verdict(release["verdict"], release["verdict_detail"]),
    }
    say_table([(name, value) for name, value in facts.items() if value])
    for line in filter(None, [*map(format_check, release["checks"]), release["progress"]]):
        say(line)
    if release["readme"]:
        say(f"\n{release['readme'].strip()}")
    return None


def pull(arguments: Namespace) -> None:
    """Download a release's source, or else its unpacked wheel."""
    client = Client()
    release = client.resolve(arguments.ref)
    target = arguments.target or Path(Reference.parse(arguments.ref).name)
    installing.pull(client, release, target)
    if arguments.json:
        say_json({**release, "target": str(target)})
    else:
        kind = "source" if release["source"] else "wheel"
        say(f"Pulled the {kind} of {release['ref']} to {target}.")


def install(arguments: Namespace) -> None:
    """Install a release into the active virtualenv."""
    client = Client()
    release = client.resolve(arguments.ref)
    virtualenv = installing.active_virtualenv()
    note(installing.install(client, release, virtualenv).rstrip())
    if arguments.json:
        say_json({**release, "virtualenv": str(virtualenv)})
    else:
        say(f"Installed {release['ref']} into {virtualenv}.")
