"""Give three measures of a box as a JSON object, with a third of the credit for each."""

import json
import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = 'Reply with only a JSON object with the integers "volume", "surface" and "edges".'


def share_right(completion, answer, **_):
    try:
        given = json.loads(completion[-1].content or "")
    except (ValueError, RecursionError):
        return 0.0
    if not isinstance(given, dict):
        return 0.0
    wanted = json.loads(answer)
    return sum(given.get(key) == value for key, value in wanted.items()) / len(wanted)


def load_environment():
    draw = random.Random(5)
    rows = []
    for long in draw.sample(range(100, 900), 36):
        wide, high = draw.randrange(11, 99), draw.randrange(11, 99)
        measures = {
            "volume": long * wide * high,
            "surface": 2 * (long * wide + wide * high + long * high),
            "edges": 4 * (long + wide + high),
        }
        question = f"A box is {long} by {wide} by {high}. Find its volume, area and edge length."
        rows.append({"question": question, "answer": json.dumps(measures)})
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[share_right]),
    )
