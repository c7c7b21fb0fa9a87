import tomllib

import pytest
from django.core import serializers
from django.core.files.storage import default_storage
from packaging.pylock import Pylock

from evaluator.builds.models import Build, Check
from evaluator.builds.restoring import restore_lock, restore_wheel
from evaluator.jobs.services import open_jobs
from registry.environments.models import Environment, Release
from registry.files.models import Blob
from registry.files.services import store_file
from rlhub.digests import digest_of_bytes, digest_of_file
from rlhub.engine.build import Lock, install
from rlhub.engine.failures import Failure
from tests.support.api import ENVIRONMENT, mark_as_passed, refusal, resolve, upload, upload_tasks
from tests.support.packages import make_archive, make_wheel

REASON = {"reason": "Bad grader"}


@pytest.fixture
def versions(acme, tmp_path):
    return {one: upload(acme, make_wheel(tmp_path, version=one)).json() for one in ("1.0", "1.1")}


def version_of(client, ref):
    return resolve(client, ref).json().get("version")


def test_latest_and_ranges_skip_a_yanked_release_and_a_pin_warns(acme, anonymous, versions):
    acme.put(f"{ENVIRONMENT}/releases/1.1/yank", REASON)
    for selector in ("latest", ">=1", "==1.*"):
        assert version_of(anonymous, f"acme/sums@{selector}") == "1.0"
    assert anonymous.get(ENVIRONMENT).json()["version"] == "1.0"
    for selector in ("1.1", "==1.1.0", versions["1.1"]["digest"]):
        release = resolve(anonymous, f"acme/sums@{selector}").json()
        assert release["warnings"] == ["acme/sums@1.1 is yanked: Bad grader"]
    assert anonymous.get(release["url"]).status_code == 200
    assert "1.1 (yanked), 1.0" in refusal(resolve(anonymous, "acme/sums@>1.0"))[1]
    assert anonymous.get(f"{ENVIRONMENT}/releases?yanked=false").json()["count"] == 1

    acme.delete(f"{ENVIRONMENT}/releases/1.1/yank")
    release = resolve(anonymous, "acme/sums").json()
    assert (release["version"], release["warnings"]) == ("1.1", [])


def test_with_every_release_yanked_there_is_no_latest_but_still_a_page(acme, anonymous, versions):
    for version in versions:
        acme.put(f"{ENVIRONMENT}/releases/{version}/yank", REASON)
    assert resolve(anonymous, "acme/sums").status_code == 404
    assert "acme/sums@1.1 is yanked" in anonymous.get("/acme/sums").text


def test_only_an_exact_version_with_a_reason_is_yanked_or_deleted(acme, versions):
    responses = [
        acme.put(f"{ENVIRONMENT}/releases/latest/yank", REASON),
        acme.put(f"{ENVIRONMENT}/releases/1.0/yank", {"reason": " "}),
        acme.delete(f"{ENVIRONMENT}/releases/>=1?reason=Key"),
        acme.delete(f"{ENVIRONMENT}/releases/1.0"),
    ]
    assert {response.status_code for response in responses} == {400}


def test_deleting_a_version_spares_its_local_variant(acme, versions, tmp_path):
    upload(acme, make_wheel(tmp_path, version="1.0+cpu"))
    assert acme.delete(f"{ENVIRONMENT}/releases/==1.0?reason=Key").json()["ref"] == "acme/sums@1.0"
    assert version_of(acme, "acme/sums@==1.0") == "1.0+cpu"


def test_a_pre_release_is_taken_only_if_asked_for_or_alone(acme, versions, tmp_path):
    upload(acme, make_wheel(tmp_path, version="2.0rc1"))
    selectors = {"latest": "1.1", ">=1": "1.1", ">=1.1a1": "2.0rc1", ">1.1": "2.0rc1"}
    assert {one: version_of(acme, f"acme/sums@{one}") for one in selectors} == selectors


