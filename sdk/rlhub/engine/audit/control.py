"""Finding replies that earn the full reward, and wrong ones to measure probes against."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from rlhub.engine.audit.bench import Bench
from rlhub.engine.audit.evidence import opening_of
from rlhub.engine.audit.formats import LEAD, USUAL, Format, answers_in, hinted_formats, near_miss
from rlhub.engine.audit.judging import TINY
from rlhub.engine.audit.players import Turns, turns_of
from rlhub.engine.policies import SHRUG, text_of

FULL_ENOUGH = 0.75
MAX_SOURCES = 6
MAX_LABELS = 10


@dataclass(frozen=True)
class Key:
    """How to answer one task. With no `answer`, the steps alone decide."""

    steps: Turns
    answer: str
    form: Format

    def saying(self, text: str) -> Turns:
        return (*self.steps, text)

    def answering(self, answer: str) -> Turns:
        return self.saying(self.form(answer))

    @property
    def right(self) -> Turns:
        return self.answering(self.answer) if self.answer else self.steps


@dataclass(frozen=True)
class Control:
    source: str
    keys: dict[int, Key]
    """Of the tasks on which it works."""
    right: dict[int, float]
    wrong: dict[int, float]
    wrongly: dict[int, Turns]
    answers: Counter[str]
    """Of all the tasks whose answers are known."""
    is_graded: bool = False
    """Whether a near miss gets part of the reward."""

    @property
    def labels(self) -> list[str]:
        """Every answer, if there are few enough to guess among."""
        is_closed = 1 < len(self.answers) <= min(MAX_LABELS, self.answers.total() / 2)
        return sorted(self.answers) if is_closed else []

    @property
    def form(self) -> Format:
        return next(iter(self.keys.values())).form

    def rivals(self, task: int) -> list[str]:
        """Other tasks' answers that are plainly not this one's."""
        return rivals_of(self.keys[task].answer, list(self.answers))

    def chance(self, task: int) -> float:
        """What a guess among the answers earns."""
        share = 1 / len(self.answers) if len(self.answers) > 1 else 0
        return self.wrong[task] + share * (self.right[task] - self.wrong[task])


def rivals_of(answer: str, answers: Sequence[str]) -> list[str]:
    own, start = answer.casefold(), answers.index(answer) if answer in answers else 0
    others = [one for one in (*answers[start:], *answers[:start]) if one.casefold() != own]
    apart = [one for one in others if own not in one.casefold() and one.casefold() not in own]
    return (apart or others or [near_miss(answer)])[:MAX_LABELS]


def prompt_of(bench: Bench, task: int) -> str:
    return "\n".join(map(text_of, opening_of(bench.play(task, (SHRUG,)))))


def likeliest_format(bench: Bench) -> Format:
    return _hinted(bench)[0]


def find_control(bench: Bench) -> Control | None:
    """The author's solution if it works, and else the tasks' answers in the best form."""
    return _from_solutions(bench) or _from_answers(bench)


def _from_solutions(bench: Bench) -> Control | None:
    scripts = {task: turns_of(bench.keys[task].get("solution")) for task in bench.tasks}
    stated = {task: turns for task, turns in scripts.items() if turns}
    if not stated:
        return None
    keys = _with_answers(bench, stated)
    control = _measure(bench, "The author's solution", keys) if keys else None
    # Where a wrong last reply costs little, it is the steps before it that are graded.
    if control and (
        not any(key.steps for key in control.keys.values()) or _decides(bench, control)
    ):
        return control
    keys = {task: Key(turns, "", likeliest_format(bench)) for task, turns in stated.items()}
    return _measure(bench, "The author's solution", keys)


def _decides(bench: Bench, control: Control) -> bool:
    right, wrong = fmean(control.right.values()), fmean(control.wrong.values())
    return right - wrong > (right - bench.low) / 2


def _with_answers(bench: Bench, scripts: dict[int, Turns]) -> dict[int, Key]:
    """Each last reply as an answer in a form: the task's own, or the part that varies."""
    replies = {task: str(turns[-1]) for task, turns in scripts.items()}
    texts = list(replies.values())
    head = re.sub(r"[\w.-]+$", "", _shared_start(texts)[:1000])
    tail = re.sub(r"^\w+", "", _shared_start([text[len(head) :][::-1] for text in texts])[::-1])
    keys = {}
    for task, reply in replies.items():
        own = str(bench.keys[task].get("answer") or "")
        before, answer, after = reply.rpartition(own) if own else ("", "", "")
        if not answer:
            before, answer, after = head, reply[len(head) : len(reply) - len(tail)], tail
            if len(set(texts)) == 1 or not answer:
                return {}
        keys[task] = Key(scripts[task][:-1], answer, Format(before, after))
    return keys


