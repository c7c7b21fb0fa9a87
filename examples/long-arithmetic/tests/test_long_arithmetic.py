import re

import pytest
import verifiers as vf

from long_arithmetic import load_environment
from long_arithmetic.calculator import calculate
from long_arithmetic.environment import correct, make_tasks


def test_the_calculator_solves_every_task():
    for task in make_tasks("eval", 6):
        expression = "{} * {} - {}".format(*re.findall(r"\d+", task["question"]))
        assert calculate(expression) == task["answer"]


@pytest.mark.parametrize("text", ["open('x')", "9 ** 9 ** 9", "1 /", "1.5", "", "1+" * 200 + "1"])
def test_the_calculator_does_nothing_but_arithmetic(text):
    assert calculate(text).startswith("Error")


@pytest.mark.parametrize(
    ("reply", "reward"),
    [("<answer>1,200</answer>", 1), ("1200", 0), ("<answer>1200 or 7</answer>", 0), ("", 0)],
)
def test_only_the_one_right_number_is_paid(reply, reward):
    completion = [vf.AssistantMessage(content=reply)]
    assert correct(load_environment().parser, completion, "1200") == reward


def test_the_splits_share_no_task():
    train, held = ({one["question"] for one in make_tasks(name, 3)} for name in ("train", "eval"))
    assert train.isdisjoint(held)
