"""Every kind of environment, from push to a trainer's process."""

import json

import pytest

from tests.support.hosts import DOWNLOADING, hugging_face
from tests.support.kinds import HEAVY, QUICK
from tests.support.packages import JUDGED, make_wheel, stepper
from tests.support.running_hub import RunningHub, one_line_failure
from tests.support.trainer import make_virtualenv

KINDS = [
    pytest.param(kind, id=name, marks=[] if name == "gymnasium" else pytest.mark.slow)
    for name, kind in (QUICK | HEAVY).items()
]


@pytest.fixture(scope="module")
def team(hub):
    return hub.client.create_team("kinds")["name"]


@pytest.fixture(scope="module")
def virtualenv_for(tmp_path_factory):
    """One for each framework, since two generations of verifiers cannot share."""
    made = {}

    def virtualenv_for(framework):
        if framework not in made:
            made[framework] = make_virtualenv(tmp_path_factory.mktemp("venv"), with_sdk=True)
        return made[framework]

    return virtualenv_for


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_is_pushed_passes_is_pulled_and_loads(hub, team, kind, tmp_path, virtualenv_for):
    release = hub.json("push", kind.make(tmp_path), f"--owner={team}", "--wait")
    assert {check["status"] for check in release["checks"]} == {"pass"}, release["checks"]
    hub.json("pull", release["ref"], "--target", tmp_path / "pulled")
    assert list((tmp_path / "pulled").rglob("*.py"))
    script = f"print(type(rlhub.load('{release['ref']}')).__name__)"
    loaded = hub.python(virtualenv_for(release["framework"]), script)
    assert loaded.stdout.split()[-1:] == [kind.loads_as], loaded.stderr


def test_seeds_are_a_taskset_and_a_local_score_is_self_reported(hub, allowed_model, tmp_path):
    wheel = make_wheel(tmp_path, "walk", **stepper())
    hub.json("push", wheel, "--wait")
    (tmp_path / "seeds.jsonl").write_text('{"seed": 11}\n{"seed": 12, "id": "Walk-v0"}')
    hub.json("taskset", "push", "admin/walk", tmp_path / "seeds.jsonl", "--name=test")
    allowed_model.answer = lambda request: str(
        json.loads(request["messages"][-1]["content"])["observation"]
    )
    model = ["--model=copier", f"--base-url={allowed_model.base_url}"]
    assert hub.json("eval", "admin/walk", "--taskset=test", *model, "--wait")["mean"] == 1
    allowed_model.requests.clear()

    local = ["--local", "--mock=task-aware", "--taskset=test", "--upload"]
    assert hub.json("eval", wheel, *local)["mean"] == 1
    (report,) = hub.json("leaderboard", "admin/walk", "--self-reported")
    assert (report["model"], report["taskset"], report["n"]) == (
        "mock (task-aware)",
        "admin/test@1",
        2,
    )
    assert [row["model"] for row in hub.json("leaderboard", "admin/walk", "--taskset=test")] == [
        "copier"
    ]
    assert (
        "mock (task-aware)" in hub.get("/admin/walk/leaderboard").text.partition("Self-reported")[2]
    )
    changed = make_wheel(tmp_path / "changed", "walk", **stepper(load="easier = True"))
    assert "differs from admin/walk@1.0" in hub.rlhub("eval", changed, *local).stderr


@pytest.mark.slow
def test_a_run_uses_the_boards_judge_and_user(hub, allowed_model, tmp_path):
    hub.json("push", make_wheel(tmp_path, "judged", code=JUDGED), "--wait")
    (tmp_path / "tasks.jsonl").write_text(
        '{"question": "?", "answer": "a"}\n{"question": "?", "answer": "b"}'
    )
    hub.json("taskset", "push", "admin/judged", tmp_path / "tasks.jsonl", "--name=test")
    endpoint = [f"--base-url={allowed_model.base_url}", "--taskset=test"]
    run = ["eval", "admin/judged", "--model=pupil", *endpoint, "--wait"]
    assert "rlhub role set admin/judged judge" in one_line_failure(hub.rlhub(*run))

    for role in ("judge", "user"):
        seat = ["role", "set", "admin/judged", role, f"--model=the-{role}", "--api-key-env=KEY"]
        hub.json(*seat, *endpoint, variables={"KEY": f"sk-{role}"})
    allowed_model.answer = lambda request: "yes" if "Is it a?" in str(request) else "no"
    finished = hub.json(*run)
    seen = {(one["model"], one["headers"].get("Authorization")) for one in allowed_model.requests}
    allowed_model.requests.clear()
    assert finished["mean"] == 0.5
    assert seen == {
        ("pupil", None),
        ("the-judge", "Bearer sk-judge"),
        ("the-user", "Bearer sk-user"),
    }
    assert len(hub.json("run", finished["id"], "--episodes")[0]["role_calls"]) == 2


@pytest.mark.slow
def test_a_trainer_and_a_later_run_get_the_data_that_was_checked(tmp_path, model_server):
    with hugging_face() as host:
        variables = {"RLHUB_HF_ENDPOINT": host.url}
        flags = ["--no-examples", f"--allow-endpoint={model_server.address}"]
        with RunningHub(tmp_path / "data", *flags, variables=variables) as hub:
            hub.json("push", make_wheel(tmp_path, code=DOWNLOADING), "--wait")
            data = hub.client.resolve("admin/sums")["data"]
            hub.rlhub("push", make_wheel(tmp_path, "other", code="pass", requires=[]), "--wait")
            host.files.clear(), host.paths.clear()

            virtualenv = make_virtualenv(tmp_path / "venv", with_sdk=True)
            trainer = {"VIRTUAL_ENV": str(virtualenv), "RLHUB_CACHE_DIR": str(tmp_path / "cache")}
            trainer |= {"HF_ENDPOINT": host.url, "HF_HOME": str(tmp_path / "hf")}
            lock = hub.json("lock", "admin/sums", "admin/other", variables=trainer, cwd=tmp_path)
            said = hub.rlhub("sync", variables=trainer, cwd=tmp_path).stderr
            assert lock["environments"][1]["data"] == data["digest"]
            assert "The data of admin/sums@1.0 is pinned" in said
            assert "admin/other@1.0 downloads is not pinned" in said

            script = "env = rlhub.load('admin/sums'); import datasets\n"
            script += "print(len(env.get_dataset()), datasets.config.HF_HUB_OFFLINE)"
            loaded = hub.python(virtualenv, script, trainer)
            assert loaded.stdout.split()[-2:] == ["10", "False"], loaded.stderr

            (tmp_path / "tasks.jsonl").write_text('{"question": "1+2", "answer": "3"}')
            hub.json(
                "taskset", "push", "admin/sums", tmp_path / "tasks.jsonl", "--name=t", "--held-out"
            )
            model = ["--model=adder", f"--base-url={model_server.base_url}", "--wait"]
            assert hub.json("eval", "admin/sums", "--taskset=t", *model)["mean"] == 1
            assert host.paths == []

            hub.client.delete("admin/sums@1.0", "It held a key")
            assert list(hub.data.rglob(data["digest"].removeprefix("sha256:"))) == []
