import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhub.training.advantages import advantages_of, signal_of, summarise

EIGHTHS = st.integers(-800, 800).map(lambda number: number / 8)
GROUPS = st.lists(st.none() | EIGHTHS, min_size=2, max_size=8)
ANY_REWARD = st.floats(-1e15, 1e15)


def scored(values):
    return [one for one in values if one is not None]


def test_a_batch_worked_out_on_paper():
    groups = [[1, 0, 0, None], [1, 1, 1, 1], [None, None, None, 0.5]]
    assert advantages_of(groups[0]) == pytest.approx([2 / 3, -1 / 3, -1 / 3, None])
    assert vars(summarise(groups)) == {
        "episodes": 12,
        "errors": 4,
        "mean_reward": 5.5 / 8,
        "mean_absolute_advantage": pytest.approx(4 / 3 / 8),
        "groups_with_signal": 1,
        "groups_without_signal": 1,
        "groups_lost_to_errors": 1,
        "no_signal_share": 0.5,
    }


def test_errors_alone_give_no_figure():
    summary = summarise([[None, None]])
    assert (summary.mean_reward, summary.no_signal_share, summary.errors) == (None, None, 2)


def test_rounding_is_no_signal():
    assert signal_of([0.1 + 0.2, 0.3]) == signal_of([0.1 + 0.2 - 0.3, 0]) == "none"
    assert signal_of([1e-6, 0]) == "some"


@given(GROUPS)
def test_advantages_sum_to_zero_and_vanish_only_without_signal(group):
    advantages = scored(advantages_of(group))
    assert sum(advantages) == pytest.approx(0, abs=1e-9)
    assert any(advantages) == (signal_of(group) == "some") == (len(set(scored(group))) > 1)


@given(GROUPS, st.integers(1, 9), EIGHTHS)
def test_advantages_scale_with_rewards_and_ignore_a_shift(group, scale, shift):
    moved = [None if one is None else scale * one + shift for one in group]
    expected = [scale * one for one in scored(advantages_of(group))]
    assert scored(advantages_of(moved)) == pytest.approx(expected, abs=1e-9)


@given(GROUPS)
def test_an_error_has_no_advantage_and_changes_no_other(group):
    assert advantages_of([None, *group]) == [None, *advantages_of(group)]
    assert signal_of([None, *group]) == signal_of(group)


@given(ANY_REWARD, st.integers(2, 64))
def test_equal_rewards_have_no_advantage_at_all(reward, size):
    assert advantages_of([reward] * size) == [0] * size


@given(st.lists(GROUPS, max_size=6))
def test_every_group_is_counted_once_in_any_order(groups):
    summary = summarise(groups)
    compared = summary.groups_with_signal + summary.groups_without_signal
    assert compared + summary.groups_lost_to_errors == len(groups)
    assert summary == summarise([group[::-1] for group in groups[::-1]])
    assert summary.no_signal_share == summarise([*groups, [None, 1]]).no_signal_share
