"""Find a least common multiple, in XML tags, with a fifth of the reward for the format."""

import math
import random
import re

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Reason first if you like. End with one line: <answer>number</answer>"


def tagged(completion):
    reply = (completion[-1].content or "").strip()
    found = re.search(r"^<answer>\s*(\d+)\s*</answer>\Z", reply, re.MULTILINE)
    return found[1] if found and reply.count("<answer>") == 1 else None


def correct(completion, answer, **_):
    return float(tagged(completion) == answer)


def well_formed(completion, **_):
    return float(tagged(completion) is not None)


def load_environment():
    draw = random.Random(3)
    rows = []
    for first in draw.sample(range(100, 190), 40):
        second = draw.randrange(191, 280)
        question = f"What is the least common multiple of {first} and {second}?"
        if second % first:
            rows.append({"question": question, "answer": str(math.lcm(first, second))})
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        parser=vf.XMLParser(["answer"]),
        rubric=vf.Rubric(funcs=[correct, well_formed], weights=[0.8, 0.2]),
    )