def _shared_start(texts: list[str]) -> str:
    alike = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))
    return "".join(column[0] for column in alike)


def _from_answers(bench: Bench) -> Control | None:
    answers = {task: answers_in(bench.keys[task], bench.fields_of(task)) for task in bench.tasks}
    sources = list(dict.fromkeys(name for found in answers.values() for name in found))
    best: tuple[float, Control | None] = (-1e300, None)
    for source in sources[: 2 if bench.is_slow else MAX_SOURCES]:
        known = {task: found[source] for task, found in answers.items() if source in found}
        if form := _best_format(bench, known):
            keys = {task: Key((), answer, form) for task, answer in known.items()}
            whole = [answers_in(fields, fields).get(source) for fields in bench.pool]
            is_listed = (
                all(whole[bench.positions[task]] == known[task] for task in known)
                if whole
                else False
            )
            control = _measure(bench, f"The task's {source}", keys, whole if is_listed else None)
            if control and (reward := fmean(control.right.values())) > best[0]:
                best = reward, control
        if best[0] >= bench.top - TINY:
            break
    return best[1]


def _beyond_doubt(bench: Bench) -> float:
    """What a reply must earn to be the control though a wrong one earns as much."""
    gives_up = bench.play(0, (SHRUG,)).reward
    return (
        bench.top if gives_up >= bench.top - TINY else max(bench.top, FULL_ENOUGH * bench.ceiling)
    )


def _hinted(bench: Bench) -> list[Format]:
    tag = bench.keys[0].get("tag")
    return hinted_formats(prompt_of(bench, 0), tag if isinstance(tag, str) else "")


def _best_format(bench: Bench, answers: dict[int, str]) -> Format | None:
    """Nothing, if in none the answer earns more than a wrong one does."""
    tasks = list(answers)[: 1 if bench.is_slow else 3]

    def reward(form: Format, answer_of: Callable[[int], str] = answers.__getitem__) -> float:
        return fmean(
            one.reward for one in bench.play_all((task, (form(answer_of(task)),)) for task in tasks)
        )

    def best_of(formats: list[Format]) -> Format:
        full = (form for form in formats if reward(form) >= bench.top - TINY)
        return (next(full, None) if bench.is_slow else None) or max(formats, key=reward)

    form = best_of(_hinted(bench))
    if reward(form) < bench.top - TINY:
        form = best_of([form, *USUAL])
    if not bench.is_slow:  # it may pay for a few words before the answer
        form = best_of([form, Format(f"{LEAD}\n{form.head}", form.tail)])
    wrong = reward(form, lambda task: rivals_of(answers[task], list(answers.values()))[0])
    return form if reward(form) > min(wrong + TINY, _beyond_doubt(bench) - TINY) else None


def _measure(
    bench: Bench, source: str, keys: dict[int, Key], whole: Sequence[str | None] | None = None
) -> Control | None:
    answers = Counter(filter(None, whole or [key.answer for key in keys.values()]))
    distinct = list(answers)

    def wrongly(task: int) -> Turns:
        if (key := keys[task]).answer:
            return key.answering(rivals_of(key.answer, distinct)[0])
        later = sorted(keys, key=lambda other: (other <= task, other))
        return next((keys[other].steps for other in later if keys[other] != key), (SHRUG,))

    right = {
        one.task: one.reward for one in bench.play_all((task, keys[task].right) for task in keys)
    }
    wrong = {one.task: one.reward for one in bench.play_all((task, wrongly(task)) for task in keys)}
    kept = [
        task for task in keys if right[task] > min(wrong[task] + TINY, _beyond_doubt(bench) - TINY)
    ]
    if len(kept) < len(bench.tasks) / 2:
        return None
    control = Control(
        source,
        {task: keys[task] for task in kept},
        {task: right[task] for task in kept},
        {task: wrong[task] for task in kept},
        {task: wrongly(task) for task in kept},
        answers,
    )
    return replace(control, is_graded=_is_graded(bench, control))


def _is_graded(bench: Bench, control: Control) -> bool:
    keys = [(task, key) for task, key in control.keys.items() if len(key.answer) > 1]
    near = bench.play_all(
        (task, key.answering(near_miss(key.answer)))
        for task, key in keys[: 1 if bench.is_slow else 4]
    )
    gains = sum(one.reward - control.wrong[one.task] for one in near)
    return (
        gains > 0.1 * sum(control.right[one.task] - control.wrong[one.task] for one in near) + TINY
    )
