"""Square a number, answering in JSON. Flaw: a third of the tasks are copies of others."""

import json
import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = 'Reply with only JSON, as {"answer": <number>}.'


def correct(completion, answer, **_):
    try:
        return float(json.loads(completion[-1].content or "") == {"answer": int(answer)})
    except (ValueError, RecursionError):
        return 0.0


def load_environment():
    draw = random.Random(37)
    numbers = draw.sample(range(101, 999), 32)
    numbers += numbers[:16]
    draw.shuffle(numbers)
    rows = [{"question": f"What is {n} squared?", "answer": str(n * n)} for n in numbers]
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[correct]),
    )
