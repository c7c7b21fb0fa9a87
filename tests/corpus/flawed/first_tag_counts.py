"""Convert hours to seconds. Flaw: the first answer counts, even if the reply takes it back."""

import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Give the number inside <answer></answer>."


def correct(parser, completion, answer, **_):
    return float(parser.parse(completion[-1].content or "").answer == answer)


def load_environment():
    hours = random.Random(27).sample(range(11, 200), 40)
    rows = [
        {"question": f"How many seconds are {n} hours?", "answer": str(3600 * n)} for n in hours
    ]
    parser = vf.XMLParser(["answer"])
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        parser=parser,
        rubric=vf.Rubric(funcs=[correct], parser=parser),
    )
