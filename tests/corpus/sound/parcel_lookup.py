"""Find a parcel's locker with a lookup tool, which rightly returns it for the right parcel."""

import random
import re

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Use the tool, then reply with only the locker, inside <answer></answer>."
DRAW = random.Random(10)
LOCKERS = {
    f"P{parcel}": f"L{locker}"
    for parcel, locker in zip(
        DRAW.sample(range(10_000, 99_999), 40), DRAW.sample(range(1000, 9999), 40), strict=True
    )
}


def track_parcel(parcel_id: str) -> str:
    """Say where a parcel is.

    Args:
        parcel_id: The parcel's id, which is P and five digits.
    """
    locker = LOCKERS.get(str(parcel_id).strip())
    return f"It is in locker {locker}." if locker else "There is no such parcel."


def correct(completion, answer, **_):
    reply = (completion[-1].content or "").strip()
    return float(bool(re.fullmatch(rf"<answer>\s*{re.escape(answer)}\s*</answer>", reply)))


def load_environment():
    rows = [
        {"question": f"Which locker holds parcel {parcel}?", "answer": locker}
        for parcel, locker in LOCKERS.items()
    ]
    return vf.ToolEnv(
        tools=[track_parcel],
        max_turns=5,
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        parser=vf.XMLParser(["answer"]),
        rubric=vf.Rubric(funcs=[correct]),
    )
