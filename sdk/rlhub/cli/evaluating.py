"""An evaluator's commands: taskset, eval, run and leaderboard."""

import json
import math
from argparse import ArgumentParser, Namespace
from operator import itemgetter
from pathlib import Path

from rlhub.cli.authoring import MODES, MODES_HELP, add_local_options
from rlhub.cli.commands import REF_HELP, Commands, add_command, add_group, key_from, poll
from rlhub.cli.output import Columns, format_interval, note, report_rows, say, say_json, say_table
from rlhub.client import Client, Json
from rlhub.errors import RlhubError
from rlhub.packages.selection import project_that_publishes
from rlhub.references import Reference
from rlhub.text import counted

SERVERS = {"ollama": "http://localhost:11434/v1", "vllm": "http://localhost:8000/v1"}
_WAIT_HELP = "follow the run; exit 0 if it completes and 1 if not"


def register(commands: Commands) -> None:
    actions = add_group(commands, "taskset", "Store, list and read tasksets.")
    parser = add_command(actions, "push", push_taskset)
    parser.add_argument("ref", help="owner/name")
    parser.add_argument("file", type=Path, help="JSON Lines, one task on each line")
    parser.add_argument("--name", required=True, help="the same name again makes a new version")
    parser.add_argument("--held-out", action="store_true", help="only its owner may read or run it")
    add_command(actions, "list", list_tasksets).add_argument("ref", help="owner/name")
    _add_board(add_command(actions, "show", show_taskset))

    parser = add_command(commands, "eval", evaluate)
    parser.add_argument("ref", help=f"{REF_HELP}; with --local, or a folder")
    parser.add_argument("--taskset", help="NAME, or NAME@2; with --local, else its own tasks")
    parser.add_argument("--model", help="the model's name at the endpoint")
    parser.add_argument("--base-url", help="such as https://api.example.com/v1, or ollama or vllm")
    parser.add_argument("--api-key-env", metavar="VAR", help="the variable that holds the key")
    parser.add_argument("--temperature", type=float)
    parser.add_argument("--max-tokens", type=int)
    parser.add_argument("--concurrency", type=int, default=4, help="episodes at once (default: 4)")
    parser.add_argument("--wait", action="store_true", help=_WAIT_HELP)

    local = parser.add_argument_group("on this machine")
    local.add_argument("--local", action="store_true", help="play here, not on the hub")
    local.add_argument("--mock", choices=MODES, help=f"with no model: {MODES_HELP}")
    local.add_argument("--tasks", "-n", type=int, help="how many (default: 20, or a whole taskset)")
    local.add_argument("--role-model", help="the judge, user and opponent, at the same endpoint")
    local.add_argument("--upload", action="store_true", help="send the rewards, as self-reported")
    local.add_argument("--owner", help="whose release a folder is (default: yours)")
    add_local_options(local)

    parser = add_command(commands, "run", show_run)
    parser.add_argument("id")
    parser.add_argument("--wait", action="store_true", help=_WAIT_HELP)
    parser.add_argument("--episodes", action="store_true", help="list its episodes")

    parser = add_command(commands, "leaderboard", leaderboard)
    parser.add_argument("ref", help=REF_HELP)
    parser.add_argument("--taskset", help="NAME, or NAME@2 for one version")
    parser.add_argument("--self-reported", action="store_true", help="list those scores instead")


def _add_board(parser: ArgumentParser) -> None:
    parser.add_argument("ref", help=REF_HELP)
    parser.add_argument("--taskset", required=True, help="NAME, or NAME@2 for one version")


def push_taskset(arguments: Namespace) -> None:
    """Store a file of tasks for an environment."""
    taskset = Client().push_taskset(
        arguments.ref, arguments.file, name=arguments.name, held_out=arguments.held_out
    )
    name = Reference.parse(arguments.ref).name
    if arguments.held_out and (project := project_that_publishes(arguments.file, name)):
        note(f"Warning: `rlhub push {project}` publishes {arguments.file} as source: move it out.")
    if arguments.json:
        say_json(taskset)
    else:
        kind = "held-out" if taskset["held_out"] else "public"
        say(f"{taskset['ref']} holds {counted(taskset['count'], f'{kind} task')}.")


def list_tasksets(arguments: Namespace) -> None:
    """List an environment's tasksets."""
    tasksets = list(Client().tasksets(arguments.ref))
    if arguments.json:
        say_json(tasksets)
    elif not tasksets:
        note("It has no taskset yet: add one with `rlhub taskset push`.")
    else:
        say_table(
            [
                (
                    one["ref"],
                    "held-out" if one["held_out"] else "public",
                    counted(one["count"], "task"),
                )
                for one in tasksets
            ]
        )


def show_taskset(arguments: Namespace) -> None:
    """Print a taskset's tasks as JSON Lines."""
    tasks = Client().tasks(arguments.ref, arguments.taskset)
    if arguments.json:
        say_json(list(tasks))
    else:
        for task in tasks:
            say(json.dumps(task))


