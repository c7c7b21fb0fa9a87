import itertools
import json
import re
from collections.abc import Collection

from django.db.models import Q, QuerySet

from evaluator.tasksets.models import NAME_PATTERN, Taskset
from registry.environments.models import BULKY_FIELDS, Environment
from registry.environments.selectors import visible_environments
from registry.errors import Forbidden, NotFound
from registry.owners.models import Scope, Viewer
from registry.owners.permissions import may, owners_for, speaks_for, token_allows
from rlhub.references import OWNER_PATTERN
from rlhub.tasksets.wording import texts_of
from rlhub.text import one_line

PREVIEW_CHARACTERS = 140
_REFERENCE = re.compile(
    rf"((?P<owner>{OWNER_PATTERN})/)?(?P<name>{NAME_PATTERN})(@(?P<version>[0-9]{{1,9}})|@latest)?"
)


def tasksets_of(environment: Environment) -> QuerySet[Taskset]:
    """Names and sizes are as visible as the environment. The tasks are not: see `may_use`."""
    return environment.tasksets.select_related("owner").order_by("name", "-version", "owner__name")


def accepted_tasksets(environment: Environment) -> QuerySet[Taskset]:
    return tasksets_of(environment).filter(is_accepted=True)


def listed_tasksets(viewer: Viewer, environment: Environment) -> QuerySet[Taskset]:
    """Others' are listed once accepted. Until then they are found only by their full name."""
    if may(viewer, Scope.EVALUATE, environment.owner, environment.name):
        return tasksets_of(environment)
    return tasksets_of(environment).filter(Q(is_accepted=True) | Q(owner__in=owners_for(viewer)))


def get_taskset(environment: Environment, reference: str) -> Taskset:
    """`name`, `name@2` or `owner/name@2`; with no version, the newest."""
    taskset = None
    if parts := _REFERENCE.fullmatch(reference.strip().lower()):
        found = tasksets_of(environment).filter(
            owner__name=parts["owner"] or environment.owner.name, name=parts["name"]
        )
        taskset = (found.filter(version=parts["version"]) if parts["version"] else found).first()
    if taskset is None:
        raise NotFound(
            f"{environment} has no taskset {reference[:100]!r}: "
            f"`rlhub taskset list {environment}` shows those it has."
        )
    return taskset


def manages(viewer: Viewer, taskset: Taskset) -> bool:
    """Whether someone acts for the taskset's owner, who need not be the environment's."""
    environment = taskset.environment
    is_allowed = token_allows(viewer, Scope.EVALUATE, environment.owner.name, environment.name)
    return is_allowed and speaks_for(viewer, Scope.EVALUATE, taskset.owner)


def may_use(viewer: Viewer, taskset: Taskset) -> bool:
    """Whether someone may read the tasks, and so all that could show them."""
    return not taskset.held_out or manages(viewer, taskset)


def require_use(viewer: Viewer, taskset: Taskset) -> None:
    if not may_use(viewer, taskset):
        raise Forbidden(f"{taskset} is held out: {_only_for(taskset)}")


def require_management(viewer: Viewer, taskset: Taskset) -> None:
    if not manages(viewer, taskset):
        raise Forbidden(f"{taskset} is not yours: {_only_for(taskset)}")


def _only_for(taskset: Taskset) -> str:
    return (
        f"this is only for {taskset.owner}, or in a team its publishers and admins, with a token "
        "that has the scope evaluate."
    )


def managed_tasksets(viewer: Viewer) -> QuerySet[Taskset]:
    """The held-out ones that a signed-in browser acts for."""
    return (
        Taskset.objects.filter(
            held_out=True,
            owner__in=owners_for(viewer, Scope.EVALUATE),
            environment__in=visible_environments(viewer).filter(quarantine_reason=""),
        )
        .select_related("owner", "environment__owner")
        .defer(*(f"environment__{name}" for name in BULKY_FIELDS))
    )


def previews(taskset: Taskset, numbers: Collection[int]) -> dict[int, str]:
    """What these tasks ask, in a line each. The caller has checked `may_use`."""
    lines = enumerate(itertools.islice(taskset.lines(), max(numbers, default=0)), start=1)
    tasks = {number: json.loads(line) for number, line in lines if number in numbers}
    texts = texts_of(list(tasks.values()))[0]
    return {
        number: one_line(text, PREVIEW_CHARACTERS)
        for number, text in zip(tasks, texts, strict=True)
    }
