"""Convert to hexadecimal. Flaw: the weights sum to 1.5, above the stated range of 0 to 1."""

import random
import re

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Reply with only the hexadecimal digits, inside <answer></answer>."


def digits_in(completion):
    reply = (completion[-1].content or "").strip().lower()
    found = re.fullmatch(r"<answer>\s*([0-9a-f]+)\s*</answer>", reply)
    return found[1] if found else None


def correct(completion, answer, **_):
    return float(digits_in(completion) == answer)


def well_formed(completion, **_):
    return float(digits_in(completion) is not None)


def load_environment():
    numbers = random.Random(30).sample(range(5000, 60_000), 40)
    rows = [{"question": f"Write {n} in base sixteen.", "answer": f"{n:x}"} for n in numbers]
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        parser=vf.XMLParser(["answer"]),
        rubric=vf.Rubric(funcs=[correct, well_formed], weights=[1.4, 0.1]),
    )