def evaluate(arguments: Namespace) -> int:
    """Have the hub play every task of a taskset against a model; or play here, with --local."""
    _require_fitting_flags(arguments)
    arguments.base_url = SERVERS.get(arguments.base_url, arguments.base_url)
    key = key_from(arguments.api_key_env)
    if arguments.temperature is not None and not math.isfinite(arguments.temperature):
        raise RlhubError("--temperature must be a finite number.")
    given = {"temperature": arguments.temperature, "max_tokens": arguments.max_tokens}
    sampling = {name: value for name, value in given.items() if value is not None}
    if arguments.local:
        from rlhub.cli.local_eval import evaluate_locally

        return evaluate_locally(arguments, key, sampling)
    client = Client()
    if arguments.wait:
        _wait_for_verdict(client, arguments.ref)
    run = client.start_run(
        arguments.ref,
        taskset=arguments.taskset,
        model=arguments.model,
        base_url=arguments.base_url,
        api_key=key,
        sampling=sampling,
        concurrency=arguments.concurrency,
    )
    note(f"Started. `rlhub run {run['id']}` shows it at any time.")
    return _report_run(client, run, arguments)


def _require_fitting_flags(arguments: Namespace) -> None:
    def flags(*names: str, given: bool) -> str:
        chosen = (name for name in names if bool(getattr(arguments, name)) == given)
        return ", ".join(f"--{name.replace('_', '-')}" for name in chosen)

    local_only = flags(
        "mock", "tasks", "role_model", "upload", "owner", "arg", "no_sandbox", given=True
    )
    if local_only and not arguments.local:
        arguments.refuse(f"{local_only} can be used only with --local")
    if arguments.mock and (both := flags("model", "base_url", "role_model", given=True)):
        arguments.refuse(f"--mock takes the place of {both}")
    needed = ["model", "base_url", *([] if arguments.local else ["taskset"])]
    if not arguments.mock and (missing := flags(*needed, given=False)):
        arguments.refuse(
            f"the following arguments are required: {missing}{' (or --mock)' * arguments.local}"
        )
    if arguments.local and (
        arguments.concurrency < 1 or (arguments.tasks is not None and arguments.tasks < 1)
    ):
        arguments.refuse("--tasks and --concurrency must be 1 or more")


def _wait_for_verdict(client: Client, ref: str) -> None:
    for number, release in enumerate(poll(lambda: client.resolve(ref))):
        if release["verdict"] != "pending":
            return
        if number == 0:
            note(f"Waiting for the checks of {release['ref']}; `rlhub info` shows them.")


def show_run(arguments: Namespace) -> int:
    """Show a run that you started."""
    client = Client()
    if not arguments.episodes:
        return _report_run(client, client.run(arguments.id), arguments)
    episodes = list(client.episodes(arguments.id))
    if arguments.json:
        say_json(episodes)
    else:
        rows = [(one["task"], f"{one['reward']:.3f}", one["error"]) for one in episodes]
        say_table([("task", "reward", "error"), *rows])
    return 0


def _report_run(client: Client, run: Json, arguments: Namespace) -> int:
    if arguments.wait:
        run = _follow_run(client, run["id"])
    if arguments.json:
        say_json(run)
    else:
        say(f"{run['model']} on {run['release']}, taskset {run['taskset']}: {run['state']}.")
        if run["state"] == "complete":
            interval, errors = format_interval(run), counted(run["errors"], "error")
            say(
                f"Mean reward {run['mean']:.3f}, 95% interval {interval}, n = {run['n']}, {errors}."
            )
        elif run["progress"] or run["failure"]:
            say(run["progress"] or run["failure"])
        for error in run["commonest_errors"]:
            say(f"  {counted(error['count'], 'episode')}: {error['error']}")
    return 1 if arguments.wait and run["state"] != "complete" else 0


def _follow_run(client: Client, run_id: str) -> Json:
    shown = ""
    for run in poll(lambda: client.run(run_id)):
        if run["state"] in ("complete", "failed"):
            break
        if run["progress"] != shown:
            note(shown := run["progress"])
    return run


def leaderboard(arguments: Namespace) -> None:
    """Show how models score on a release and a taskset."""
    if arguments.self_reported:
        return _list_self_reports(arguments)
    if not arguments.taskset:
        arguments.refuse("the following arguments are required: --taskset")
    rows = list(Client().leaderboard(arguments.ref, arguments.taskset))
    if arguments.json:
        say_json(rows)
    elif not rows:
        note("No run is complete on this release and taskset: start one with `rlhub eval`.")
    else:
        cells = [
            (
                *(row["rank"], row["model"], f"{row['mean']:.3f}", format_interval(row)),
                *(row["n"], row["errors"], row["submitter"]),
            )
            for row in rows
        ]
        say_table([("rank", "model", "mean", "95% interval", "n", "errors", "by"), *cells])
    return None


def _list_self_reports(arguments: Namespace) -> None:
    client = Client()
    columns: Columns = {
        "model": itemgetter("model"),
        "tasks": lambda one: one["taskset"] or "its own",
        "mean": lambda one: f"{one['mean']:.3f}",
        "95% interval": format_interval,
        **{name: itemgetter(name) for name in ("n", "errors", "submitter", "conditions")},
    }
    reports = client.self_reports(client.resolve(arguments.ref))
    report_rows(
        arguments, reports, columns, "There is none: `rlhub eval --local --upload` adds one."
    )
