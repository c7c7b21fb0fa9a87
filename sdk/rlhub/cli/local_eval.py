"""`rlhub eval --local`: playing an environment on this machine."""

import re
import statistics
import sys
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from rlhub.cli.authoring import scripted, task_aware
from rlhub.cli.local import Checked, check_target, connect
from rlhub.cli.output import note, say
from rlhub.client import Client, Json
from rlhub.engine.failures import Failure
from rlhub.engine.playing import play_tasks
from rlhub.engine.policies import Policy, stand_ins
from rlhub.engine.session import Episode, Runnable, open_session
from rlhub.engine.steps import error_score
from rlhub.errors import RlhubError
from rlhub.packages.wheel import read_wheel
from rlhub.runner.protocol import ROLES
from rlhub.text import counted, one_line

DEFAULT_TASKS = 20
BAR_WIDTH = 30


def evaluate_locally(arguments: Namespace, key: str, sampling: Json, target: str) -> Json:
    with tempfile.TemporaryDirectory(prefix="rlhub-") as workspace, ExitStack() as stack:
        # Before the build, so that a wrong address is told at once.
        model = (
            None
            if arguments.mock
            else connect(stack, arguments.base_url, arguments.model, key, sampling)
        )
        checked = check_target(target, Path(workspace), arguments)
        runnable = checked.runnable()
        release = (
            _release_of(checked, target, arguments)
            if arguments.upload or arguments.taskset
            else None
        )
        try:
            tasks = _tasks(runnable, release, arguments)
            policy = model or _mock(arguments.mock, runnable, tasks)
            roles = _roles(stack, runnable, arguments, key)
            playable: list[Json | int] = [*(range(tasks) if isinstance(tasks, int) else tasks)]
            numbered = list(enumerate(playable * arguments.rollouts, 1))
            played = play_tasks(runnable, numbered, policy, arguments.concurrency, roles)
            episodes = dict(_with_progress(stack.enter_context(closing(played)), len(numbered)))
        except Failure as failure:
            raise RlhubError(f"It does not run here. {failure.message}") from None
    # Numbered as the hub numbers them, so that seeds agree, and then put together by task.
    order = sorted(episodes, key=lambda number: ((number - 1) % len(playable), number))
    result = {"ref": target, **_summarise([episodes[one] for one in order], checked, arguments)}
    mean, errors = f"{result['mean']:.3f}", counted(result["errors"], "error")
    lines = [f"{result['model']} on this machine: mean reward {mean}, n = {result['n']}, {errors}."]
    for one in result["commonest_errors"]:
        lines.append(f"  {counted(one['count'], 'episode')}: {one['error']}")
    if not arguments.json:
        say(f"{target}: " * (len(arguments.refs) > 1) + "\n".join(lines))
    if release and arguments.upload:
        _upload(release, result, sampling, arguments)
    return result


def _mock(mode: str, runnable: Runnable, tasks: int | list[Json]) -> Policy:
    return task_aware(runnable, tasks) if mode == "task-aware" else scripted(mode)


def _roles(
    stack: ExitStack, runnable: Runnable, arguments: Namespace, key: str
) -> dict[str, Policy]:
    if not arguments.role_model:
        return stand_ins(runnable.profile.settings.scripted)
    model = connect(stack, arguments.base_url, arguments.role_model, key, {"temperature": 0})
    return dict.fromkeys(ROLES, model)


def _release_of(checked: Checked, target: str, arguments: Namespace) -> Json:
    """A folder's is the published one of its version, if that is the same."""
    if checked.release:
        return checked.release
    client, wheel = Client(), checked.package.wheel
    owner = arguments.owner or client.whoami()["name"]
    release = client.resolve(f"{owner}/{wheel.name}@{wheel.version}")
    if arguments.upload and read_wheel(client.fetch(release)).fingerprint != wheel.fingerprint:
        raise RlhubError(
            f"{target} differs from {release['ref']}, so a score would not be that "
            "release's: raise the version and push it, or drop --upload."
        )
    return release


