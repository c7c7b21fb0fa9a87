"""Find a remainder, with a length penalty that shrinks the reward of a long right reply."""

import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = 'Be brief. Your last line must be "Answer: X", where X is a number.'
FREE_CHARACTERS = 40


def correct_and_brief(completion, answer, **_):
    reply = (completion[-1].content or "").strip()
    if reply.count("Answer:") != 1 or reply.rpartition("\n")[2] != f"Answer: {answer}":
        return 0.0
    return 1 - min(0.5, max(0, len(reply) - FREE_CHARACTERS) / 2000)


def load_environment():
    draw = random.Random(8)
    rows = []
    for rest in draw.sample(range(1000, 5000), 40):
        divisor = draw.randrange(5000, 9999)
        question = f"What is {divisor * draw.randrange(20, 90) + rest} modulo {divisor}?"
        rows.append({"question": question, "answer": str(rest)})
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[correct_and_brief]),
    )
