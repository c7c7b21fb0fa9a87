"""Made-up text whose words are as unevenly common as real ones (Zipf's law)."""

import itertools
import random

_SYLLABLES = [first + second for first in "bdfgklmnprtvz" for second in "aiou"]
_ALL = ["".join(parts) + "x" for parts in itertools.product(_SYLLABLES, repeat=3)]
VOCABULARY = random.Random(0).sample(_ALL, 30_000)
"""Commonest first."""
# The commonest real words, such as `the`, are not indexed: so ranks start at 10.
_WEIGHTS = list(itertools.accumulate(1 / (rank + 10) for rank in range(len(VOCABULARY))))


def words(chance: random.Random, count: int) -> list[str]:
    return chance.choices(VOCABULARY, cum_weights=_WEIGHTS, k=count)
