"""Starting and ending runs."""

import json
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from evaluator.builds.models import Build
from evaluator.builds.services import current_build
from evaluator.endpoints.services import create_endpoint, erase_key
from evaluator.jobs.models import Kind
from evaluator.jobs.services import call_off, enqueue
from evaluator.runs.models import Board, Run, RunState
from evaluator.runs.seats import cast_of, require_cast, seats_of
from evaluator.runs.statistics import estimate
from evaluator.tasksets.models import Taskset
from evaluator.tasksets.selectors import get_taskset, require_use
from registry.environments.models import Environment, Release, Verdict
from registry.environments.selectors import resolve
from registry.errors import Conflict
from registry.owners.models import Scope, User
from registry.owners.permissions import require_scope
from rlhub.digests import digest_of_bytes
from rlhub.engine.steps import error_score
from rlhub.engine.trial import SUPPLIED_TASKS
from rlhub.runner.protocol import Json


@transaction.atomic
def start_run(
    *,
    actor: User,
    ref: str,
    taskset: str,
    model: str,
    base_url: str,
    api_key: str,
    sampling: Json,
    concurrency: int,
) -> Run:
    release = resolve(actor, ref)
    require_scope(actor, Scope.EVALUATE, release.environment.owner.name, release.environment.name)
    tasks = get_taskset(release.environment, taskset)
    require_use(actor, tasks)
    build = _proven_build(release)
    require_cast(actor, build, tasks)
    run = Run.objects.create(
        endpoint=create_endpoint(owner=actor.owner, base_url=base_url, api_key=api_key),
        board=_open_board(build, tasks),
        submitter=actor.owner,
        model=model,
        sampling=sampling,
        concurrency=concurrency,
    )
    enqueue(Kind.RUN, run.pk, run.submitter)
    return run


def _proven_build(release: Release) -> Build:
    if release.verdict == Verdict.PENDING:
        raise Conflict(f"{release} is still being checked: try again once it has passed.")
    build = current_build(release)
    if release.verdict != Verdict.PASS or build is None:
        raise Conflict(
            f"{release} does not run here ({release.verdict_in_words}): "
            f"`rlhub info {release}` shows the remedy."
        )
    trial = build.checks.get(name=SUPPLIED_TASKS)
    if trial.status != "pass":
        raise Conflict(f"{release}: {trial.summary} {trial.remedy}")
    return build


def _open_board(build: Build, taskset: Taskset) -> Board:
    settings = {
        "entry_point": build.module,
        "arguments": build.arguments,
        "reward_range": build.reward_range,
        "error_score": error_score_of(build),
    }
    if cast := cast_of(
        seats_of(taskset)
    ):  # left out if empty, so that older boards keep their digests
        settings["roles"] = cast
    digest = digest_of_bytes(json.dumps(settings, sort_keys=True).encode())
    board, _ = Board.objects.get_or_create(
        build=build, taskset=taskset, settings_digest=digest, defaults=settings
    )
    return board


def error_score_of(build: Build) -> float:
    return error_score(build.reward_range, (check.figures for check in build.checks.all()))


def complete_run(run: Run) -> None:
    rewards = list(run.episodes.values_list("reward", flat=True))
    score = estimate(rewards, run.board.reward_range)
    run.n, run.errors = len(rewards), run.episodes.exclude(error="").count()
    run.mean, run.low, run.high = score.mean, score.low, score.high
    _end(run, RunState.COMPLETE)


def fail_run(run: Run, reason: str) -> None:
    run.failure = reason
    _end(run, RunState.FAILED)


def stop_runs_of_deleted(*, release: Release, **_: Any) -> None:
    boards = Board.objects.filter(build__release=release)
    _stop_runs(boards, "The release was deleted.")
    boards.update(arguments="{}")


def stop_runs_in_quarantine(*, environment: Environment, **_: Any) -> None:
    boards = Board.objects.filter(build__release__environment=environment)
    _stop_runs(boards, "The environment was put in quarantine.")


def _stop_runs(boards: QuerySet[Board], reason: str) -> None:
    unended = Run.objects.filter(board__in=boards, ended_at=None)
    for run_id in unended.values_list("pk", flat=True):
        call_off(Kind.RUN, run_id)
        if run := unended.filter(pk=run_id).first():  # unless its worker has just ended it
            fail_run(run, reason)


def _end(run: Run, state: RunState) -> None:
    run.state, run.ended_at = state, timezone.now()
    run.save()
    erase_key(run.endpoint)
