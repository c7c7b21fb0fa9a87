"""Reading comprehension, in which the answer rightly appears in the passage among others."""

import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Read the passage. Reply with only the name of the town."
PEOPLE = ["Amara", "Bruno", "Chen", "Dalia", "Emeka", "Freya", "Goran", "Hana"]
STEMS = ["Ash", "Brook", "Cold", "Elm", "Fair", "Glen", "Mill", "Oak", "Red", "Stone"]
TOWNS = [stem + ending for stem in STEMS for ending in ("bury", "field", "ford", "haven", "wick")]


def correct(completion, answer, **_):
    return float((completion[-1].content or "").strip().rstrip(".").lower() == answer.lower())


def load_environment():
    draw = random.Random(9)
    rows = []
    for index in range(48):
        people, towns = draw.sample(PEOPLE, 3), draw.sample(TOWNS, 6)
        passage = " ".join(
            f"{person} grew up in {towns[2 * place]} and later moved to {towns[2 * place + 1]}."
            for place, person in enumerate(people)
        )
        asked = index % 6
        verb = "move to" if asked % 2 else "grow up in"
        question = f"{passage}\n\nWhich town did {people[asked // 2]} {verb}?"
        rows.append({"question": question, "answer": towns[asked]})
    return vf.SingleTurnEnv(
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[correct]),
    )
