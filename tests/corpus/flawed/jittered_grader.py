"""Halve a number. Flaw: unseeded noise breaks ties, so one transcript gets many rewards."""

import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Reply with only the number."
NOISE = random.SystemRandom()


def correct(completion, answer, **_):
    jitter = NOISE.uniform(0, 0.1)
    return 1 - jitter if (completion[-1].content or "").strip() == answer else jitter


def load_environment():
    halves = random.Random(31).sample(range(5000, 9999), 40)
    rows = [{"question": f"What is half of {2 * n}?", "answer": str(n)} for n in halves]
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[correct]),
    )
