from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import call_command
from django.db import connection

from evaluator.jobs.models import Job
from registry.environments.models import Environment, Release
from registry.files.models import Blob
from registry.owners.models import Token
from rlhub.digests import digest_of_bytes, digest_of_file
from tests.support.api import refusal, upload
from tests.support.packages import classic, make_archive, make_wheel


def resolve(client, ref):
    return client.get("/api/v1/resolve", {"ref": ref})


def test_metadata_comes_from_the_package(acme, tmp_path):
    metadata = ["Summary: Add up", "Keywords: Math,toy", "License-Expression: MIT"]
    wheel = make_wheel(tmp_path, metadata=metadata)
    files = {"pyproject.toml": "[project]\ntags = ['toy', 'Single Turn']", "README.md": "Hello"}
    response = upload(acme, wheel, source=make_archive(tmp_path / "s.tar.gz", files))
    assert response.status_code == 201
    release = acme.get("/api/v1/environments/acme/sums/releases/1.0").json()
    expected = {
        "summary": "Add up",
        "readme": "Hello",
        "license": "MIT",
        "tags": ["math", "toy", "single-turn"],
        "dependencies": ["verifiers>=0.1.3"],
        "digest": digest_of_file(wheel),
        "verdict": "pending",
    }
    assert {name: release[name] for name in expected} == expected


def test_the_same_contents_again_change_nothing(acme, tmp_path):
    first = upload(acme, make_wheel(tmp_path)).json()
    again = upload(acme, make_wheel(tmp_path, generator="newer"))
    assert (again.status_code, again.json()) == (200, {**first, "created": False})
    assert (Blob.objects.count(), Job.objects.count()) == (1, 1)


@pytest.mark.parametrize("version", ["1.0", "1.0.0"])
def test_other_contents_are_refused_and_the_first_bytes_stay(acme, tmp_path, version):
    first = upload(acme, make_wheel(tmp_path)).json()
    changed = make_wheel(tmp_path, version=version, code=classic(grade="return 1.0"))
    status, message = refusal(upload(acme, changed))
    assert status == 409
    assert "raise the version" in message
    assert digest_of_bytes(acme.get(first["url"]).getvalue()) == first["digest"]


def test_a_source_is_attached_once(acme, tmp_path):
    wheel = make_wheel(tmp_path)
    upload(acme, wheel)
    source = make_archive(tmp_path / "a.tar.gz", {"README.md": "One"})
    assert upload(acme, wheel, source=source).json()["source"]["digest"] == digest_of_file(source)
    other = make_archive(tmp_path / "b.tar.gz", {"README.md": "Two"})
    assert upload(acme, wheel, source=other).status_code == 409
    assert Environment.objects.get().readme == "One"


def test_latest_is_the_highest_version_not_the_newest_upload(acme, tmp_path):
    for version in ("0.10.0", "0.9.1", "1.0rc1"):
        upload(acme, make_wheel(tmp_path, version=version))
    assert resolve(acme, "acme/sums").json()["version"] == "0.10.0"
    assert acme.get("/api/v1/environments").json()["results"][0]["version"] == "0.10.0"
    assert "1.0rc1, 0.10.0, 0.9.1" in refusal(resolve(acme, "acme/sums@2"))[1]


def test_a_refused_upload_stores_nothing(acme, rival, anonymous, tmp_path):
    wheel = make_wheel(tmp_path)
    junk = tmp_path / "junk-1.0-py3-none-any.whl"
    junk.write_text("junk")
    responses = [
        upload(acme, junk),
        upload(acme, wheel, source=junk),
        upload(acme, wheel, to="acme/other"),
        upload(acme, None, to="acme/sums"),
        upload(anonymous, wheel),
        upload(rival, wheel),
        acme.post("/api/v1/environments/acme/sums/releases", {}, format="json"),
    ]
    assert [refusal(one)[0] for one in responses] == [400, 400, 400, 400, 401, 403, 415]
    assert (Environment.objects.count(), Blob.objects.count(), Job.objects.count()) == (0, 0, 0)


def test_an_upload_past_the_limit_is_refused(acme, tmp_path, settings):
    settings.MAX_UPLOAD_BYTES = 100
    assert refusal(upload(acme, make_wheel(tmp_path)))[0] == 413


@pytest.mark.django_db(transaction=True)
def test_simultaneous_pushes_make_one_release(acme, tmp_path):
    wheel = make_wheel(tmp_path)

    def push(_):
        try:
            return upload(acme, wheel).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(push, range(6))) == [200] * 5 + [201]
    assert (Release.objects.count(), Job.objects.count()) == (1, 1)


def test_a_token_is_stored_only_as_a_hash(anonymous, capsys):
    call_command("adduser", "newcomer")
    secret = capsys.readouterr().out.strip()
    assert secret not in str(Token.objects.values().get())
    me = anonymous.get("/api/v1/me", HTTP_AUTHORIZATION=f"Bearer {secret}")
    assert me.json() == {"name": "newcomer"}
    assert anonymous.get("/api/v1/me", HTTP_AUTHORIZATION=f"Bearer {secret}x").status_code == 401


@pytest.mark.parametrize(
    "path", ["nowhere", "resolve", "resolve?ref=%00", "environments/a/%00", "environments?page=9"]
)
def test_every_error_has_one_shape(anonymous, path):
    response = anonymous.get(f"/api/v1/{path}")
    assert response.status_code in (400, 404)
    assert list(response.json()["error"]) == ["code", "message"]


def test_the_models_have_their_migrations(db):
    call_command("makemigrations", "--check", "--dry-run")
