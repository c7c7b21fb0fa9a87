"""Multiple choice on squares, in which each of four letters is right equally often."""

import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = 'Choose one option. Your last line must be "Answer: X", where X is its letter.'


def correct(completion, answer, **_):
    reply = (completion[-1].content or "").strip()
    return float(reply.count("Answer:") == 1 and reply.rpartition("\n")[2] == f"Answer: {answer}")


def load_environment():
    draw = random.Random(6)
    places = [0, 1, 2, 3] * 12
    draw.shuffle(places)
    rows = []
    for number, place in zip(draw.sample(range(40, 99), 48), places, strict=True):
        options = [number**2 + 10 * offset for offset in draw.sample(range(-20, 21), 4)]
        options = [option for option in options if option != number**2][:3]
        options.insert(place, number**2)
        listed = "\n".join(f"{'ABCD'[index]}) {option}" for index, option in enumerate(options))
        rows.append({"question": f"What is {number} squared?\n{listed}", "answer": "ABCD"[place]})
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[correct]),
    )
