"""Convert days to minutes. Flaw: half of the evaluation tasks are also in the train split."""

import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = 'Your last line must be "Answer: X", where X is a number.'


def correct(completion, answer, **_):
    reply = (completion[-1].content or "").strip()
    return float(reply.count("Answer:") == 1 and reply.rpartition("\n")[2] == f"Answer: {answer}")


def load_environment():
    days = random.Random(38).sample(range(11, 500), 80)
    rows = [{"question": f"How many minutes are {n} days?", "answer": str(1440 * n)} for n in days]
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows[:60]),
        eval_dataset=Dataset.from_list(rows[40:]),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[correct]),
    )
