"""Add up a ledger through file tools, in a workspace that holds the inputs and no solution."""

import json
import random

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = 'Use the file tools. Then reply with only JSON, as {"answer": <number>}.'
DRAW = random.Random(11)
LEDGERS = {f"ledger_{n:02}.txt": DRAW.sample(range(200, 999), 6) for n in range(30)}
FILES = {name: "\n".join(map(str, amounts)) for name, amounts in LEDGERS.items()}
FILES["README.md"] = "Each ledger has one amount on each line."


def list_files() -> str:
    """List the files of the workspace."""
    return "\n".join(sorted(FILES))


def read_file(path: str) -> str:
    """Read a file.

    Args:
        path: The file's path in the workspace.
    """
    return FILES.get(path.removeprefix("./"), "There is no such file.")


def correct(completion, answer, **_):
    try:
        return float(json.loads(completion[-1].content or "") == {"answer": int(answer)})
    except (ValueError, RecursionError):
        return 0.0


def load_environment():
    rows = [
        {"question": f"What is the total of {name}?", "answer": str(sum(amounts))}
        for name, amounts in LEDGERS.items()
    ]
    return vf.ToolEnv(
        tools=[list_files, read_file],
        max_turns=8,
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[correct]),
    )
