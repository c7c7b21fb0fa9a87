"""What a file belongs to, in an operator's words."""

from django.db.models import Model

from evaluator.builds.models import Dependency
from evaluator.tasksets.models import Taskset
from registry.files.collecting import references

SHOWN = 3


def holders_of(digest: str) -> str:
    named, count = [], 0
    for key in references():
        rows = key.model._base_manager.filter(**{key.name: digest}).order_by("pk")
        named += [_describe(row, key.name) for row in rows[:SHOWN]]
        count += rows.count()
    more = f", and {count - SHOWN} more" if count > SHOWN else ""
    return f"{', '.join(named[:SHOWN])}{more}" or "nothing refers to it, so `gc` will drop it"


def _describe(row: Model, field: str) -> str:
    if isinstance(row, Dependency):
        return f"{row.filename} in {row.build}"
    if isinstance(row, Taskset):
        return f"the taskset {row} of {row.environment}"
    return f"the {field} of {row}"
