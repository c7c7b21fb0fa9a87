from datetime import timedelta

import pytest
from django.utils import timezone

from registry.owners.models import Token
from registry.owners.teams import MAX_TEAMS_MADE
from tests.support.api import (
    ENVIRONMENT,
    Caller,
    mark_as_passed,
    refusal,
    resolve,
    sign_up,
    upload,
    upload_tasks,
    with_token,
)
from tests.support.packages import make_wheel

REASON = {"reason": "Because"}


@pytest.fixture
def founder(db, tmp_path):
    """The admin of the team acme, which has the private environment sums."""
    founder = sign_up("founder")
    founder.post("/api/v1/teams", {"name": "acme"})
    upload(founder, make_wheel(tmp_path), visibility="private")
    upload_tasks(founder, [{"question": "?"}], held_out=True)
    return founder


def join(founder, name, role):
    member = sign_up(name)
    assert founder.put(f"/api/v1/teams/acme/members/{name}", {"role": role}).status_code == 200
    return member


def powers_of(caller, tmp_path):
    """The scopes whose every action the caller is allowed. A mixed result fails."""
    sign_up("guest")
    attempts = {
        "read": [resolve(caller, "acme/sums"), caller.get("/acme/-/simple/sums/")],
        "publish": [
            upload(caller, make_wheel(tmp_path, version="2")),
            caller.post(f"{ENVIRONMENT}/releases/1.0/checks"),
            caller.put(f"{ENVIRONMENT}/releases/1.0/yank", REASON),
            caller.delete(f"{ENVIRONMENT}/releases/1.0/yank"),
            caller.patch(ENVIRONMENT, {"tags": ["a"]}),
            caller.put(f"{ENVIRONMENT}/deprecation", {}),
        ],
        "evaluate": [
            upload_tasks(caller, [{"question": "!"}], held_out=True, owner="acme"),
            caller.get(f"{ENVIRONMENT}/tasks?taskset=test"),
        ],
        "manage": [
            caller.put(f"{ENVIRONMENT}/grants/guest"),
            caller.get(f"{ENVIRONMENT}/grants"),
            caller.get("/api/v1/owners/acme/events?environment=sums"),
            caller.patch(ENVIRONMENT, {"visibility": "private"}),
            caller.delete(f"{ENVIRONMENT}/releases/1.0?reason=Key"),
        ],
    }
    outcomes = {scope: {one.status_code < 300 for one in some} for scope, some in attempts.items()}
    assert all(len(outcome) == 1 for outcome in outcomes.values()), attempts
    return [scope for scope, outcome in outcomes.items() if outcome == {True}]


@pytest.mark.parametrize(
    ("role", "powers"),
    [
        ("reader", ["read"]),
        ("publisher", ["read", "publish", "evaluate"]),
        ("admin", ["read", "publish", "evaluate", "manage"]),
    ],
)
def test_a_role_has_its_powers_and_no_others(founder, tmp_path, role, powers):
    assert powers_of(join(founder, "member", role), tmp_path) == powers


@pytest.mark.parametrize("scope", ["read", "publish", "evaluate", "manage"])
def test_a_token_has_its_scope_and_no_other(founder, tmp_path, scope):
    caller = with_token(founder.user, scopes=[scope], environment="Acme/Sums")
    assert powers_of(caller, tmp_path) == list(dict.fromkeys(["read", scope]))


def test_a_grant_lets_a_user_or_a_whole_team_read_and_nothing_more(founder, rival, tmp_path):
    rival.post("/api/v1/teams", {"name": "buyers"})
    colleague = sign_up("colleague")
    rival.put("/api/v1/teams/buyers/members/colleague", {"role": "reader"})
    founder.put(f"{ENVIRONMENT}/grants/rival")
    assert [resolve(one, "acme/sums").status_code for one in (rival, colleague)] == [200, 404]
    founder.put(f"{ENVIRONMENT}/grants/buyers")
    assert powers_of(colleague, tmp_path) == ["read"]


def test_a_token_for_one_environment_can_do_nothing_else(founder, tmp_path):
    caller = with_token(founder.user, environment="acme/other")
    assert upload(caller, make_wheel(tmp_path, "other")).status_code == 201
    assert "only for acme/other" in refusal(upload(caller, make_wheel(tmp_path, "third")))[1]
    others = [
        caller.post("/api/v1/tokens", {"label": "wider"}),
        caller.post("/api/v1/teams", {"name": "new"}),
        caller.get("/api/v1/teams/acme/members"),
        caller.get("/api/v1/owners/acme/events"),
    ]
    assert {response.status_code for response in others} == {403}
    assert powers_of(caller, tmp_path) == []


