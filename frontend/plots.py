"""Positions for the small SVG plots, as percentages of their width."""

from evaluator.boards.difficulty import Bin
from evaluator.boards.leaderboard import Row

MARGIN = 4


def with_interval_bars(rows: list[Row]) -> list[tuple[Row, dict[str, str]]]:
    """Each row with the places of its low, mean and high, on one axis that includes 0 and 1."""
    points = [{"low": row.low, "mean": row.mean, "high": row.high} for row in rows]
    values = [0.0, 1.0, *(value for one in points for value in one.values() if value is not None)]
    least, span = min(values), max(values) - min(values)

    def place(value: float) -> str:
        return f"{MARGIN + (100 - 2 * MARGIN) * (value - least) / span:.1f}%"

    return [
        (row, {name: place(value) for name, value in one.items() if value is not None})
        for row, one in zip(rows, points, strict=True)
    ]


def histogram_bars(bins: list[Bin]) -> list[tuple[Bin, str]]:
    """Each bin with its bar's width."""
    tallest = max(one.tasks for one in bins) or 1
    return [(one, f"{100 * one.tasks / tallest:.1f}%") for one in bins]
