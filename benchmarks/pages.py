"""The search and an environment's page, on ten times the data."""

import random
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlencode

import httpx

from benchmarks.hubs import FULL, TENTH, filled_hub, some_environments
from benchmarks.load import milliseconds, p95
from benchmarks.ratios import Ratio
from benchmarks.words import VOCABULARY, words

REQUESTS = 300


def measure(scratch: Path) -> list[Ratio]:
    with (
        filled_hub(scratch, FULL) as full,
        filled_hub(scratch, TENTH) as tenth,
        httpx.Client(base_url=full.url, timeout=60) as large,
        httpx.Client(base_url=tenth.url, timeout=60) as small,
    ):
        pages = [f"/{one['ref']}" for one in some_environments(tenth, REQUESTS)]
        kinds = {"Search page": searches(), "Environment page": pages}
        return [_ratio(f"{kind} p95", large, small, paths) for kind, paths in kinds.items()]


def searches() -> list[str]:
    """In equal parts: one word, two words, a typo, a word with a filter, and no words at all."""
    chance, queries = random.Random(0), []
    for _ in range(REQUESTS // 5):
        one, two, three, mistyped, four = words(chance, 5)
        queries += [
            {"q": one},
            {"q": f"{two} {three}"},
            {"q": f"{mistyped[:2]}e{mistyped[2:]}"},
            {"q": four, "verdict": "pass", "sort": chance.choice(["stars", "downloads"])},
            chance.choice([{}, {"sort": "downloads"}, {"tag": chance.choice(VOCABULARY[:12])}]),
        ]
    return [f"/?{urlencode(query)}" for query in queries]


def _ratio(work: str, large: httpx.Client, small: httpx.Client, paths: Sequence[str]) -> Ratio:
    for client in (large, small):
        for path in paths[:20]:
            milliseconds(client, path)
    pairs = [(milliseconds(large, path), milliseconds(small, path)) for path in paths]
    at_full, at_a_tenth = map(p95, zip(*pairs, strict=True))
    return Ratio(work, at_full, "A tenth of the data", at_a_tenth, "ms", at_most=2)
