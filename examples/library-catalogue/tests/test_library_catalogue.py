import asyncio
import json

import pytest
import verifiers as vf

from library_catalogue import load_environment
from library_catalogue.environment import correct, make_tasks


@pytest.fixture(scope="module")
def env():
    return load_environment()


def call(env, tool, **arguments):
    return asyncio.run(env.call_tool(tool, arguments, "call"))["content"]


def test_a_task_is_solved_through_the_server(env):
    task = make_tasks("eval")[0]
    assert task["question"] == "On which shelf is the oldest book on Alpine Birds?"
    numbers = json.loads(call(env, "search", subject="alpine birds"))
    books = [json.loads(call(env, "look_up", number=number)) for number in numbers]
    assert min(books, key=lambda book: book["year"])["shelf"] == task["answer"]


def test_a_wrong_call_gets_an_answer(env):
    assert call(env, "search", subject="nothing") == "[]"
    assert "no book" in call(env, "look_up", number=1)


@pytest.mark.parametrize(
    ("reply", "reward"), [("<answer>b12</answer>", 1), ("<answer>B12, C40</answer>", 0), ("B12", 0)]
)
def test_only_the_one_right_shelf_is_paid(env, reply, reward):
    assert correct(env.parser, [vf.AssistantMessage(content=reply)], "B12") == reward


def test_the_splits_share_no_task():
    train, held = ({one["question"] for one in make_tasks(name)} for name in ("train", "eval"))
    assert (len(train), len(held), train & held) == (120, 42, set())
