"""What a shard tells its run's row, and learns from it: episodes, tokens, exposure and places."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from evaluator.jobs.leases import Lease
from evaluator.jobs.models import Kind, State
from evaluator.jobs.services import jobs_of
from evaluator.runs.clearance import require_clearance
from evaluator.runs.ending import lock_run
from evaluator.runs.models import Run
from rlhub.engine.playing import PACE_SECONDS
from rlhub.engine.policies import Outage, Policy
from rlhub.engine.usage import count_tokens
from rlhub.runner.protocol import Json


class RunEnded(Exception):
    """By another shard, or by someone's wish."""


class Ledger:
    """Only the shard's own thread touches the database. The gateway's threads leave notes."""

    def __init__(self, lease: Lease, run: Run) -> None:
        self._lease, self._run = lease, run
        self._notes = threading.Condition()
        self._stored, self._unstored = Counter[str](run.tokens), Counter[str]()
        self._wants_to_send = self._may_send = self._is_closed = False
        self._places, self._paced_at = 0, 0.0
        self._calls_under_way = 0

    def close(self) -> None:
        with self._notes:
            self._is_closed = True
            self._notes.notify_all()

    @contextmanager
    def writing(self, **job_changes: Any) -> Iterator[Run]:
        """The run, locked, and saved afterwards."""
        with self._lease.writing(**job_changes):
            run = lock_run(self._run.pk)
            if run.ended_at:
                raise RunEnded
            self.add_tokens_to(run)
            yield run
            run.save()

    def add_tokens_to(self, run: Run) -> None:
        with self._notes:
            self._stored, self._unstored = Counter(run.tokens) + self._unstored, Counter()
            run.tokens = dict(self._stored)

    def pace(self, in_play: int) -> int:
        """How many episodes this shard may have in play, so that all together keep the limit."""
        is_asked = self._wants_to_send and not self._may_send
        if is_asked or time.monotonic() - self._paced_at >= PACE_SECONDS:
            require_clearance(self._run)
            with self.writing() as run:
                self._places = self._share_out(run, in_play)
                run.started_at = run.started_at or timezone.now()
                run.exposed_at = run.exposed_at or (timezone.now() if is_asked else None)
            self._paced_at = time.monotonic()
            with self._notes:
                self._may_send = run.exposed_at is not None
                self._notes.notify_all()
        return self._places

    def _share_out(self, run: Run, in_play: int) -> int:
        own = self._lease.job.subject
        running = jobs_of(Kind.RUN, run.pk).filter(state=State.RUNNING)
        others = {
            subject: run.places[subject]
            for subject in running.values_list("subject", flat=True)
            if subject != own and subject in run.places
        }
        each, spare = divmod(run.concurrency, len(others) + 1)
        fair = each + (sum(subject < own for subject in others) < spare)
        places = max(min(fair, run.concurrency - sum(others.values())), 0)
        run.places = {**others, own: max(places, in_play)}
        return places

    def before_sending(self) -> None:
        """No prompt leaves until the try is charged for good."""
        with self._notes:
            self._wants_to_send = True
            self._notes.wait_for(lambda: self._may_send or self._is_closed)
            if self._is_closed:
                raise Outage("The run has stopped.")

    def require_budget(self) -> None:
        with self._notes:
            tokens, budget = self._stored + self._unstored, self._run.token_budget
        if budget is not None and tokens["prompt"] + tokens["completion"] >= budget:
            raise Outage(f"Its budget of {budget:,} tokens is spent.")

    @contextmanager
    def calling(self) -> Iterator[None]:
        with self._notes:
            self._calls_under_way += 1
        try:
            yield
        finally:
            with self._notes:
                self._calls_under_way -= 1

    @property
    def awaits_a_first_reply(self) -> bool:
        return self._calls_under_way > 0 and not (self._stored or self._unstored)

    def spend(self, tokens: dict[str, int]) -> None:
        with self._notes:
            self._unstored.update(tokens)


@dataclass(frozen=True)
class Metered:
    """The budget is for the submitter's model. The other roles' tokens are only counted."""

    policy: Policy
    ledger: Ledger
    is_a_role: bool

    def complete(self, request: Json) -> Json:
        if not self.is_a_role:
            self.ledger.require_budget()
        with self.ledger.calling():
            response = self.policy.complete(request)
        usage = count_tokens(request, response)
        spent = {"prompt": usage.prompt, "completion": usage.completion}
        spent["estimated"] = usage.total if usage.is_estimated else 0
        self.ledger.spend({"roles": usage.total} if self.is_a_role else spent)
        return response
