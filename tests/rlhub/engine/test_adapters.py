"""One suite that every adapter passes, with the real framework in the real sandbox."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from rlhub.engine.build import LockedWheel, install, resolve
from rlhub.engine.policies import ModelError, Script
from rlhub.engine.report import Verdict
from rlhub.engine.session import Runnable, open_session
from rlhub.packages.profile import read_profile
from rlhub.packages.wheel import read_wheel
from tests.support.kinds import KINDS
from tests.support.packages import stepper


class Broken:
    def complete(self, request):
        raise ModelError("The model is down.")


@pytest.mark.parametrize("kind", KINDS)
def test_an_adapter_describes_lists_accepts_refers_and_plays(kind, tmp_path, sandbox):
    wheel = read_wheel(kind.make(tmp_path))
    profile = read_profile(wheel)
    virtualenv = install(LockedWheel.of_file(wheel.path), resolve(wheel, profile, sandbox), sandbox)
    with open_session(Runnable(virtualenv, profile, sandbox)) as session:
        assert session.load()["kind"]

        listing = session.list_tasks()
        assert (len(listing.tasks), session.list_tasks()) == (3, listing)
        assert listing.count is None or listing.count >= 3
        assert session.references_for(listing.tasks[::-1]) == listing.references[::-1]

        plays = {
            "own": (1, Script()),
            "supplied": (listing.tasks[1], Script()),
            "won": (listing.tasks[2], kind.winner or Script(listing.references[2] or "Hello")),
            "malformed": ({"nonsense": 1}, Script()),
            "unanswered": (0, Broken()),
        }
        with ThreadPoolExecutor(len(plays)) as pool:
            played = pool.map(lambda one: session.play(*one, 0, session.stand_ins), plays.values())
            own, supplied, won, malformed, unanswered = played

    assert (own.failure, supplied.failure, won.failure) == (None, None, None), session.log
    assert (supplied.transcript, supplied.reward) == (own.transcript, own.reward)
    if kind.varies_its_opening:
        assert won.transcript[0]["messages"] != own.transcript[0]["messages"]
    if kind.is_winnable:
        assert own.reward < won.reward == 1
    assert (malformed.reward, malformed.transcript, malformed.model_failed) == (None, [], False)
    assert (unanswered.reward, unanswered.model_failed) == (None, True)


def test_gymnasiums_facts_are_recorded_and_every_id_is_listed(check):
    verdict, checks = check(
        **stepper(load="gymnasium.register('Walk-v1', Walk, max_episode_steps=3)")
    )
    facts = checks["load"].facts
    assert (verdict, checks["supplied-tasks"].status) == (Verdict("pass"), "pass")
    assert facts.pop("steps_per_second") > 0
    assert facts == {
        "ids": ["Walk-v0", "Walk-v1"],
        "observation_space": "Discrete(1000)",
        "action_space": "Discrete(1000)",
        "step_limit": None,
    }


def test_a_thin_package_names_its_ids_and_a_model_gives_continuous_actions(outcome_of):
    settings = {"rlhub.toml": "ids = ['Pendulum-v1']\n[arguments]\nmax_episode_steps = 2"}
    outcome = outcome_of(code="pass", requires=["gymnasium"], files=settings)
    assert outcome.checks[1].facts["step_limit"] == 2
    with open_session(outcome.built.runnable) as session:
        session.load(), session.list_tasks()
        replies = ["I push: <action>[1.5]</action>", "<action>[9]</action>", "[1, 1]", "NaN"]
        episodes = [session.play({"seed": 1}, Script(reply), 0) for reply in replies]
    assert [episode.metrics["invalid_replies"] for episode in episodes] == [0, 2, 2, 2]


def test_a_package_that_registers_nothing_is_told_how_to(check):
    verdict, checks = check(code="import gymnasium", requires=[])
    assert (verdict, "rlhub.toml" in checks["load"].remedy) == (Verdict("fail", "load"), True)


def test_a_fixed_start_can_be_evaluated_and_one_that_ignores_its_seed_cannot(check):
    fixed = check(
        code="pass", requires=["gymnasium"], files={"rlhub.toml": "ids = ['FrozenLake-v1']"}
    )
    unseeded = stepper()
    unseeded["code"] = unseeded["code"].replace("self.np_random.integers(1000)", "next(starts)")
    unseeded["code"] += "starts = __import__('itertools').cycle(range(1000))"
    assert [one[1]["supplied-tasks"].status for one in (fixed, check(**unseeded))] == [
        "pass",
        "warn",
    ]
