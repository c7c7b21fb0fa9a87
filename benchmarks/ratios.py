"""What every benchmark gives: the hub's figure over a peer's, both from one run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ratio:
    work: str
    figure: float
    against: str
    its_figure: float
    unit: str
    at_least: float = 0
    at_most: float = float("inf")

    @property
    def value(self) -> float:
        return self.figure / self.its_figure

    @property
    def is_met(self) -> bool:
        return self.at_least <= self.value <= self.at_most

    def as_row(self) -> str:
        target = f"≥ {self.at_least:g}" if self.at_least else f"≤ {self.at_most:g}"
        target = target.replace("≤ inf", "none")
        cells = [
            f"{self.work}: {_rounded(self.figure)} {self.unit}",
            f"{self.against}: {_rounded(self.its_figure)}",
            f"{self.value:.2f}",
            target if self.is_met else f"{target}, missed",
        ]
        return f"| {' | '.join(cells)} |"


def _rounded(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"
