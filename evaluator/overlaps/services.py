from evaluator.builds.models import Build
from evaluator.jobs.models import Kind
from evaluator.jobs.services import call_off, enqueue
from evaluator.overlaps.models import Overlap
from evaluator.tasksets.models import Taskset


def queue_overlap(build: Build, taskset: Taskset, *, again: bool = False) -> None:
    if not taskset.held_out:
        return
    overlap, is_new = Overlap.objects.get_or_create(taskset=taskset, build=build)
    if is_new or again or overlap.state == "failed":
        call_off(Kind.OVERLAP, overlap.pk)
        enqueue(Kind.OVERLAP, overlap.pk, None)