def test_deleting_erases_every_copy_and_keeps_the_number(
    acme, anonymous, tmp_path, sandbox, django_capture_on_commit_callbacks
):
    key = f"key-{tmp_path.name}"
    wheel = make_wheel(
        tmp_path, readme=key, metadata=[f"{one}: {key}" for one in ("Summary", "Keywords")]
    )
    published = upload(acme, wheel, source=make_archive(tmp_path / "s.tar.gz", {"a": key})).json()
    mark_as_passed(arguments={"key": key})
    Check.objects.update(log=key)
    stored = [blob.storage_name for blob in Blob.objects.all()]
    cached = restore_wheel(Release.objects.get())
    installed = install(cached, Lock("3.12", []), sandbox).own

    with django_capture_on_commit_callbacks(execute=True):
        tombstone = acme.delete(f"{ENVIRONMENT}/releases/1.0?reason=Leak").json()
    assert tombstone["digest"] == published["digest"]
    assert not any([*map(default_storage.exists, stored), cached.path.exists(), installed.exists()])
    rows = [row for model in (Environment, Release, Build, Check) for row in model.objects.all()]
    assert key not in serializers.serialize("json", rows)
    assert not open_jobs().exists()

    for path in (published["url"], published["source"]["url"], "/api/v1/resolve?ref=acme/sums@1"):
        assert refusal(anonymous.get(path)) == (
            410,
            "acme/sums@1.0 was deleted (Leak): use another version.",
        )
    assert anonymous.get("/acme/sums").status_code == 410
    assert anonymous.get("/api/v1/environments").json()["count"] == 0
    assert "never used again" in refusal(upload(acme, wheel))[1]
    upload(acme, make_wheel(tmp_path, version="0.9"))
    assert version_of(anonymous, "acme/sums") == "0.9"


def test_deleting_leaves_bytes_that_another_owner_published(acme, rival, tmp_path):
    wheel = make_wheel(tmp_path)
    url = upload(acme, wheel).json()["url"]
    upload(rival, wheel, to="rival/sums")
    assert (
        rival.delete("/api/v1/environments/rival/sums/releases/1.0?reason=Spite").status_code == 200
    )
    assert acme.get(url).getvalue() == wheel.read_bytes()


def test_the_operator_deletes_what_they_cannot_read(acme, operator, tmp_path):
    upload(acme, make_wheel(tmp_path), visibility="private")
    assert resolve(operator, "acme/sums").status_code == 404
    assert operator.delete(f"{ENVIRONMENT}/releases/1.0?reason=Key").status_code == 200
    assert acme.get("/api/v1/owners/acme/events").json()["results"][0]["actor"] == "boss"


def test_quarantine_stops_finding_downloading_publishing_and_running(
    acme, operator, versions, tmp_path, settings, model_server
):
    settings.ALLOWED_ENDPOINTS = [model_server.address]
    upload_tasks(acme, [{"question": "?"}], held_out=False)
    mark_as_passed()
    run = {
        "ref": "acme/sums@1.0",
        "taskset": "test",
        "model": "m",
        "base_url": model_server.base_url,
    }
    started = acme.post("/api/v1/runs", run).json()["id"]

    assert acme.put(f"{ENVIRONMENT}/quarantine", REASON).status_code == 403
    operator.put(f"{ENVIRONMENT}/quarantine", {"reason": "Malware"})
    assert acme.delete(f"{ENVIRONMENT}/quarantine").status_code == 403
    attempts = [
        resolve(acme, "acme/sums@1.0"),
        acme.get(versions["1.0"]["url"]),
        acme.get(f"{ENVIRONMENT}/releases/1.0/pylock.toml"),
        upload(acme, make_wheel(tmp_path, version="3")),
        acme.post("/api/v1/runs", run),
        acme.get("/acme/sums"),
    ]
    assert {(one.status_code, "quarantine (Malware)" in one.text) for one in attempts} == {
        (403, True)
    }
    assert acme.get("/api/v1/environments").json()["count"] == 0
    assert ".whl" not in acme.get("/acme/-/simple/sums/").text
    assert acme.get(f"/api/v1/runs/{started}").json()["state"] == "failed"

    operator.delete(f"{ENVIRONMENT}/quarantine")
    assert version_of(acme, "acme/sums") == "1.1"


def test_a_deprecation_names_a_successor_only_to_those_who_may_see_it(
    acme, anonymous, versions, tmp_path
):
    upload(acme, make_wheel(tmp_path, "secret-sequel"), visibility="private")
    for successor, status in {
        "acme/sums": 400,
        "acme/none": 404,
        "acme/secret-sequel": 200,
    }.items():
        notice = {"successor": successor, "reason": "Too easy"}
        assert acme.put(f"{ENVIRONMENT}/deprecation", notice).status_code == status
    assert resolve(acme, "acme/sums").json()["warnings"] == [
        "acme/sums is deprecated in favour of acme/secret-sequel: Too easy"
    ]
    for path in (
        ENVIRONMENT,
        "/api/v1/resolve?ref=acme/sums",
        "/acme/sums",
        "/acme/-/simple/sums/",
    ):
        text = anonymous.get(path).text
        assert ("Too easy" in text, "sequel" in text) == (True, False)
    assert acme.delete(f"{ENVIRONMENT}/deprecation").json()["deprecation"] is None


