"""What a worker does with a job, whatever its kind."""

import logging
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from django.db import close_old_connections
from django.db.models import F
from django.db.models.functions import Now

from evaluator.jobs.leases import Lease, LeaseLost
from evaluator.jobs.models import MAX_SETBACKS, State
from evaluator.jobs.services import wake_held
from rlhub.engine.eviction import cache_limit_bytes, evict
from rlhub.engine.holds import holding
from rlhub.engine.sandbox import Limits, Sandbox, open_sandbox
from rlhub.errors import RlhubError

PAUSE = timedelta(seconds=15)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Handler:
    work: Callable[[Lease, Sandbox], None]
    """Does the job, and ends it or hands it over through the lease."""
    give_up: Callable[[str, str], None]
    """Records on the subject why the job will not be tried again."""


def work_on(job_id: int, handlers: dict[str, Handler], queue: str | None = None) -> None:
    lease = Lease.claim(job_id, queue)
    if lease is None:
        return
    with suppress(LeaseLost), lease.kept_alive(), holding():
        _attempt(lease, handlers[lease.job.kind])
    if lease.job.owner_id:
        wake_held(lease.job.owner_id, lease.job.queue)
    try:
        evict(cache_limit_bytes())
    except (RlhubError, OSError) as problem:
        logger.error("The cache was not trimmed. %s", problem)


def _attempt(lease: Lease, handler: Handler) -> None:
    job = lease.job
    if job.setbacks >= MAX_SETBACKS:
        with lease.ending():
            handler.give_up(
                job.subject, f"The hub gave up after {job.setbacks} tries: {job.progress}"
            )
        return None
    try:
        sandbox = open_sandbox(Limits.from_environment())
    except RlhubError as problem:
        # Not a setback: the job waits for as long as there is no sandbox.
        return _put_back(lease, str(problem), setbacks=0)
    try:
        handler.work(lease, sandbox)
    except LeaseLost:
        raise
    except RlhubError as problem:
        _put_back(lease, str(problem), setbacks=1)
    except Exception as error:
        # An exception's message may quote a held-out task or a key; its frames cannot.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error("Job %s raised %s at\n%s", job.pk, type(error).__name__, frames)
        close_old_connections()
        _put_back(lease, "The worker met an error, which is in its log.", setbacks=1)


def _put_back(lease: Lease, reason: str, *, setbacks: int) -> None:
    lease.update(
        state=State.QUEUED,
        progress=f"Waiting. {reason}",
        setbacks=F("setbacks") + setbacks,
        due_at=Now() + PAUSE * (1 + lease.job.setbacks),
    )
