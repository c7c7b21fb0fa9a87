"""The `verifiers` entry point."""

import sys

import verifiers as vf
from datasets import Dataset

from library_catalogue.catalogue import SUBJECTS, books_on

SYSTEM_PROMPT = "Use the catalogue's tools, then give only the shelf inside <answer></answer>."
# This very Python, since a sandbox has no network from which to fetch a server.
SERVER = {
    "name": "catalogue",
    "command": sys.executable,
    "args": ["-m", "library_catalogue.server"],
}


def make_tasks(split: str) -> list[dict[str, str]]:
    """Every fourth subject is kept for evaluation."""
    tasks = []
    for place, subject in enumerate(SUBJECTS):
        if (place % 4 == 0) == (split == "eval"):
            oldest, *_, newest = sorted(books_on(subject), key=lambda book: book.year)
            for word, book in {"oldest": oldest, "newest": newest}.items():
                question = f"On which shelf is the {word} book on {subject}?"
                tasks.append({"question": question, "answer": book.shelf})
    return tasks


def correct(parser: vf.Parser, completion: vf.Messages, answer: str) -> float:
    return float((parser.parse_answer(completion) or "").strip().upper() == answer)


def load_environment(max_turns: int = 8) -> vf.Environment:
    """Build the environment, and start its server.

    Args:
        max_turns: How many replies the model has, tool calls included.
    """
    parser = vf.XMLParser(["answer"])
    return vf.MCPEnv(
        mcp_servers=[SERVER],
        max_turns=max_turns,
        dataset=Dataset.from_list(make_tasks("train")),
        eval_dataset=Dataset.from_list(make_tasks("eval")),
        system_prompt=SYSTEM_PROMPT,
        parser=parser,
        rubric=vf.Rubric(funcs=[correct], parser=parser),
    )
