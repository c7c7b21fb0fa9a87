import pytest

from evaluator.builds.models import Check
from registry.environments.models import Release
from tests.support.api import upload
from tests.support.packages import make_wheel

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(1)>"


def test_users_text_stays_text(acme, anonymous, tmp_path):
    metadata = [f"{field}: {MARKUP}" for field in ("Summary", "Keywords", "License")]
    readme = f"{MARKUP}\n\n[link](javascript:alert(1))\n\n| a |\n|---|\n| **b** |"
    upload(acme, make_wheel(tmp_path, metadata=metadata, readme=readme))
    Check.objects.create(release=Release.objects.get(), name="load", summary=MARKUP, log=MARKUP)
    paths = [
        "/",
        f"/?q={MARKUP}&tag={MARKUP}",
        "/acme/sums",
        f"/acme/sums/leaderboard?taskset={MARKUP}",
    ]
    for response in map(anonymous.get, paths):
        assert "&lt;script&gt;" in response.text
        for danger in ("<script", "<img src=x", 'onerror="', 'href="javascript'):
            assert danger not in response.text
        assert "default-src 'none'" in response["Content-Security-Policy"]
    assert "<td><strong>b</strong></td>" in anonymous.get("/acme/sums").text


def test_empty_pages_teach_the_next_command(acme, anonymous, tmp_path):
    assert "rlhub push" in anonymous.get("/").text
    upload(acme, make_wheel(tmp_path))
    assert "rlhub taskset push acme/sums" in anonymous.get("/acme/sums/leaderboard").text


@pytest.mark.parametrize("path", ["/acme/none", "/a/b/versions/x", "/%00/%00", "/-/nothing"])
def test_what_is_missing_gets_a_page(anonymous, path):
    response = anonymous.get(path)
    assert response.status_code == 404
    assert "Browse environments" in response.text


def test_the_list_makes_a_fixed_number_of_queries(
    acme, anonymous, tmp_path, django_assert_num_queries
):
    for number in range(4):
        upload(acme, make_wheel(tmp_path, f"sums{number}"))
    with django_assert_num_queries(3):
        assert anonymous.get("/").text.count('class="result"') == 4
