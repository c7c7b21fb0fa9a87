"""What the check job keeps of a build."""

from evaluator.jobs.models import Job, State
from evaluator.jobs.working import work_on
from evaluator.tasks import HANDLERS
from registry.owners.models import Owner
from rlhub.digests import digest_of_bytes
from tests.support.api import ENVIRONMENT, resolve, upload
from tests.support.hosts import fetching, file_host
from tests.support.packages import make_wheel, stepper


def checked(client):
    work_on(Job.objects.get(state=State.QUEUED).pk, HANDLERS)
    return resolve(client, "acme/sums").json()


def test_the_older_framework_that_runs_it_is_in_every_install_command(acme, tmp_path):
    upload(acme, make_wheel(tmp_path, **stepper(load="gymnasium.wrappers.AutoResetWrapper")))
    release = checked(acme)
    (bound,) = release["bounds"]
    assert (release["verdict"], bound.startswith("gymnasium<=0.")) == ("pass", True)
    assert release["install"]["pip"].endswith(f" '{bound}'")


def test_frozen_data_is_served_and_counts_against_the_quota(acme, tmp_path, monkeypatch):
    (tmp_path / "words").write_text("Some words")
    with file_host(tmp_path) as host:
        monkeypatch.setenv("RLHUB_DATA_HOSTS", host.address)
        upload(acme, make_wheel(tmp_path, **fetching(f"{host.url}/words")))
        Owner.objects.update(storage_quota_mb=0)
        refused = checked(acme)
        assert (refused["verdict_detail"], refused["data"]) == ("storage", None)

        Owner.objects.update(storage_quota_mb=None)
        acme.post(f"{ENVIRONMENT}/releases/1.0/checks")
        release = checked(acme)
    data = release["data"]
    assert digest_of_bytes(acme.get(data["url"]).getvalue()) == data["digest"]
    assert Owner.objects.get().stored_bytes == release["size"] + data["size"]
    acme.delete(f"{ENVIRONMENT}/releases/1.0?reason=Key")
    assert Owner.objects.get().stored_bytes == 0
