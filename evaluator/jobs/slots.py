"""The cap on how many jobs one owner has running on one queue."""

from django.conf import settings
from django.db import connection

from evaluator.jobs.models import Job, State
from rlhub.text import counted


def free_slots(owner_id: int, queue: str) -> int:
    """Call in a transaction: until it ends, no other can count or take this owner's slots."""
    # Not the owner's row, which an upload keeps locked for as long as storage takes.
    with connection.cursor() as cursor:
        key = f"slots of {owner_id} on {queue}"
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [key])
    running = Job.objects.filter(owner=owner_id, queue=queue, state=State.RUNNING).count()
    return max(int(settings.RUNNING_JOBS_PER_OWNER) - running, 0)


def why_held(queue: str) -> str:
    most = counted(settings.RUNNING_JOBS_PER_OWNER, "job")
    return f"Waiting. Its owner has {most} running on the {queue} queue, the most that one may."
