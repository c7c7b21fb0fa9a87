"""The `verifiers` entry point."""

import verifiers as vf
from datasets import Dataset

from thesaurus_replacement.grading import grade
from thesaurus_replacement.tasks import Split, make_tasks

SYSTEM_PROMPT = """\
Some words of a sentence were swapped for synonyms. Use the thesaurus to restore the original \
sentence. Some entries do not apply. Reply with only the restored sentence, or put it inside \
<answer></answer>."""


def restoration(
    prompt: vf.Messages, completion: vf.Messages, answer: str, parser: vf.Parser
) -> float:
    """Grade the reply against the question as the model saw it."""
    asked = parser.get_user_messages(prompt)
    question = str(asked[-1]["content"]) if asked else ""
    return grade(question=question, answer=answer, reply=parser.parse_answer(completion))


def load_environment(seed: int = 0, swaps: int = 3, distractors: int = 2) -> vf.Environment:
    """Build the environment.

    Args:
        seed: Decides which words are swapped, and for which synonyms.
        swaps: The most words to swap in a sentence.
        distractors: How many of a question's thesaurus entries do not apply.
    """
    if swaps < 1:
        raise ValueError(f"swaps must be 1 or more, not {swaps}.")
    if distractors < 0:
        raise ValueError(f"distractors must be 0 or more, not {distractors}.")

    def dataset(split: Split) -> Dataset:
        return Dataset.from_list(make_tasks(split, seed=seed, swaps=swaps, distractors=distractors))

    return vf.SingleTurnEnv(
        dataset=dataset("train"),
        eval_dataset=dataset("eval"),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[restoration]),
    )
