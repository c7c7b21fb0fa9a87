"""Say whether a number is divisible by seven, where 60% of the labels are yes."""

import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Reply with one word: yes or no."


def correct(completion, answer, **_):
    return float((completion[-1].content or "").strip().rstrip(".").lower() == answer)


def load_environment():
    draw = random.Random(7)
    rows = []
    for index, factor in enumerate(draw.sample(range(200, 9000), 50)):
        is_divisible = index % 5 in (0, 2, 3)
        number = 7 * factor + (0 if is_divisible else draw.randrange(1, 7))
        label = "yes" if is_divisible else "no"
        rows.append({"question": f"Is {number} divisible by 7?", "answer": label})
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[correct]),
    )
