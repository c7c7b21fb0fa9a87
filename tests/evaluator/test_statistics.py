import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evaluator.runs.statistics import Estimate, estimate, rank


def passing(passed, n):
    return estimate([1.0] * passed + [0.0] * (n - passed))


@pytest.mark.parametrize(("passed", "n"), [(0, 10), (10, 10), (60, 100), (1, 2)])
def test_pass_or_fail_rewards_get_the_wilson_interval(passed, n):
    expected = stats.binomtest(passed, n).proportion_ci(method="wilson")
    score = passing(passed, n)
    assert (score.mean, score.low, score.high) == pytest.approx((passed / n, *expected))


def test_graded_rewards_get_the_t_interval():
    rewards = [0.4, 0.5, 0.7, 1.93, 0.04]
    expected = stats.ttest_1samp(rewards, 0).confidence_interval()
    assert (estimate(rewards).low, estimate(rewards).high) == pytest.approx(expected)


def test_one_reward_has_no_interval_and_equal_rewards_claim_no_certainty():
    assert estimate([0.5]) == Estimate(0.5, None, None)
    assert estimate([0.5] * 10).low < 0.3


@pytest.mark.parametrize(
    ("draw", "mean"),
    [(lambda rng: float(rng.random() < 0.3), 0.3), (lambda rng: rng.betavariate(2, 6), 0.25)],
)
def test_the_interval_covers_the_true_mean_95_times_in_100(draw, mean):
    rng = random.Random(0)
    scores = [estimate([draw(rng) for _ in range(100)]) for _ in range(2000)]
    assert 0.925 < sum(score.low <= mean <= score.high for score in scores) / 2000 < 0.97


@given(st.lists(st.floats(-1e14, 1e14) | st.sampled_from([0.0, 1.0]), min_size=2, max_size=20))
def test_the_interval_holds_the_mean_in_any_order(rewards):
    score = estimate(rewards)
    assert score.low <= score.mean <= score.high
    assert estimate(rewards[::-1]) == score


def test_close_scores_share_a_rank():
    scores = [passing(99, 100), passing(74, 100), passing(71, 100), passing(20, 100)]
    assert [rank(score, scores) for score in scores] == [1, 2, 2, 4]
