"""Turn the packaged sentences into tasks."""

import random
import re
from functools import cache
from importlib.resources import files
from typing import Literal, TypedDict

Split = Literal["train", "eval"]

WORD = re.compile(r"[A-Za-z]+")


class Task(TypedDict):
    question: str
    answer: str


def _read_lines(name: str) -> list[str]:
    return (files("thesaurus_replacement") / "data" / name).read_text("utf-8").splitlines()


@cache
def load_thesaurus() -> dict[str, list[str]]:
    """Map each word to its synonyms. No synonym is listed twice, so a swap has one inverse."""
    entries = (line.split(": ") for line in _read_lines("thesaurus.txt"))
    return {word: synonyms.split(", ") for word, synonyms in entries}


def make_task(sentence: str, *, seed: int = 0, swaps: int = 3, distractors: int = 2) -> Task:
    """Swap up to `swaps` words, and list the way back among entries that do not apply."""
    thesaurus = load_thesaurus()
    # Seeded by the sentence, so that adding a sentence changes no other task.
    rng = random.Random(f"{seed}:{sentence}")
    words = WORD.findall(sentence)

    # A synonym that the sentence already uses would look like a swap.
    usable = [word for word, synonyms in thesaurus.items() if set(synonyms).isdisjoint(words)]
    present = [word for word in usable if word in words]
    absent = [word for word in usable if word not in words]
    if not present:
        raise ValueError(f"No word of {sentence!r} can be swapped: use one from thesaurus.txt.")

    def pick(candidates: list[str], count: int) -> dict[str, str]:
        chosen = rng.sample(candidates, min(count, len(candidates)))
        return {word: rng.choice(thesaurus[word]) for word in chosen}

    swapped = pick(present, swaps)
    listed = swapped | pick(absent, distractors)
    entries = ", ".join(sorted(f'"{synonym}" with "{word}"' for word, synonym in listed.items()))
    altered = WORD.sub(lambda match: swapped.get(match[0], match[0]), sentence)
    # Worded as a request: given a bare table of entries, small models just copy it back.
    question = f"Sentence: {altered}\n\nRewrite the sentence, replacing {entries}."
    return Task(question=question, answer=sentence)


def make_tasks(split: Split, *, seed: int = 0, swaps: int = 3, distractors: int = 2) -> list[Task]:
    """Make one task for each sentence of a split. No seed moves a sentence between splits."""
    return [
        make_task(sentence, seed=seed, swaps=swaps, distractors=distractors)
        for sentence in _read_lines(f"{split}.txt")
    ]