def test_edited_tags_and_types_outlast_later_releases(acme, tmp_path):
    upload(acme, make_wheel(tmp_path, metadata=["Keywords: old,train"]))
    assert acme.get(ENVIRONMENT).json()["types"] == ["train"]
    acme.patch(ENVIRONMENT, {"tags": ["Mental Maths"], "types": ["eval"]})
    upload(acme, make_wheel(tmp_path, version="2", metadata=["Keywords: newer"]))
    (found,) = acme.get("/api/v1/environments?q=mental&type=eval").json()["results"]
    assert (found["version"], found["tags"]) == ("2", ["mental-maths"])
    assert acme.patch(ENVIRONMENT, {"types": ["both"]}).status_code == 400


def test_a_build_is_served_as_a_valid_pylock_with_its_wheels(acme, anonymous, tmp_path):
    base = upload(acme, make_wheel(tmp_path, "base", "0.1")).json()
    release = upload(acme, make_wheel(tmp_path, requires=[base["requirement"], "six"])).json()
    assert anonymous.get(f"{ENVIRONMENT}/releases/1.0/pylock.toml").status_code == 404
    mark_as_passed()
    six = make_wheel(tmp_path, "six", "1.17")
    Build.objects.get().dependencies.create(filename=six.name, wheel=store_file(six))

    text = anonymous.get(f"{ENVIRONMENT}/releases/1.0/pylock.toml").text
    lock = Pylock.from_dict(tomllib.loads(text))
    assert str(lock.requires_python) == "==3.12.*"
    expected = {"base": base["digest"], "six": digest_of_file(six), "sums": release["digest"]}
    for package, (name, digest) in zip(lock.packages, expected.items(), strict=True):
        assert (package.name, f"sha256:{package.wheels[0].hashes['sha256']}") == (name, digest)
        assert digest_of_bytes(anonymous.get(package.wheels[0].url).getvalue()) == digest


def depend(client, tmp_path, *requires, to="rival/user", version="1.0", **fields):
    wheel = make_wheel(tmp_path, to.partition("/")[2], version, requires=requires)
    return upload(client, wheel, to=to, **fields)


def test_an_environment_depends_only_on_what_it_may_see(acme, rival, tmp_path):
    line = f"sums @ http://testserver{ENVIRONMENT}/releases/1.0/files/sums-1.0-py3-none-any.whl"
    missing = refusal(depend(rival, tmp_path, line, visibility="private"))
    upload(acme, make_wheel(tmp_path), visibility="private")
    assert refusal(depend(rival, tmp_path, line, visibility="private")) == missing
    acme.put(f"{ENVIRONMENT}/grants/rival")
    assert refusal(depend(rival, tmp_path, line)) == missing
    assert depend(rival, tmp_path, line, visibility="private", version="2").status_code == 201
    made_public = rival.patch("/api/v1/environments/rival/user", {"visibility": "public"})
    assert "cannot be public" in refusal(made_public)[1]

    mark_as_passed("2")
    assert [one.filename for one in restore_lock(Build.objects.get()).dependencies] == [
        "sums-1.0-py3-none-any.whl"
    ]
    acme.delete(f"{ENVIRONMENT}/grants/rival")
    with pytest.raises(Failure, match="not open to it"):
        restore_lock(Build.objects.get())


def test_a_dependency_must_be_that_very_wheel_and_have_a_name_of_its_own(rival, versions, tmp_path):
    old, new = (release["requirement"] for release in versions.values())
    cases = [
        (depend(rival, tmp_path, f"{old[:-4]}0000"), "another name, file or digest"),
        (depend(rival, tmp_path, f"not{old}"), "another name, file or digest"),
        (depend(rival, tmp_path, old, new), "both the package sums"),
        (depend(rival, tmp_path, old, to="rival/sums"), "both the package sums"),
        (depend(rival, tmp_path, old.replace("://", "://__token__:rlh_x@")), "a password or token"),
    ]
    for response, words in cases:
        assert words in refusal(response)[1]
