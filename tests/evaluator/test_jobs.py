import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from celery import current_app
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models.functions import Now

from evaluator.jobs.leases import Lease, LeaseLost
from evaluator.jobs.models import MAX_SETBACKS, Job, Kind, Queue, State
from evaluator.jobs.services import call_off, enqueue, note_worker, progress_of, sweep
from evaluator.jobs.working import Handler, work_on
from evaluator.tasks import HANDLERS
from tests.support.api import mark_as_passed, upload
from tests.support.packages import make_wheel

pytestmark = pytest.mark.django_db(transaction=True)
CHECKS = "/api/v1/environments/acme/sums/releases/1.0/checks"


def drain_wake_ups():
    with current_app.connection_for_write() as broker:
        messages = iter(lambda: broker.default_channel.basic_get(Kind.RUN.value, no_ack=True), None)
        return [message.payload[0] for message in messages]


def test_a_worker_is_woken_only_after_the_commit_and_again_if_that_is_lost(acme):
    drain_wake_ups()
    with transaction.atomic():
        job = enqueue(Kind.RUN, 1, acme.user.owner)
        assert drain_wake_ups() == []
    assert drain_wake_ups() == [[job.pk]]
    sweep()
    assert drain_wake_ups() == []
    Job.objects.update(due_at=Now())
    sweep()
    assert drain_wake_ups() == [[job.pk]]


def test_a_worker_that_lost_its_lease_can_write_nothing(acme):
    job = enqueue(Kind.RUN, 1, acme.user.owner)
    first = Lease.claim(job.pk)
    assert Lease.claim(job.pk) is None
    Job.objects.update(due_at=Now())
    sweep()
    second = Lease.claim(job.pk)
    with pytest.raises(LeaseLost):
        first.update(progress="first")
    second.update(progress="second")
    assert Job.objects.values_list("attempt", "progress").get() == (2, "second")


def test_claims_at_the_same_moment_never_pass_an_owners_cap(acme, settings):
    settings.RUNNING_JOBS_PER_OWNER = 2
    jobs = [enqueue(Kind.RUN, number, acme.user.owner) for number in range(12)]
    together = threading.Barrier(len(jobs))

    def claim(job):
        connection.ensure_connection()
        together.wait()
        lease = Lease.claim(job.pk)
        connection.close()
        return lease is not None

    with ThreadPoolExecutor(len(jobs)) as pool:
        assert sum(pool.map(claim, jobs)) == 2


def test_a_held_job_says_why_and_is_woken_as_a_slot_frees(acme, rival, settings):
    settings.RUNNING_JOBS_PER_OWNER = 1
    first, second, third = (enqueue(Kind.RUN, number, acme.user.owner) for number in range(3))
    others = [enqueue(Kind.RUN, 3, rival.user.owner), enqueue(Kind.AUDIT, 0, acme.user.owner)]
    drain_wake_ups()
    seen = []

    def meanwhile(lease, sandbox):
        seen.extend(Lease.claim(job.pk) is not None for job in [third, second, *others])
        sweep()
        seen.extend([progress_of(Kind.RUN, second.subject), drain_wake_ups()])
        with lease.ending():
            pass

    work_on(first.pk, {Kind.RUN: Handler(meanwhile, None)})
    why = "Waiting. Its owner has 1 job running on the run queue, the most that one may."
    assert seen == [False, False, True, True, why, []]
    assert drain_wake_ups() == [[second.pk]]
    assert Lease.claim(second.pk).job.progress == "Waiting for a worker."

    call_off(Kind.RUN, second.subject)
    sweep()
    assert drain_wake_ups() == [[third.pk]]


def test_jobs_from_before_the_build_queue_go_on(acme):
    def migrate(target):
        executor = MigrationExecutor(connection)
        return executor.migrate(target or executor.loader.graph.leaf_nodes()).apps

    owner, old = acme.user.owner.pk, migrate([("jobs", "0005_log")]).get_model("jobs", "Job")
    for kind, subject in [("check", "1"), ("overlap", "1"), ("run", "a"), ("run", "a/1")]:
        old.objects.create(kind=kind, subject=subject, owner_id=None if "/" in subject else owner)
    migrate(None)
    assert list(Job.objects.order_by("pk").values_list("queue", "owner", "is_charged")) == [
        ("build", owner, True),
        ("audit", owner, True),
        ("run", owner, True),
        ("run", owner, False),
    ]


def test_without_a_sandbox_a_check_waits_and_shows_the_remedy(acme, tmp_path, monkeypatch):
    broken = tmp_path / "bwrap"
    broken.write_text("#!/bin/sh\necho No permission to create a namespace; exit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    upload(acme, make_wheel(tmp_path))
    work_on(Job.objects.get().pk, HANDLERS)
    report = acme.get(CHECKS).json()
    assert (report["verdict"], report["checks"]) == ("pending", [])
    assert "allow user namespaces" in report["progress"]
    assert Job.objects.values_list("state", "setbacks").get() == (State.QUEUED, 0)


def test_a_crash_is_retried_and_its_message_stays_out_of_the_log(acme, caplog):
    def crash(lease, sandbox):
        raise ValueError("HELD OUT".lower())

    work_on(enqueue(Kind.RUN, 1, acme.user.owner).pk, {Kind.RUN: Handler(crash, None)})
    assert Job.objects.values_list("state", "setbacks").get() == (State.QUEUED, 1)
    assert "ValueError" in caplog.text
    assert "held out" not in caplog.text


def test_a_check_that_keeps_failing_is_given_up_and_can_be_asked_for_again(acme, rival, tmp_path):
    upload(acme, make_wheel(tmp_path))
    Job.objects.update(setbacks=MAX_SETBACKS)
    work_on(Job.objects.get().pk, HANDLERS)
    assert acme.get(CHECKS).json()["verdict_detail"] == "the operator"
    assert rival.post(CHECKS).status_code == 403
    assert acme.post(CHECKS).json()["verdict"] == acme.post(CHECKS).json()["verdict"] == "pending"
    assert Job.objects.filter(state=State.QUEUED).count() == 1
    mark_as_passed()
    assert acme.post(CHECKS).status_code == 409


def test_the_hub_is_healthy_only_with_a_worker_on_every_queue(anonymous):
    note_worker("one", [Queue.CHECK, Queue.AUDIT, Queue.RUN])
    assert anonymous.get("/healthz").status_code == 503
    note_worker("two", [Queue.BUILD])
    assert anonymous.get("/healthz").status_code == 200
