"""What a dry run shows of its steps, as text and as JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from rlhub.client import Json
from rlhub.text import counted
from rlhub.training.advantages import advantages_of, signal_of, summarise
from rlhub.training.batches import Step

NO_WEIGHTS = "No weights change: this only plays and scores what a trainer would."
_COLUMNS = ("step", "reward", "|advantage|", "no signal", "errors")
HEADINGS = "  ".join(_COLUMNS)


def step_row(number: int, step: Step) -> str:
    summary = summarise([group.rewards for group in step])
    flat = summary.groups_without_signal
    cells = (
        str(number),
        _figure(summary.mean_reward),
        _figure(summary.mean_absolute_advantage),
        f"{flat}/{flat + summary.groups_with_signal}",
        str(summary.errors),
    )
    return "  ".join(cell.rjust(len(name)) for name, cell in zip(_COLUMNS, cells, strict=True))


def result_of(steps: Sequence[Step]) -> Json:
    groups = [group for step in steps for group in step]
    errors = Counter(error for group in groups for error in group.errors)
    return {
        "weights_changed": False,
        "note": NO_WEIGHTS,
        **asdict(summarise([group.rewards for group in groups])),
        "commonest_errors": [
            {"error": text, "count": count} for text, count in errors.most_common(5)
        ],
        "steps": [_described(number, step) for number, step in enumerate(steps, 1)],
    }


def conclusion(result: Json, *, is_mock: bool) -> str:
    flat, varied = result["groups_without_signal"], result["groups_with_signal"]
    lines = [
        f"{counted(len(result['steps']), 'step')}, {counted(result['episodes'], 'episode')}, "
        f"{counted(result['errors'], 'error')}. Mean reward {_figure(result['mean_reward'])}"
        f"{', without the errors' * bool(result['errors'])}."
    ]
    for one in result["commonest_errors"]:
        lines.append(f"  {counted(one['count'], 'episode')}: {one['error']}")
    if lost := result["groups_lost_to_errors"]:
        lines.append(f"Errors left {counted(lost, 'group')} with too few rewards to compare.")
    if flat + varied:
        share = f"{flat:,} of {counted(flat + varied, 'group')} ({result['no_signal_share']:.0%})"
        lines.append(f"No learning signal in {share}.")
    if flat and not varied:
        lines.append(
            "This mock may be unable to earn its reward: try a model, with --model and --base-url."
            if is_mock
            else "A trainer would learn nothing: try other tasks, or a higher --temperature."
        )
    return "\n".join([*lines, "No weights changed."])


def _described(number: int, step: Step) -> Json:
    groups = [
        {**asdict(one), "advantages": advantages_of(one.rewards), "signal": signal_of(one.rewards)}
        for one in step
    ]
    return {"step": number, **asdict(summarise([one.rewards for one in step])), "groups": groups}


def _figure(value: float | None) -> str:
    return "none" if value is None else f"{value:.3f}"
