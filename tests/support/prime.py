"""The calls of Prime's CLI, made in process."""

from rlhub.digests import digest_of_file, hex_of
from tests.support.api import Caller

API = "/prime/api/v1"
HUB = f"{API}/environmentshub"
EVALUATIONS = f"{API}/evaluations"
CONTENT_HASH = "c" * 64


def reason(response):
    return response.status_code, response.json()["detail"]


def data(response):
    assert response.status_code == 200, response.content
    return response.json()["data"]


def announce_wheel(client, environment_id, wheel, **fields):
    facts = {"filename": wheel.name, "size": wheel.stat().st_size, **_digests(wheel), **fields}
    return client.post(f"{HUB}/{environment_id}/wheels", facts)


def announce_source(client, environment_id, source):
    return client.post(f"{HUB}/{environment_id}/versions", _digests(source))


def put_file(announced, path):
    """With no key, as the CLI does."""
    link = data(announced)["upload_url"]
    return Caller().put(link, path.read_bytes(), content_type="application/octet-stream")


def send_files(client, wheel, source, **fields):
    """Every step of a push but the last, whose path it gives."""
    resolved = client.post(f"{HUB}/resolve", {"name": wheel.name.split("-")[0], **fields})
    environment_id = data(resolved)["id"]
    data(put_file(announced := announce_wheel(client, environment_id, wheel), wheel))
    data(client.post(f"{HUB}/{environment_id}/wheels/{data(announced)['wheel_id']}/finalize"))
    data(put_file(announced := announce_source(client, environment_id, source), source))
    return f"{HUB}/{environment_id}/versions/{data(announced)['version_id']}/finalize"


def push(client, wheel, source, **fields):
    return client.post(send_files(client, wheel, source, **fields))


def open_evaluation(client, environment_id="acme~sums", **fields):
    described = {"environments": [{"id": environment_id}], "model_name": "m", "is_public": True}
    return client.post(f"{EVALUATIONS}/", {**described, **fields})


def _digests(path):
    return {"sha256": hex_of(digest_of_file(path)), "content_hash": CONTENT_HASH}
