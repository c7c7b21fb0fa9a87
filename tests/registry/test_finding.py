import pytest

from tests.support.api import upload, upload_tasks
from tests.support.packages import make_wheel


@pytest.fixture
def find(acme, anonymous, tmp_path):
    upload(acme, make_wheel(tmp_path, "chess-puzzles", metadata=["Keywords: game,eval"]))
    upload(acme, make_wheel(tmp_path, "go", metadata=["Keywords: game", "Summary: Placing stones"]))
    upload(acme, make_wheel(tmp_path, "atlas", readme="Not chess: naming capitals."))

    def find(**query):
        return [
            one["name"] for one in anonymous.get("/api/v1/environments", query).json()["results"]
        ]

    return find


def test_search_ranks_names_above_readmes(find):
    assert find(q="chess") == ["chess-puzzles", "atlas"]


def test_search_reads_stems_tags_and_parts_of_names(find):
    assert find(q="stone") == ["go"]
    assert find(q="capital") == ["atlas"]
    assert find(q="eval") == find(q="ess_puzz") == find(q="acme/chess") == ["chess-puzzles"]


def test_tags_narrow_a_search(find):
    assert sorted(find(tag="Game")) == ["chess-puzzles", "go"]
    assert find(tag=["game", "eval"]) == find(q="chess", tag="game") == ["chess-puzzles"]


@pytest.mark.parametrize(
    "text", ["'; DROP TABLE x; --", "%", "\0", "a & !(", "\\", "-" * 50 + "x", "-! " * 50 + "x"]
)
def test_a_query_is_only_text(find, text):
    assert find(q=text) == find(tag=text) == []


def test_lists_come_in_pages(find):
    assert find(page_size=2) + find(page_size=2, page=2) == ["atlas", "go", "chess-puzzles"]


ROUTES = [
    "/api/v1/resolve?ref=acme/sums",
    "/api/v1/environments?q=sums",
    "/api/v1/environments/acme/sums",
    "/api/v1/environments/acme/sums/releases",
    "/api/v1/environments/acme/sums/releases/1.0",
    "/api/v1/environments/acme/sums/releases/1.0/checks",
    "/api/v1/environments/acme/sums/releases/1.0/files/sums-1.0-py3-none-any.whl",
    "/api/v1/environments/acme/sums/tasksets",
    "/api/v1/environments/acme/sums/tasks?taskset=test",
    "/api/v1/leaderboard?ref=acme/sums&taskset=test",
    "/",
    "/acme/sums",
    "/acme/sums/versions/1.0",
    "/acme/sums/leaderboard",
]


def test_a_private_environment_answers_others_as_if_it_did_not_exist(
    acme, rival, anonymous, tmp_path
):
    def answers():
        responses = [client.get(route) for client in (rival, anonymous) for route in ROUTES]
        responses.append(upload_tasks(rival, [{"question": "?"}], held_out=False))
        responses.append(upload(rival, make_wheel(tmp_path)))
        return [(response.status_code, response.content) for response in responses]

    before = answers()
    upload(acme, make_wheel(tmp_path, metadata=["Keywords: secret"]), visibility="private")
    upload_tasks(acme, [{"question": "?"}], held_out=False)
    assert answers() == before
    acme.force_login(acme.user)
    assert {acme.get(route).status_code for route in ROUTES} == {200}


def test_a_private_push_never_lands_in_a_public_environment(acme, tmp_path):
    upload(acme, make_wheel(tmp_path))
    assert upload(acme, make_wheel(tmp_path, version="2"), visibility="private").status_code == 409
