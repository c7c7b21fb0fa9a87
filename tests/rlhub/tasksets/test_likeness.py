import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhub.tasksets.overlap import find_overlap
from rlhub.tasksets.splitting import choose_held_out, groups_of
from tests.support.running_hub import one_line_failure, rlhub

FARMER = "A farmer has 12 cows and sells 5 of them at the market. How many cows are left?"
RULES = "Think step by step, show all of your working, and put only the final number in a box. "


def asking(*questions):
    return [{"question": question} for question in questions]


def sentences(count, seed=0, length=12):
    rng = random.Random(seed)
    words = ["".join(rng.choices("abcdefghijklmnop", k=5)) for _ in range(3000)]
    return [" ".join(rng.choices(words, k=length)) for _ in range(count)]


@pytest.mark.parametrize(
    ("train", "test", "is_exact"),
    [
        (FARMER, FARMER.upper().replace(" ", " \n "), True),
        ("What is 2+3?", "what is 2 + 3", True),
        (FARMER, FARMER.replace("farmer", "rancher"), False),
        (FARMER, FARMER.replace("12", "13"), False),
        (FARMER, RULES + FARMER, False),
        ("What is the capital of France?", "Which is the capital of France?", False),
        ("Name the longest river in Peru", "Name the longest river in modern Peru", False),
        ("一个农民有十二头牛他卖了五头还剩几头", "一个牧民有十二头牛他卖了五头还剩几头", False),
    ],
)
def test_other_spacing_case_or_one_changed_word_is_overlap(train, test, is_exact):
    [match] = find_overlap(asking("Unrelated words", test), asking(*sentences(30), train))
    assert (match.position, match.other, match.is_exact) == (1, 30, is_exact)


@pytest.mark.parametrize(
    "make",
    [
        lambda n, word: f"What is {n} + {n % 7}?",
        lambda n, word: f"{RULES}What is {n} times {n + 1}?",
        lambda n, word: f"Spell the word {word} backwards.",
        lambda n, word: f"{RULES * 3}How many vowels has {word}?",
    ],
)
def test_a_shared_template_is_no_overlap_and_hides_none(make):
    questions = [make(n, word) for n, word in enumerate(dict.fromkeys(sentences(300, length=1)))]
    test = [*questions[200:], questions[3]]
    assert [one.other for one in find_overlap(asking(*test), asking(*questions[:200]))] == [3]


def test_games_that_open_alike_are_told_apart_by_their_other_fields():
    games = [{"question": "Guess my word.", "answer": word} for word in sentences(9, length=1)]
    assert [one.other for one in find_overlap(games[5:], games[:6])] == [5]


def test_a_question_meets_the_same_one_in_messages():
    messages = [{"role": "system", "content": RULES}, {"role": "user", "content": FARMER}]
    assert find_overlap(asking(FARMER), [{"prompt": messages}])[0].is_exact


@given(st.integers(0, 1000), st.sampled_from([6, 12, 80]))
def test_a_split_never_parts_near_duplicates(seed, length):
    originals = sentences(20, seed, length)
    reworded = [f"other {text.partition(' ')[2]}" for text in originals]
    groups = groups_of(asking(*originals, *reworded, *map(str.upper, originals)))
    chosen = choose_held_out(groups, 15, seed)
    assert len(chosen) == 15
    assert chosen == {(position + 20) % 60 for position in chosen}


def test_the_split_command_is_seeded_and_overwrites_nothing(tmp_path):
    table = tmp_path / "all.csv"
    table.write_text("\n".join(["problem", *sentences(50)]))

    def split(folder, seed):
        flags = [f"--seed={seed}", f"--target={tmp_path / folder}", "--column=question=problem"]
        return rlhub("taskset", "split", table, *flags)

    def side(folder, name):
        lines = (tmp_path / folder / f"all.{name}.jsonl").read_text().splitlines()
        return [json.loads(line)["question"] for line in lines]

    assert [split(*one).returncode for one in (("a", 1), ("b", 1), ("c", 2))] == [0, 0, 0]
    assert side("a", "held-out") == side("b", "held-out") != side("c", "held-out")
    assert len(side("a", "held-out")) == 10
    assert sorted(side("a", "train") + side("a", "held-out")) == sorted(sentences(50))
    assert "there already" in one_line_failure(split("a", 2))


def test_one_question_in_several_rows_is_one_task_whatever_else_they_hold():
    rows = [
        {"question": question, "seed": 3 * n + copy, "source": f"{n} {copy}"}
        for n, question in enumerate(sentences(50))
        for copy in range(3)
    ]
    assert [len(group) for group in groups_of(rows)] == [3] * 50
    assert len(find_overlap(asking(*sentences(50)), rows)) == 50
