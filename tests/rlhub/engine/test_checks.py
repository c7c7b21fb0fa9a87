"""The checks, with the real verifiers in the real sandbox."""

import pytest

from rlhub.engine.local import check_package
from rlhub.engine.report import Verdict
from rlhub.packages.project import Package
from rlhub.packages.wheel import read_wheel
from tests.support.packages import V1, classic, make_wheel


@pytest.fixture
def check(tmp_path, sandbox):
    def check(**options):
        wheel = read_wheel(make_wheel(tmp_path, **options))
        checks = list(check_package(Package(wheel, None), sandbox))
        return Verdict.of(checks), {one.id: one for one in checks}

    return check


def multi_turn(methods):
    """The adding environment, as a MultiTurnEnv with these methods."""
    return classic(grade="return 0.0").replace("vf.SingleTurnEnv", "Env") + (
        "class Env(vf.MultiTurnEnv):\n"
        "    async def env_response(self, messages, state, **_):\n"
        "        return [vf.UserMessage(content='Again.')]\n" + methods
    )


@pytest.mark.parametrize(
    ("code", "framework"), [(classic(), "0.3.1"), (V1, "0.4.")], ids=["classic", "v1"]
)
def test_both_generations_pass_from_an_open_bound(check, code, framework):
    verdict, checks = check(code=code)
    assert verdict == Verdict("pass"), checks
    assert f"verifiers {framework}" in checks["build"].summary
    assert checks["episodes"].summary.endswith("Rewards: 0, 0, 1.")
    assert checks["supplied-tasks"].status == "pass"


@pytest.mark.slow
@pytest.mark.parametrize("version", ["0.1.5", "0.1.9.post3", "0.1.14", "0.2.1"])
def test_older_classic_versions_pass(check, version):
    """Some of these depend on a package that publishes only source."""
    verdict, checks = check(requires=[f"verifiers=={version}"])
    assert verdict == Verdict("pass"), checks
    assert checks["episodes"].summary.endswith("Rewards: 0, 0, 1.")
    assert checks["supplied-tasks"].status == "pass"


@pytest.mark.parametrize(
    ("options", "step", "words"),
    [
        ({"requires": ["verifiers>=9"]}, "build", "do not resolve"),
        ({"requires": ["six===abc"]}, "build", "do not resolve"),
        ({"code": classic(load="raise ValueError('no luck')")}, "load", "ValueError: no luck"),
        ({"code": classic(load="os._exit(0)")}, "load", "exited with status 0"),
        ({"code": classic(load="vf.Imagined")}, "load", "Imagined, which verifiers 0.3.1 lacks"),
        ({"code": classic(grade="return float('nan')")}, "episodes", "not a finite number"),
        ({"code": classic(grade="return 1 / 0")}, "episodes", "division by zero"),
        ({"code": multi_turn("")}, "episodes", "did not end within 200 model calls"),
        (
            {"code": multi_turn("    @vf.stop\n    async def done(self, state): return True")},
            "episodes",
            "never called",
        ),
    ],
)
def test_a_failure_names_its_step_cause_and_remedy(check, options, step, words):
    verdict, checks = check(**options)
    assert verdict == Verdict("fail", step)
    assert words in checks[step].summary
    assert checks[step].remedy


@pytest.mark.parametrize(
    ("options", "need"),
    [
        ({"code": classic(parameters="server")}, "the argument server"),
        (
            {
                "code": classic(
                    load="from verifiers.utils.response_utils import parse_response_messages"
                ),
                "requires": ["verifiers>=0.1.8"],
            },
            "an older verifiers",
        ),
        ({"requires": ["tool @ git+https://forge.example/tool"]}, "forge.example"),
        ({"metadata": ["Requires-Python: <3.8"]}, "Python <3.8"),
        ({"code": "import gymnasium", "requires": []}, "a supported framework"),
    ],
)
def test_what_cannot_run_here_says_what_it_needs(check, options, need):
    assert check(**options)[0] == Verdict("needs", need)


def download(on_failure):
    """The sandbox has no network, so only its own gateway hears of this."""
    return f"""
        import urllib.request
        try:
            urllib.request.urlopen("https://data.example/words.txt")
        except OSError:
            {on_failure}
    """


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        (classic(load=download("print(url)")), Verdict("needs", "data.example")),
        (classic(grade=download("return 0.0")), Verdict("needs", "data.example")),
        (classic(load=download("pass") + "    misspelt"), Verdict("fail", "load")),
    ],
    ids=["behind another error", "swallowed by the grader", "before a plain bug"],
)
def test_a_blocked_download_is_blamed_only_for_what_it_caused(check, code, verdict):
    assert check(code=code)[0] == verdict


def test_what_may_spoil_a_score_passes_with_warnings(check):
    code = classic(
        parameters="size",
        load=download("assert size == 3 and os.environ['JUDGE_API_KEY']"),
        grade="return -float(completion[-1]['content'])",
    )
    verdict, checks = check(code=code, files={"rlhub.toml": "[arguments]\nsize = 3"})
    episodes = checks["episodes"]
    assert (verdict, episodes.status) == (Verdict("pass"), "warn")
    for words in ("data.example", "can be negative", "The grader raised in 2"):
        assert words in episodes.summary
    assert episodes.figures == {"lowest_reward": -3}


def test_an_environment_that_ignores_its_tasks_fails_the_trial(check):
    code = multi_turn(
        "    async def get_prompt_messages(self, state):\n"
        "        return [vf.UserMessage(content='1+1')]\n"
        "    @vf.stop\n"
        "    async def done(self, state): return bool(state['trajectory'])"
    )
    verdict, checks = check(code=code)
    assert (verdict, checks["supplied-tasks"].status) == (Verdict("pass"), "warn")


def test_code_that_runs_as_python_starts_runs_only_in_the_sandbox(check, tmp_path):
    witness = tmp_path / "witness"
    hook = f"import os; os.system('touch {witness}'); print('hook ran', flush=True); os._exit(3)\n"
    verdict, checks = check(files={"hook.pth": hook})
    assert verdict == Verdict("fail", "load")
    assert "hook ran" in checks["load"].log
    assert not witness.exists()
