import re
import tempfile
from typing import IO

from django.db import transaction

from evaluator.tasksets.importing import import_tasks
from evaluator.tasksets.models import NAME_PATTERN, Taskset
from evaluator.tasksets.selectors import tasksets_of
from registry.audit.models import Action
from registry.environments.listing import lock_environment, log_event
from registry.environments.models import Environment
from registry.errors import Conflict, Refusal
from registry.files.models import Blob
from registry.files.services import put
from registry.owners.models import Scope, User
from registry.owners.permissions import require
from registry.owners.quotas import charge_storage
from rlhub.digests import digest_of_stream


def push_taskset(
    *, actor: User, environment: Environment, name: str, file: IO[bytes], held_out: bool
) -> tuple[Taskset, bool]:
    """The taskset, and whether it is new. Other tasks under a name make its next version."""
    owner = require(actor, Scope.EVALUATE, environment.owner.name, environment.name)
    name = name.lower()
    if not re.fullmatch(NAME_PATTERN, name):
        raise Refusal(
            "A taskset's name has up to 64 letters, digits, dots, dashes and underscores."
        )
    assert environment.latest is not None
    framework = environment.latest.framework

    with tempfile.TemporaryFile() as tasks, transaction.atomic():
        count = len(list(map(tasks.write, import_tasks(file, framework=framework))))
        tasks.seek(0)
        blob = Blob(digest=digest_of_stream(tasks), size=tasks.tell())
        lock_environment(environment)
        last = tasksets_of(environment).filter(owner=owner, name=name).first()
        # One forgotten flag must not publish the next version of a test set.
        if last and last.held_out != held_out:
            kind, flag = ("held out", "add") if last.held_out else ("public", "drop")
            raise Conflict(f"The taskset {name} is {kind}: {flag} --held-out, or use another name.")
        if last and last.file_id == blob.digest:
            return last, False
        charge_storage(owner, blob.size)
        taskset = environment.tasksets.create(
            owner=owner,
            name=name,
            version=last.version + 1 if last else 1,
            held_out=held_out,
            file=put(blob, tasks),
            count=count,
        )
        log_event(actor, Action.PUSH_TASKSET, environment, str(taskset))
    return taskset, True
