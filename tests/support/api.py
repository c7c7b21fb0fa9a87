"""Short ways to put things into the hub through its API, in process."""

import io
import json

from evaluator.builds.services import create_build
from registry.environments.models import Release
from registry.environments.services import record_verdict
from rlhub.engine.build import Lock
from rlhub.engine.checks import LOWEST_REWARD
from rlhub.engine.trial import SUPPLIED_TASKS
from rlhub.packages.profile import CLASSIC, Profile


def upload(client, wheel, *, to=None, source=None, **fields):
    to = to or f"acme/{wheel.name.split('-')[0]}"
    for field, path in {"wheel": wheel, "source": source}.items():
        if path:
            fields[field] = io.BytesIO(path.read_bytes())
            fields[field].name = path.name
    return client.post(f"/api/v1/environments/{to}/releases", fields)


def upload_tasks(client, tasks, *, name="test", **fields):
    lines = io.BytesIO("\n".join(map(json.dumps, tasks)).encode())
    return client.post(
        "/api/v1/environments/acme/sums/tasksets", {"name": name, "file": lines, **fields}
    )


def mark_as_passed(version="1.0", *, trial="pass", reward_range=None, lowest=0, arguments=None):
    """For tests of permissions and bookkeeping, which play no episode."""
    release = Release.objects.get(version=version)
    profile = Profile(CLASSIC, "sums", arguments or {}, reward_range)
    build = create_build(release, profile, Lock("3.12.0", []))
    release.checks.create(build=build, name=SUPPLIED_TASKS, status=trial, summary="Tried.")
    release.checks.create(build=build, name="episodes", figures={LOWEST_REWARD: lowest})
    record_verdict(release, verdict="pass")


def refusal(response):
    return response.status_code, response.json()["error"]["message"]
