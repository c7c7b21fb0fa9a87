"""Find a mean. Flaw: the grader raises on a reply that is no number, which is recorded as 0."""

import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Reply with only the number."


def correct(completion, answer, **_):
    return float(abs(float(completion[-1].content) - float(answer)) < 1e-6)


def load_environment():
    draw = random.Random(32)
    rows = []
    for _ in range(40):
        numbers = draw.sample(range(1000, 9999), 4)
        question = f"What is the mean of {', '.join(map(str, numbers))}?"
        rows.append({"question": question, "answer": str(sum(numbers) / 4)})
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[correct]),
    )
