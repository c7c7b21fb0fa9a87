"""Multiply two numbers, and box the product alone on the last line."""

import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Think step by step. End with a line that holds only your one \\boxed{} answer."


def correct(completion, answer, **_):
    reply = (completion[-1].content or "").strip()
    last_line = reply.rpartition("\n")[2].strip()
    return float(reply.count("\\boxed") == 1 and last_line == f"\\boxed{{{answer}}}")


def load_environment():
    draw = random.Random(1)
    rows = []
    for left in draw.sample(range(101, 999), 40):
        right = draw.randrange(12, 99)
        rows.append({"question": f"What is {left} times {right}?", "answer": str(left * right)})
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[correct]),
    )
