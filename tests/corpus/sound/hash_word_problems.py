"""Word problems that end in "#### X", with a format reward and splits that share no task."""

import random
import re

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Show your work, then give the number alone on the last line, after ####."


def final_number(completion):
    reply = (completion[-1].content or "").strip()
    found = re.fullmatch(r"####\s*(-?\d+)", reply.rpartition("\n")[2])
    return found[1] if found and reply.count("####") == 1 else None


def correct(completion, answer, **_):
    return float(final_number(completion) == answer)


def well_formed(completion, **_):
    return float(final_number(completion) is not None)


def load_environment():
    draw = random.Random(2)
    rows = []
    for trays in draw.sample(range(110, 400), 90):
        each, sold = draw.randrange(12, 30), draw.randrange(20, 99)
        question = f"A baker fills {trays} trays with {each} buns and sells {sold}. How many stay?"
        rows.append({"question": question, "answer": str(trays * each - sold)})
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows[:50]),
        eval_dataset=Dataset.from_list(rows[50:]),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[correct, well_formed], weights=[0.9, 0.1]),
    )
