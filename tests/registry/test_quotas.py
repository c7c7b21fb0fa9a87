from datetime import timedelta

from django.core.files.storage import default_storage
from django.db.models.functions import Now

from evaluator.jobs.leases import Lease
from evaluator.jobs.models import Job
from evaluator.jobs.services import sweep
from registry.files.services import measure
from registry.owners.models import Owner
from tests.support.api import ENVIRONMENT, refusal, upload, upload_tasks
from tests.support.packages import make_wheel

HALF_AND_MORE = {"data": "x" * (600 << 10)}


def test_storage_past_the_quota_is_refused_until_room_is_made(acme, rival, tmp_path, settings):
    settings.STORAGE_QUOTA_MB = 1
    first, second = (make_wheel(tmp_path, version=one, files=HALF_AND_MORE) for one in "12")
    upload(acme, first)
    status, message = refusal(upload(acme, second))
    assert (status, "of its 1 MiB" in message) == (403, True)
    assert not default_storage.exists(measure(second).storage_name)
    assert (
        upload_tasks(acme, [{"question": HALF_AND_MORE["data"]}], held_out=True).status_code == 403
    )
    assert upload(acme, first).status_code == 200
    assert upload(rival, first, to="rival/sums").status_code == 201

    acme.delete(f"{ENVIRONMENT}/releases/1?reason=Room")
    assert upload(acme, second).status_code == 201
    assert acme.get("/api/v1/owners/acme").json()["stored_bytes"] == second.stat().st_size
    Owner.objects.update(storage_quota_mb=2)
    assert upload(acme, make_wheel(tmp_path, version="3", files=HALF_AND_MORE)).status_code == 201


def test_jobs_are_counted_by_the_day_and_a_retry_is_free(acme, tmp_path):
    Owner.objects.update(daily_job_quota=2)
    wheels = [make_wheel(tmp_path, "busy", version) for version in "123"]
    upload(acme, wheels[0])
    Lease.claim(Job.objects.get().pk)
    Job.objects.update(due_at=Now() - timedelta(days=1))
    sweep()
    assert Job.objects.get().setbacks == 1
    assert upload(acme, wheels[1]).status_code == 201
    assert "2 jobs in 24 hours" in refusal(upload(acme, wheels[2]))[1]
    assert not default_storage.exists(measure(wheels[2]).storage_name)
    Job.objects.update(created_at=Now() - timedelta(hours=25))
    assert upload(acme, wheels[2]).status_code == 201