def test_starting_a_run_needs_the_scope_evaluate(founder, settings, model_server):
    settings.ALLOWED_ENDPOINTS = [model_server.address]
    upload_tasks(founder, [{"question": "?"}], name="open", held_out=False)
    mark_as_passed()
    run = {"ref": "acme/sums", "taskset": "open", "model": "m", "base_url": model_server.base_url}
    callers = [with_token(founder.user, scopes=[scope]) for scope in ("publish", "evaluate")]
    assert [caller.post("/api/v1/runs", run).status_code for caller in callers] == [403, 201]


def test_who_is_demoted_loses_their_runs_on_held_out_tasks(founder, settings, model_server):
    settings.ALLOWED_ENDPOINTS = [model_server.address]
    mark_as_passed()
    member = join(founder, "member", "publisher")
    run = {"ref": "acme/sums", "taskset": "test", "model": "m", "base_url": model_server.base_url}
    episodes = f"/api/v1/runs/{member.post('/api/v1/runs', run).json()['id']}/episodes"
    assert member.get(episodes).status_code == 200
    founder.put("/api/v1/teams/acme/members/member", {"role": "reader"})
    assert member.get(episodes).status_code == 403


def test_a_token_is_shown_once_notes_its_use_expires_and_can_be_revoked(acme):
    made = acme.post("/api/v1/tokens", {"label": "CI", "days": 2}).json()
    caller = Caller(HTTP_AUTHORIZATION=f"Bearer {made['secret']}")
    assert (made["scopes"], made["last_used_at"]) == (["read"], None)
    assert caller.get("/api/v1/me").status_code == 200
    listed = acme.get("/api/v1/tokens")
    assert listed.json()["results"][0]["last_used_at"] is not None
    assert made["secret"] not in listed.text + acme.get("/api/v1/owners/acme/events").text

    Token.objects.filter(label="CI").update(expires_at=timezone.now() - timedelta(seconds=1))
    assert "is expired" in refusal(caller.get("/api/v1/me"))[1]
    Token.objects.update(expires_at=None)
    assert caller.delete(f"/api/v1/tokens/{acme.token.public_id}").status_code == 403
    assert caller.delete(f"/api/v1/tokens/{made['id']}").json()["state"] == "revoked"
    assert refusal(caller.get("/api/v1/me"))[0] == 401


def test_a_token_makes_none_that_does_more_or_lasts_longer(acme):
    parent = with_token(acme.user, scopes=["manage"], days=1)
    assert parent.post("/api/v1/tokens", {"label": "a", "scopes": ["publish"]}).status_code == 403
    parent.post("/api/v1/tokens", {"label": "child", "days": 30})
    assert Token.objects.get(label="child").expires_at == parent.token.expires_at


def test_a_team_always_keeps_an_admin_and_anyone_may_leave(founder):
    reader, members = join(founder, "reader", "reader"), "/api/v1/teams/acme/members"
    assert founder.put(f"{members}/founder", {"role": "reader"}).status_code == 409
    assert founder.delete(f"{members}/founder").status_code == 409
    assert reader.put(f"{members}/reader", {"role": "admin"}).status_code == 403
    assert reader.delete(f"{members}/founder").status_code == 403
    assert reader.delete(f"{members}/reader").status_code == 204
    assert founder.get(members).json()["results"] == [{"name": "founder", "role": "admin"}]


def test_teams_and_users_share_one_set_of_names(acme, rival):
    made = [acme.post("/api/v1/teams", {"name": name}) for name in ("rival", "api", "A b", "ok")]
    assert [response.status_code for response in made] == [409, 400, 400, 201]
    assert acme.put("/api/v1/teams/acme/members/rival", {"role": "admin"}).status_code == 400
    more = [acme.post("/api/v1/teams", {"name": f"t{n}"}) for n in range(MAX_TEAMS_MADE)]
    assert [response.status_code for response in more[-2:]] == [201, 403]


def test_the_audit_log_says_who_did_what(founder):
    member = join(founder, "member", "publisher")
    member.put(f"{ENVIRONMENT}/releases/1.0/yank", REASON)
    founder.put(f"{ENVIRONMENT}/grants/member"), founder.delete(f"{ENVIRONMENT}/grants/member")
    founder.patch(ENVIRONMENT, {"visibility": "public"})
    events = founder.get("/api/v1/owners/acme/events").json()["results"][::-1]
    assert [(one["actor"], one["action"], one["subject"]) for one in events] == [
        ("founder", "create-team", "acme"),
        ("founder", "publish", "acme/sums@1.0"),
        ("founder", "push-taskset", "acme/sums"),
        ("founder", "set-member", "member"),
        ("member", "yank", "acme/sums@1.0"),
        ("founder", "grant", "acme/sums"),
        ("founder", "revoke-grant", "acme/sums"),
        ("founder", "set-visibility", "acme/sums"),
    ]
    assert (events[4]["detail"], events[4]["token"]) == ("Because", "test")


def test_a_private_push_never_lands_in_a_public_environment(acme, tmp_path):
    upload(acme, make_wheel(tmp_path))
    assert upload(acme, make_wheel(tmp_path, version="2"), visibility="private").status_code == 409
