"""The `verifiers` entry point."""

import random

import verifiers as vf
from datasets import Dataset

from long_arithmetic.calculator import calculate

SYSTEM_PROMPT = "Use the calculator, then give only the number inside <answer></answer>."
SIZES = {"train": 1000, "eval": 100}


def make_tasks(split: str, digits: int) -> list[dict[str, str]]:
    draw = random.Random(f"{split} {digits}")
    tasks = []
    for _ in range(SIZES[split]):
        crates, parts, scrapped = (draw.randrange(10 ** (digits - 1), 10**digits) for _ in range(3))
        question = (
            f"A plant fills {crates} crates with {parts} parts each, then scraps {scrapped} parts. "
            "How many are left?"
        )
        tasks.append({"question": question, "answer": str(crates * parts - scrapped)})
    return tasks


def correct(parser: vf.Parser, completion: vf.Messages, answer: str) -> float:
    return float((parser.parse_answer(completion) or "").replace(",", "").strip() == answer)


def load_environment(digits: int = 6, max_turns: int = 5) -> vf.Environment:
    """Build the environment.

    Args:
        digits: How long each number is, from 3 to 30.
        max_turns: How many replies the model has, tool calls included.
    """
    if not 3 <= digits <= 30:
        raise ValueError(f"digits must be from 3 to 30, not {digits}.")
    parser = vf.XMLParser(["answer"])
    return vf.ToolEnv(
        tools=[calculate],
        max_turns=max_turns,
        dataset=Dataset.from_list(make_tasks("train", digits)),
        eval_dataset=Dataset.from_list(make_tasks("eval", digits)),
        system_prompt=SYSTEM_PROMPT,
        parser=parser,
        rubric=vf.Rubric(funcs=[correct], parser=parser),
    )
