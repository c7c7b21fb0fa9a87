"""Reading runs and leaderboards."""

from collections import Counter
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Count, QuerySet

from evaluator.runs.models import Board, Run, RunState
from evaluator.runs.seats import cast_of, seats_of
from evaluator.runs.statistics import Estimate, rank
from evaluator.tasksets.models import Taskset
from evaluator.tasksets.selectors import may_use, require_use
from registry.environments.models import Release
from registry.environments.selectors import visible_environments
from registry.errors import NotFound
from registry.owners.models import Viewer
from registry.owners.permissions import owners_for

HELD_OUT_DECIMALS = 3


def get_run(viewer: Viewer, run_id: str) -> Run:
    """A run's details can quote its tasks, so they are its submitter's alone."""
    mine = Run.objects.filter(
        submitter__in=owners_for(viewer),
        board__taskset__environment__in=visible_environments(viewer),
    )
    try:
        run = mine.get(pk=run_id)
    except (Run.DoesNotExist, ValidationError):
        raise NotFound("You started no run with that id: `rlhub eval` prints it.") from None
    require_use(viewer, run.board.taskset)  # they may have left the team since
    return run


def commonest_errors(run: Run, limit: int = 5) -> list[dict[str, Any]]:
    errors = run.episodes.exclude(error="").values("error").annotate(count=Count("pk"))
    return [dict(error) for error in errors.order_by("-count", "error")[:limit]]


@dataclass(frozen=True)
class Row:
    """All that anyone may learn of a run on held-out tasks."""

    rank: int
    model: str
    submitter: str
    mean: float
    low: float | None
    high: float | None
    n: int | None
    errors: int | None
    tries: int
    ended_at: datetime | None


def leaderboard(viewer: Viewer, release: Release, taskset: Taskset) -> list[Row]:
    """Each submitter's latest complete run of each model, best first."""
    runs = Run.objects.filter(
        board__build__release=release, board__build__is_current=True, board__taskset=taskset
    ).filter(board__roles=cast_of(seats_of(taskset)))
    tries: Counter[tuple[int, str]] = Counter()
    latest: dict[tuple[int, str], tuple[Run, Estimate]] = {}
    for run in runs.select_related("submitter").order_by("created_at"):
        tries[run.submitter_id, run.model] += 1
        if run.mean is not None:
            latest[run.submitter_id, run.model] = (run, Estimate(run.mean, run.low, run.high))
    scores = [score for _, score in latest.values()]
    is_exact = may_use(viewer, taskset)
    rows = [
        Row(
            rank=rank(score, scores),
            model=run.model,
            submitter=run.submitter.name,
            **asdict(score if is_exact else score.rounded(HELD_OUT_DECIMALS)),
            n=run.n,
            errors=run.errors,
            tries=tries[key],
            ended_at=run.ended_at,
        )
        for key, (run, score) in latest.items()
    ]
    return sorted(rows, key=lambda row: (row.rank, -row.mean, row.model, row.submitter))


def scored_boards(taskset: Taskset) -> QuerySet[Board]:
    boards = taskset.boards.filter(runs__state=RunState.COMPLETE, build__is_current=True)
    boards = boards.exclude(build__release__wheel=None)
    return boards.select_related("build__release").distinct().order_by("-pk")
