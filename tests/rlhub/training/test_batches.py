from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from rlhub.training.batches import Schedule
from rlhub.training.learner import Learner

ORDER = [3, 0, 4, 1, 2]


@given(st.integers(0, 99), st.integers(1, 9), st.integers(1, 4), st.integers(2, 4))
def test_every_task_is_played_once_before_any_is_played_again(seed, tasks, groups, size):
    schedule = Schedule(seed, tasks, groups * size, size)
    planned = [one for step in range(1, tasks + 1) for one in schedule.episodes_of(step).items()]
    numbers, positions = zip(*planned, strict=True)
    drawn = positions[::size]
    assert len(set(numbers)) == len(numbers)
    assert positions == tuple(one for one in drawn for _ in range(size))
    for start in range(0, len(drawn), tasks):
        assert sorted(drawn[start : start + tasks]) == list(range(tasks))


def test_a_seed_keeps_its_order_so_that_old_checkpoints_resume():
    assert list(Schedule(0, 5, 10, 2).episodes_of(1).values())[::2] == ORDER
    assert list(Schedule(1, 5, 10, 2).episodes_of(1).values())[::2] != ORDER


def replies(reference, rate, *texts):
    request = {"messages": [{"role": "user", "content": text} for text in texts]}
    answers = (Learner(seed, reference, rate).complete(request) for seed in range(400))
    return Counter(answer["choices"][0]["message"]["content"] for answer in answers)


def test_the_seeded_mock_is_right_as_often_as_it_is_told():
    assert replies("5", 0, "2+3").keys() == {"2", "3"}
    assert 70 < replies("5", 0.25, "2+3")["5"] < 130
    assert replies("5", 1, "2+3").keys() == {"5"}


def test_with_no_reference_it_guesses_in_the_form_asked():
    guesses = replies("", 1, "Reply inside <move></move>.", "Free: 4, 7")
    assert guesses.keys() == {"<move>4</move>", "<move>7</move>"}
    plans = replies("", 1, "Actions: Discrete(2, start=7)", "{}")
    assert len(plans) > 300
    assert set(filter(str.isdigit, "".join(plans))) == {"7", "8"}
