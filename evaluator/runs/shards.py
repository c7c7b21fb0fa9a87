"""Which episodes a run's job has yet to play. Its tasks are never all in memory."""

import json
import tempfile
import time
from collections.abc import Generator, Iterator

from django.db.models import F

from evaluator.jobs.leases import Lease
from evaluator.jobs.models import Job, Kind, State
from evaluator.jobs.services import jobs_of
from evaluator.runs.ending import lock_run
from evaluator.runs.models import Run
from rlhub.runner.protocol import Json

TURN_SECONDS = 60
"""For this long a job takes over shards that still wait, and saves loading the environment again.
After that it leaves them to the queue, so that other runs get their turn."""


def remaining_tasks(run: Run, lease: Lease) -> Generator[tuple[int, Json], None, None]:
    turn_ends = time.monotonic() + TURN_SECONDS
    shards = _shards_of(run, lease.job)
    while shards:
        for shard in shards:
            yield from _remaining_in(run, shard)
        shards = _take_over(run, lease) if time.monotonic() < turn_ends else []


def _own_shard(job: Job) -> str:
    return job.subject.partition("/")[2] or "0"


def _shards_of(run: Run, job: Job) -> list[int]:
    return [int(_own_shard(job)), *run.taken_over.get(_own_shard(job), [])]


def _take_over(run: Run, lease: Lease) -> list[int]:
    """The run's row remembers it, for whoever resumes this job."""
    with lease.writing():
        waiting = jobs_of(Kind.RUN, run.pk).filter(state=State.QUEUED)
        job = waiting.select_for_update(skip_locked=True).first()
        if job is None:
            return []
        waiting.filter(pk=job.pk).update(state=State.ENDED, progress="")
        stored = lock_run(run.pk)
        shards = _shards_of(stored, job)
        stored.taken_over.pop(_own_shard(job), None)
        stored.taken_over.setdefault(_own_shard(lease.job), []).extend(shards)
        stored.save(update_fields=["taken_over"])
    return shards


def _remaining_in(run: Run, shard: int) -> Iterator[tuple[int, Json]]:
    """An episode's number is its seed: its task's position, and so on through the rollouts."""
    count, is_played = run.board.taskset.count, bytearray(1 + run.planned)
    stored = run.episodes.alias(shard=F("task") % run.shards).filter(shard=shard)
    for position, rollout in stored.values_list("task", "rollout").iterator():
        is_played[position + count * (rollout - 1)] = True
    positions = range(shard or run.shards, count + 1, run.shards)
    # A copy, so that storage is read once however many rollouts there are.
    with tempfile.TemporaryFile() as copy:
        lines = enumerate(run.board.taskset.lines(), start=1)
        copy.writelines(line for position, line in lines if position in positions)
        for rollout in range(run.rollouts):
            copy.seek(0)
            for position, line in zip(positions, copy, strict=True):
                if not is_played[number := position + count * rollout]:
                    yield number, json.loads(line)
