"""A worker's hold on a job. Writes go through it, so a worker that lost the job changes nothing."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models import F, QuerySet, TextField, Value
from django.db.models.functions import Concat, Least, Now, Right

from evaluator.jobs.models import WAITING, Job, Queue, State
from evaluator.jobs.services import WAKE_AGAIN, wake_on_commit
from evaluator.jobs.slots import free_slots, why_held
from registry.outages import outage_behind
from rlhub.text import printable

LEASE = timedelta(seconds=30)
HEARTBEAT_SECONDS = 5
RECONNECT_SECONDS = 1
MAX_LOG_CHARACTERS = 32_000


class LeaseLost(Exception):
    pass


class Lease:
    def __init__(self, job: Job) -> None:
        self.job = job

    @classmethod
    @transaction.atomic
    def claim(cls, job_id: int, queue: str | None = None) -> "Lease | None":
        """`queue` is the one that woke this worker. The job may have left it since."""
        queued = Job.objects.filter(pk=job_id, state=State.QUEUED)
        job = queued.first()
        if job is None or queue not in (None, job.queue):
            return None
        queued = queued.filter(queue=job.queue)
        if job.owner_id and not free_slots(job.owner_id, job.queue):
            job.explain_wait(why_held(job.queue))
            queued.update(is_held=True, progress=job.progress)
            return None
        if job.is_held:
            job.explain_wait(WAITING)
        claimed = queued.update(
            state=State.RUNNING,
            is_held=False,
            progress=job.progress,
            attempt=F("attempt") + 1,
            due_at=Now() + LEASE,
        )
        return cls(Job.objects.get(pk=job_id)) if claimed else None

    def _held(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, state=State.RUNNING, attempt=self.job.attempt)

    @contextmanager
    def writing(self, **changes: Any) -> Iterator[None]:
        """A transaction that happens only while this attempt holds the job, and updates it too."""
        with transaction.atomic():
            if not self._held().update(**{"due_at": Now() + LEASE, **changes}):
                raise LeaseLost
            yield

    def update(self, **changes: Any) -> None:
        with self.writing(**changes):
            pass

    def log(self, text: str, **changes: Any) -> None:
        """Anyone who can see the release can read this."""
        line = Value(f"{printable(text)}\n")
        self.update(
            log=Right(Concat("log", line, output_field=TextField()), MAX_LOG_CHARACTERS), **changes
        )

    def announce(self, progress: str) -> None:
        self.log(progress, progress=progress)

    def ending(self) -> AbstractContextManager[None]:
        """The job's last transaction."""
        return self.writing(state=State.ENDED, progress="")

    def hand_back(self, progress: str, pause: timedelta) -> None:
        """After an outage: wait for the database, and undo a setback for a lease that lapsed."""
        job = self.job
        untaken = Job.objects.filter(pk=job.pk, attempt=job.attempt, queue=job.queue)
        untaken = untaken.exclude(state=State.ENDED)
        while True:
            try:
                untaken.update(
                    state=State.QUEUED,
                    progress=progress,
                    setbacks=Least("setbacks", job.setbacks),
                    due_at=Now() + pause,
                )
                return
            except DatabaseError as error:
                if not outage_behind(error):
                    raise
            connection.close()
            time.sleep(RECONNECT_SECONDS)

    @contextmanager
    def handing_over(self, queue: Queue) -> Iterator[None]:
        """This worker's last transaction. The job goes on, with its log, on another queue."""
        waiting = {"state": State.QUEUED, "progress": WAITING, "due_at": Now() + WAKE_AGAIN}
        with self.writing(**waiting, queue=queue, setbacks=0):
            yield
            wake_on_commit(self.job.pk, queue.value)

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        done = threading.Event()

        def beat() -> None:
            while not done.wait(HEARTBEAT_SECONDS):
                with suppress(DatabaseError):
                    self._held().update(due_at=Now() + LEASE)
                connection.close()

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()
