import asyncio
import re

import pytest
import verifiers as vf

from thesaurus_replacement import load_environment
from thesaurus_replacement.grading import grade
from thesaurus_replacement.tasks import WORD, load_thesaurus, make_task, make_tasks

TRAIN, EVAL = make_tasks("train"), make_tasks("eval")
ALTERED = "The weary physician shut the window before dawn."
ANSWER = "The tired doctor closed the window before dawn."
QUESTION = (
    f"Sentence: {ALTERED}\n\nRewrite the sentence, replacing "
    '"physician" with "doctor", "shut" with "closed", "weary" with "tired".'
)


def score(reply):
    return grade(question=QUESTION, answer=ANSWER, reply=reply)


def read_question(question):
    sentence, listing = question.removeprefix("Sentence: ").split("\n\n")
    return dict(re.findall(r'"(\w+)" with "(\w+)"', listing)), sentence


def solve(question):
    entries, sentence = read_question(question)
    return WORD.sub(lambda match: entries.get(match[0], match[0]), sentence)


@pytest.mark.parametrize(
    "reply",
    [
        ANSWER,
        ANSWER.upper(),
        ANSWER.replace(" ", " \n "),
        ANSWER.removesuffix("."),
        f"<ANSWER> {ANSWER} </ANSWER>",
        f"Three entries apply. In <answer></answer> tags: <answer>{ANSWER}</answer>",
    ],
)
def test_the_original_sentence_earns_one(reply):
    assert score(reply) == 1


def test_each_restored_word_earns_its_share():
    assert score("The tired physician shut the window before dawn.") == pytest.approx(1 / 3)
    assert score("The tired doctor shut the window before dawn.") == pytest.approx(2 / 3)


def test_an_extra_word_cancels_a_restored_word():
    assert score(f"Sure: {ANSWER}") == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "reply",
    [
        None,
        "",
        "<answer></answer>",
        "I like the sound of the sea.",
        "The window before dawn.",
        "The weary tired physician doctor shut closed the window before dawn.",
        f"{ANSWER} {ANSWER}",
        f"<answer>{ALTERED}</answer><answer>{ANSWER}</answer>",
        pytest.param(ANSWER + " padding" * 50_000, id="padding"),
        pytest.param("<answer>" * 50_000, id="unclosed tags"),
    ],
)
def test_empty_unrelated_hedged_and_padded_replies_earn_nothing(reply):
    assert score(reply) == 0


def test_copying_from_the_question_earns_nothing_on_any_task():
    for task in TRAIN + EVAL:
        entries, sentence = read_question(task["question"])
        candidates = " ".join(entries.values())
        for reply in (task["question"], sentence, candidates, f"{sentence} {candidates}"):
            assert grade(**task, reply=reply) == 0


@pytest.mark.parametrize("question", ["", "2+2?", "Is it 4 or 5?"])
@pytest.mark.parametrize("answer", ["4", "?!", "a < b", "<answer>4</answer>", "Straße"])
def test_any_supplied_task_can_be_graded(question, answer):
    for reply in (answer, answer.upper(), f"<answer>{answer}</answer>"):
        assert grade(question=question, answer=answer, reply=reply) == 1
    for reply in (None, "", "...", "-4", question):
        assert grade(question=question, answer=answer, reply=reply) == 0


def test_a_task_with_a_blank_answer_pays_nothing():
    assert grade(question="", answer="", reply=" ") == 0


@pytest.mark.parametrize("seed", range(5))
def test_the_listed_entries_recover_every_sentence(seed):
    for task in make_tasks("train", seed=seed) + make_tasks("eval", seed=seed):
        assert task["answer"] not in task["question"]
        assert solve(task["question"]) == task["answer"]


def test_no_word_appears_twice_in_the_thesaurus():
    words = [word for head, synonyms in load_thesaurus().items() for word in (head, *synonyms)]
    assert len(words) == len(set(words))


def test_a_sentence_with_nothing_to_swap_is_refused():
    with pytest.raises(ValueError, match="can be swapped"):
        make_task("Nothing here applies.")


def test_the_seed_decides_the_tasks():
    assert make_tasks("eval", seed=1) == make_tasks("eval", seed=1) != EVAL


def test_no_sentence_is_repeated_within_or_across_splits():
    assert len({task["answer"] for task in TRAIN + EVAL}) == len(TRAIN + EVAL)


@pytest.mark.parametrize(("reply", "reward"), [(ANSWER, 1), (ALTERED, 0), (None, 0)])
def test_the_rubric_needs_only_the_question_and_answer(reply, reward):
    state = vf.State(
        prompt=[vf.UserMessage(content=QUESTION)],
        completion=[vf.AssistantMessage(content=reply)],
        answer=ANSWER,
        trajectory=[],
    )
    asyncio.run(load_environment().rubric.score_rollout(state))
    assert state["reward"] == reward


@pytest.mark.parametrize("arguments", [{"swaps": 0}, {"distractors": -1}])
def test_arguments_out_of_range_are_refused(arguments):
    with pytest.raises(ValueError, match="or more"):
        load_environment(**arguments)
