"""Scores that someone measured on their own machine. They are shown as such, and never ranked."""

from collections.abc import Sequence
from dataclasses import asdict

from django.db.models import QuerySet

from evaluator.builds.services import current_build
from evaluator.runs.models import SelfReport
from evaluator.runs.services import error_score_of
from evaluator.runs.statistics import estimate
from evaluator.tasksets.selectors import get_taskset, require_use
from registry.environments.models import Release
from registry.errors import Refusal
from registry.owners.models import Scope, User
from registry.owners.permissions import require_scope
from rlhub.runner.protocol import Json
from rlhub.text import one_line


def report_score(
    *,
    actor: User,
    release: Release,
    model: str,
    rewards: Sequence[float | None],
    taskset: str,
    sampling: Json,
    conditions: str,
) -> SelfReport:
    """None is an episode with an error. It replaces the submitter's last report of the same."""
    require_scope(actor, Scope.EVALUATE, release.environment.owner.name, release.environment.name)
    tasks = get_taskset(release.environment, taskset) if taskset else None
    if tasks:
        require_use(actor, tasks)
        if len(rewards) > tasks.count:
            raise Refusal(f"{tasks} has {tasks.count:,} tasks: send one reward for each at most.")
    build = current_build(release)
    lowest = error_score_of(build) if build else 0.0
    scored = [lowest if reward is None else reward for reward in rewards]
    score = estimate(scored, build.reward_range if build else None)
    counts = {"n": len(rewards), "errors": rewards.count(None)}
    report, _ = SelfReport.objects.update_or_create(
        release=release,
        submitter=actor.owner,
        model=one_line(model, 200),
        taskset=tasks,
        conditions=one_line(conditions, 300),
        defaults={"sampling": sampling, **counts, **asdict(score)},
    )
    return report


def self_reports_of(release: Release) -> QuerySet[SelfReport]:
    return release.self_reports.select_related("submitter", "taskset__owner").order_by("-ended_at")
