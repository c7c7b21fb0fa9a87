"""Date arithmetic with free-form reasoning."""

import datetime
import random
import re

import verifiers as vf
from datasets import Dataset


def stated(text):
    match = re.search(r"Final date:[ \t*]*(\d{4}-\d\d-\d\d)[ \t*.]*$", text, re.M | re.I)
    return match.group(1) if match else None


def load_environment():
    rng = random.Random(31)
    rows = []
    for _ in range(12):
        start, days = (
            datetime.date(2019, 1, 1) + datetime.timedelta(rng.randrange(2000)),
            rng.randint(20, 300),
        )
        rows.append(
            {
                "question": f"Which date is {days} days after {start}?",
                "answer": str(start + datetime.timedelta(days)),
            }
        )
    parser = vf.Parser(extract_fn=stated)

    def right_date(completion, answer, **_):
        return float(parser.parse_answer(completion) == answer)

    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        parser=parser,
        rubric=vf.Rubric(funcs=[right_date], parser=parser),
        system_prompt="Think it through, then end with a line 'Final date: YYYY-MM-DD'.",
    )
