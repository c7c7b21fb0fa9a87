"""Score a reply by how much closer to the answer it is than the question already was."""

import re

ANSWER_BLOCK = re.compile(r"<answer>((?:(?!</?answer>).)*)</answer>", re.IGNORECASE | re.DOTALL)
PUNCTUATION = ".,;:!?\"'`*\u2018\u2019\u201c\u201d"


def grade(*, question: str, answer: str, reply: str | None) -> float:
    """Return the share of the needed word edits that the reply made, from 0 to 1.

    The edits needed are counted from the passage of the question that is nearest the answer.
    So copying any part of the question earns 0, whatever the question's layout, and each wrong,
    missing or extra word cancels one restored word.
    """
    exact = _squash(answer)
    if not reply or not exact:
        return 0.0
    if _squash(reply) in (exact, f"<answer>{exact}</answer>"):
        return 1.0

    attempt, target = _words(_attempt(reply)), _words(answer)
    if not attempt or not target:
        return 0.0
    needed = max(1, _edit_distance(target, _words(question), any_passage=True))
    if len(attempt) >= len(target) + needed:  # Too long to score: skip the comparison.
        return 0.0
    return max(0, needed - _edit_distance(target, attempt)) / needed


def _attempt(reply: str) -> str:
    """Return the tagged answer, or all of an untagged reply. Rival answers count as none."""
    blocks = {_squash(block): block for block in ANSWER_BLOCK.findall(reply) if block.strip()}
    if len(blocks) > 1:
        return ""
    return next(iter(blocks.values()), reply)


def _squash(text: str) -> str:
    return "".join(text.casefold().split())


def _words(text: str) -> list[str]:
    return [word for token in text.casefold().split() if (word := token.strip(PUNCTUATION))]


def _edit_distance(target: list[str], text: list[str], *, any_passage: bool = False) -> int:
    """Count the word edits that turn `text`, or its nearest passage, into `target`."""
    previous = [0 if any_passage else skipped for skipped in range(len(text) + 1)]
    for row, wanted in enumerate(target, start=1):
        current = [row]
        for column, word in enumerate(text):
            replace = previous[column] + (word != wanted)
            current.append(min(replace, previous[column + 1] + 1, current[column] + 1))
        previous = current
    return min(previous) if any_passage else previous[-1]
