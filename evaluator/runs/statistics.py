"""Means, 95% intervals and ranks."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

_UPPER_TAIL = 0.975
_Z = statistics.NormalDist().inv_cdf(_UPPER_TAIL)


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float | None
    high: float | None

    def rounded(self, decimals: int) -> "Estimate":
        low, high = (end and round(end, decimals) for end in (self.low, self.high))
        return Estimate(round(self.mean, decimals), low, high)


def estimate(rewards: Sequence[float], declared: Sequence[float] | None = None) -> Estimate:
    """One reward has no interval. `declared` is the reward's range, if the package states one."""
    mean = statistics.mean(rewards)
    if len(rewards) < 2:
        return Estimate(mean, None, None)
    floor, ceiling = declared or (0.0, 1.0)
    is_bounded = floor <= min(rewards) and max(rewards) <= ceiling
    floor, ceiling = min(floor, *rewards), max(ceiling, *rewards)
    distinct = set(rewards)
    # Equal rewards show no spread, so assume the most that their range allows.
    if len(distinct) == 1 or distinct == {floor, ceiling}:
        span = ceiling - floor
        low, high = (floor + span * end for end in _wilson((mean - floor) / span, len(rewards)))
    else:
        margin = (
            _student_quantile(len(rewards) - 1) * statistics.stdev(rewards) / len(rewards) ** 0.5
        )
        low, high = mean - margin, mean + margin
    if is_bounded:
        low, high = max(low, floor), min(high, ceiling)
    return Estimate(mean, min(low, mean), max(high, mean))


def _wilson(share: float, n: int) -> tuple[float, float]:
    """The score interval for a proportion (Wilson, JASA 22, 1927)."""
    centre = share + _Z**2 / (2 * n)
    margin = _Z * math.sqrt(max(share * (1 - share), 0) / n + _Z**2 / (4 * n**2))
    return (centre - margin) / (1 + _Z**2 / n), (centre + margin) / (1 + _Z**2 / n)


def _student_quantile(degrees_of_freedom: int) -> float:
    from scipy.special import stdtrit  # slow to import, and only workers need it

    return float(stdtrit(degrees_of_freedom, _UPPER_TAIL))


def rank(one: Estimate, among: Sequence[Estimate]) -> int:
    """1 + the number of estimates whose interval lies wholly above this one's."""
    if one.high is None:
        return 1
    return 1 + sum(other.low is not None and other.low > one.high for other in among)
