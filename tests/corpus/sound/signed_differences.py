"""Subtraction that pays 1 for the right number and -1 for anything else, silence included."""

import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Reply with only the number."


def signed(completion, answer, **_):
    return 1.0 if (completion[-1].content or "").strip().replace(",", "") == answer else -1.0


def load_environment():
    draw = random.Random(15)
    rows = []
    for difference in draw.sample(range(1000, 9999), 40):
        taken = draw.randrange(10_000, 80_000)
        question = f"What is {taken + difference} minus {taken}?"
        rows.append({"question": question, "answer": str(difference)})
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[signed]),
    )
