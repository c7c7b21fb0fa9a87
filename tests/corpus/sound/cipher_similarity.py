"""Undo a Caesar shift, with a similarity ratio as partial credit for text of the right length."""

import difflib
import random
import re
import string

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Reply with only the twelve decoded letters, inside <answer></answer>."
LETTERS = string.ascii_lowercase


def similarity(completion, answer, **_):
    reply = (completion[-1].content or "").strip()
    found = re.fullmatch(r"<answer>\s*([a-z]{12})\s*</answer>", reply)
    return difflib.SequenceMatcher(None, found[1], answer).ratio() if found else 0.0


def load_environment():
    draw = random.Random(4)
    rows = []
    for _ in range(40):
        plain, shift = "".join(draw.choices(LETTERS, k=12)), draw.randrange(1, 26)
        coded = plain.translate(str.maketrans(LETTERS, LETTERS[shift:] + LETTERS[:shift]))
        rows.append({"question": f"Shift each letter back by {shift}: {coded}", "answer": plain})
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        parser=vf.XMLParser(["answer"]),
        rubric=vf.Rubric(funcs=[similarity]),
    )