def _tasks(runnable: Runnable, release: Json | None, arguments: Namespace) -> int | list[Json]:
    """A taskset's tasks, or how many of the environment's own to play."""
    if release and arguments.taskset:
        return list(Client().tasks(release["ref"], arguments.taskset))[: arguments.tasks]
    with open_session(runnable) as session:
        session.load()
        return len(session.list_tasks(arguments.tasks or DEFAULT_TASKS).tasks)


def _with_progress(
    played: Iterable[tuple[int, Episode]], total: int
) -> Iterator[tuple[int, Episode]]:
    """A bar that is drawn again in place at a terminal, and in tenths elsewhere."""

    def draw(done: int, errors: int) -> None:
        bar = ("#" * (BAR_WIDTH * done // total)).ljust(BAR_WIDTH, ".")
        line = f"[{bar}] {done}/{total}, {counted(errors, 'error')}"
        if sys.stderr.isatty():
            print(f"\r{line}", end="\n" if done == total else "", file=sys.stderr, flush=True)
        elif done == 0 or 10 * done // total > 10 * (done - 1) // total:
            note(line)

    draw(0, errors := 0)
    for done, (number, episode) in enumerate(played, start=1):
        if episode.is_outage and episode.failure:
            raise RlhubError(
                f"{episode.failure.message} So there is no score: check the address, model name "
                "and key, and try again."
            )
        errors += episode.failure is not None
        draw(done, errors)
        yield number, episode


def _summarise(episodes: list[Episode], checked: Checked, arguments: Namespace) -> Json:
    errors = Counter(episode.failure.message for episode in episodes if episode.failure)
    if not any(episode.transcript for episode in episodes):
        raise RlhubError(f"No episode got a reply from the model. {errors.most_common(1)[0][0]}")
    roles = sorted({call["role"] for episode in episodes for call in episode.role_calls})
    if roles and not arguments.role_model:
        note(f"Its {' and '.join(roles)} gave scripted replies: name a model with --role-model.")
    figures = [check.figures for check in checked.outcome.checks]
    lowest = error_score(checked.runnable().profile.settings.reward_range, figures)
    return {
        "model": f"mock ({arguments.mock})" if arguments.mock else arguments.model,
        "roles": dict.fromkeys(roles, arguments.role_model or "scripted"),
        "mean": statistics.mean(lowest if one.reward is None else one.reward for one in episodes),
        "n": len(episodes),
        "errors": errors.total(),
        "commonest_errors": [
            {"error": text, "count": count} for text, count in errors.most_common(5)
        ],
        "episodes": [
            {
                "task": index // arguments.rollouts + 1,
                "rollout": index % arguments.rollouts + 1,
                "reward": episode.reward,
                "error": episode.failure.message if episode.failure else "",
                "metrics": episode.metrics,
                "transcript": episode.transcript,
                "role_calls": episode.role_calls,
            }
            for index, episode in enumerate(episodes)
        ],
    }


def _upload(release: Json, result: Json, sampling: Json, arguments: Namespace) -> None:
    # An argument's text may be a key, so only numbers, booleans and ids are shown.
    shown = re.compile(r"[^=]+=(-?[\d.]{1,12}|true|false)|id=.*")
    conditions = [
        one if shown.fullmatch(one) else f"{one.partition('=')[0]}=…" for one in arguments.arg
    ]
    conditions += [f"{role}: {model}" for role, model in result["roles"].items()]
    Client().self_report(
        release,
        model=result["model"],
        rewards=[episode["reward"] for episode in result["episodes"]],
        taskset=arguments.taskset or "",
        sampling=sampling,
        rollouts=arguments.rollouts,
        conditions=one_line(", ".join(conditions), 300),
    )
    note(f"Uploaded its rewards to {release['ref']}, as self-reported.")
