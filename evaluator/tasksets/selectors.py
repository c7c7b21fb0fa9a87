import re

from django.db.models import QuerySet

from evaluator.tasksets.models import NAME_PATTERN, Taskset
from registry.environments.models import Environment
from registry.errors import Forbidden, NotFound
from registry.owners.models import Scope, Viewer
from registry.owners.permissions import may
from rlhub.references import OWNER_PATTERN

_REFERENCE = re.compile(
    rf"((?P<owner>{OWNER_PATTERN})/)?(?P<name>{NAME_PATTERN})(@(?P<version>[0-9]{{1,9}})|@latest)?"
)


def tasksets_of(environment: Environment) -> QuerySet[Taskset]:
    """Names and sizes are as visible as the environment. The tasks are not: see `may_use`."""
    return environment.tasksets.select_related("owner").order_by("name", "-version")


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


def may_use(viewer: Viewer, taskset: Taskset) -> bool:
    """Whether someone may read the tasks, or send them to a model."""
    environment = taskset.environment.name
    return not taskset.held_out or may(viewer, Scope.EVALUATE, taskset.owner, environment)


def require_use(viewer: Viewer, taskset: Taskset) -> None:
    if not may_use(viewer, taskset):
        raise Forbidden(
            f"{taskset} is held out: only {taskset.owner} may read or run it, or in a team its "
            "publishers and admins, with a token that has the scope evaluate."
        )
