"""The one Celery task. Its message holds a job's id and nothing else."""

from celery import shared_task

from evaluator.audits import auditing
from evaluator.builds import checking
from evaluator.jobs.models import Kind
from evaluator.jobs.services import TASK_NAME
from evaluator.jobs.working import Handler, work_on
from evaluator.overlaps import comparing
from evaluator.runs import playing

HANDLERS: dict[str, Handler] = {
    Kind.CHECK: Handler(checking.check_release, checking.give_up),
    Kind.AUDIT: Handler(auditing.audit_build, auditing.give_up),
    Kind.OVERLAP: Handler(comparing.compare, comparing.give_up),
    Kind.RUN: Handler(playing.play_shard, playing.give_up),
}


@shared_task(name=TASK_NAME)  # type: ignore[untyped-decorator]
def work(job_id: int) -> None:
    work_on(job_id, HANDLERS)
