"""Opening a board, and what the hub does for one unasked: its overlap and its baseline."""

import json
from contextlib import suppress
from typing import Any

from django.db import transaction

from evaluator.approvals.services import Party, unapproved
from evaluator.builds.models import Build
from evaluator.builds.services import error_score_of, proven_build
from evaluator.jobs.models import Kind
from evaluator.jobs.services import enqueue
from evaluator.overlaps.services import queue_overlap
from evaluator.runs.models import Board
from evaluator.runs.seats import cast_of, seats_of
from evaluator.tasksets.models import Taskset
from registry.environments.models import Release
from registry.errors import Conflict, OverQuota
from registry.owners.quotas import lock_owner
from rlhub.digests import digest_of_bytes
from rlhub.packages.frameworks import GYMNASIUM

BASELINE = "random actions"


def board_for(build: Build, taskset: Taskset) -> Board:
    """As the taskset's roles stand now. It is unsaved if nothing has been run on it."""
    settings = {
        "entry_point": build.module,
        "arguments": build.arguments,
        "reward_range": build.reward_range,
        "error_score": error_score_of(build),
    }
    # Each is left out if it is not set, so that older boards keep their digests.
    if cast := cast_of(seats_of(taskset)):
        settings["roles"] = cast
    if (mark := build.pass_mark if taskset.pass_mark is None else taskset.pass_mark) is not None:
        settings["pass_mark"] = mark
    digest = digest_of_bytes(json.dumps(settings, sort_keys=True).encode())
    key = {"build": build, "taskset": taskset, "settings_digest": digest}
    return Board.objects.filter(**key).first() or Board(**key, **settings)


def open_board(build: Build, taskset: Taskset) -> Board:
    """The taskset stays locked until the transaction ends."""
    Taskset.objects.select_for_update(no_key=True).get(pk=taskset.pk)
    board = board_for(build, taskset)
    if board.pk is None:
        board.save()
    return board


@transaction.atomic
def prepare(release: Release, taskset: Taskset, *, again: bool = False) -> None:
    """It does nothing for a release that cannot be evaluated."""
    with suppress(Conflict):
        build = proven_build(release)
        lock_owner(taskset.owner)
        queue_overlap(build, taskset, again=again)
        if build.adapter == GYMNASIUM and not unapproved(taskset, parties_of_build(build, taskset)):
            _queue_baseline(open_board(build, taskset))


def prepare_new_taskset(*, taskset: Taskset, **_: Any) -> None:
    assert taskset.environment.latest is not None
    releases = {one.build.release for one in taskset.overlaps.all()} | {taskset.environment.latest}
    for release in (one for one in releases if not one.is_deleted):
        prepare(release, taskset, again=True)


def prepare_waiting_tasksets(*, build: Build, **_: Any) -> None:
    """Only those that no build has met: a count for every release would let its author guess."""
    release = Release.objects.get(pk=build.release_id)
    for taskset in release.environment.tasksets.filter(overlaps=None, boards=None):
        prepare(release, taskset)


def parties_of_build(build: Build, taskset: Taskset) -> list[Party]:
    """What its owner's own runs need. An owner's own build needs no leave to see their tasks."""
    return [Party.build(build)] if taskset.held_out and not taskset.is_own else []


def _queue_baseline(board: Board) -> None:
    if board.runs.filter(endpoint=None).exclude(is_refunded=True).exists():
        return
    owner = board.taskset.owner
    with suppress(OverQuota), transaction.atomic():
        run = board.runs.create(
            submitter=owner, is_by_owner=True, model=BASELINE, sampling={}, concurrency=1
        )
        enqueue(Kind.RUN, run.pk, owner)
