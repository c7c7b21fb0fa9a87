import base64
import zipfile
from datetime import timedelta

import pytest
from django.db.models.functions import Now

from registry.environments.models import WaitingSource
from registry.files.models import Blob
from registry.owners.models import Owner
from rlhub.digests import digest_of_bytes, hex_of
from tests.support.api import ENVIRONMENT, Caller, as_file, refusal, resolve, upload, with_token
from tests.support.packages import make_archive, make_wheel

JSON = "application/vnd.pypi.simple.v1+json"
PIP = f"{JSON}, application/vnd.pypi.simple.v1+html; q=0.1, text/html; q=0.01"


def test_the_index_describes_each_wheel_in_json_and_html(acme, anonymous, tmp_path):
    wheel = make_wheel(tmp_path, metadata=["Requires-Python: <4"])
    release = upload(acme, wheel).json()
    acme.put(f"{ENVIRONMENT}/releases/1.0/yank", {"reason": '"><b>'})
    with zipfile.ZipFile(wheel) as archive:
        metadata = archive.read("sums-1.0.dist-info/METADATA")

    answer = anonymous.get("/acme/-/simple/Sums/", HTTP_ACCEPT=PIP)
    assert (answer["Content-Type"], answer.json()["versions"]) == (JSON, ["1.0"])
    (file,) = answer.json()["files"]
    assert file == {
        "filename": wheel.name,
        "url": release["url"].removeprefix("http://testserver"),
        "hashes": {"sha256": hex_of(release["digest"])},
        "requires-python": "<4",
        "core-metadata": {"sha256": hex_of(digest_of_bytes(metadata))},
        "yanked": '"><b>',
        "size": wheel.stat().st_size,
        "upload-time": release["created_at"],
    }
    assert anonymous.get(f"{file['url']}.metadata").content == metadata

    page = anonymous.get("/acme/-/simple/sums/").text
    assert f'href="{file["url"]}#sha256={file["hashes"]["sha256"]}"' in page
    assert 'data-requires-python="&lt;4"' in page
    assert 'data-yanked="&quot;&gt;&lt;b&gt;"' in page
    assert '<a href="sums/">' in anonymous.get("/acme/-/simple", follow=True).text
    for unusable in ("image/png", "text/html; a*=bad''%ff"):
        assert anonymous.get("/acme/-/simple/", HTTP_ACCEPT=unusable).status_code == 406


def basic(password):
    encoded = base64.b64encode(f"__token__:{password}".encode()).decode()
    return Caller(HTTP_AUTHORIZATION=f"Basic {encoded}")


def send(client, path, **fields):
    return client.send(
        "/acme/-/upload/", {":action": "file_upload", "content": as_file(path), **fields}
    )


@pytest.mark.parametrize(("age", "readme"), [(0, "Second"), (2, "")])
def test_a_source_may_come_a_while_before_its_wheel(
    acme, tmp_path, age, readme, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        for text in ("First", "Second"):
            source = make_archive(tmp_path / "sums-1.0.0.tar.gz", {"README.md": text})
            assert send(basic(acme.secret), source).status_code == 200
        assert resolve(acme, "acme/sums").status_code == 404
        WaitingSource.objects.update(created_at=Now() - timedelta(hours=age))
        send(basic(acme.secret), make_wheel(tmp_path))
    assert acme.get(f"{ENVIRONMENT}/releases/1.0").json()["readme"] == readme
    assert Blob.objects.count() == (2 if readme else 1)
    assert Owner.objects.get().stored_bytes == sum(blob.size for blob in Blob.objects.all())


def test_a_push_never_publishes_a_source_that_it_did_not_send(acme, tmp_path):
    send(acme, make_archive(tmp_path / "sums-1.0.tar.gz", {"README.md": "Abandoned"}))
    assert upload(acme, make_wheel(tmp_path)).json()["source"] is None


def test_a_refused_upload_says_why_in_its_status_line(acme, rival, tmp_path):
    wheel = make_wheel(tmp_path)
    (tmp_path / "notes.txt").write_text("Hello")
    renamed = make_archive(tmp_path / "a-1.tar.gz", {"b-1/PKG-INFO": "Name: b\nVersion: 1"})
    cases = [
        (send(acme, renamed), 400, "do not rename"),
        (send(basic("my password"), wheel), 401, "give __token__ as the user"),
        (send(rival, wheel), 403, "You are rival"),
        (send(with_token(acme.user, environment="acme/other"), wheel), 403, "only for acme/other"),
        (send(acme, wheel, sha256_digest="0" * 64), 400, "its stated digest"),
        (send(acme, tmp_path / "notes.txt"), 400, "neither a wheel nor a source"),
    ]
    for response, status, words in cases:
        assert refusal(response) == (status, response.reason_phrase)
        assert words in response.reason_phrase
    assert not Blob.objects.exists()
