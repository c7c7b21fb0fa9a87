"""Secret seeds, for environments that generate their tasks."""

import random
from collections.abc import Iterator

from evaluator.builds.models import Check
from registry.environments.models import Release
from registry.errors import Refusal
from rlhub.packages.frameworks import SEEDED
from rlhub.tasksets.shaping import encode

OWN_SEEDS = range(1_000_000)
"""Trainers count up from 0, so these are taken to be a release's own tasks."""
# NumPy's older generator takes no more than 32 bits, and generators add small numbers to a seed.
_SECRET_SEEDS = range(1 << 28, (1 << 32) - (1 << 24))


def draw_seeds(release: Release, count: int, id: str) -> Iterator[bytes]:
    if release.framework not in SEEDED:
        raise Refusal(
            f"The tasks of {release} are not seeds, as those of Gymnasium, TextArena, OpenEnv and "
            "reasoning-gym are: push a file of tasks."
        )
    loaded = Check.objects.filter(release=release, build__is_current=True, name="load").first()
    if id and loaded and id not in loaded.facts.get("ids", [id]):
        raise Refusal(f"{release} has no id {id!r}: `rlhub info {release}` lists those it has.")
    seeds = random.SystemRandom().sample(_SECRET_SEEDS, count)
    return (encode({"seed": seed, **({"id": id} if id else {})}) for seed in seeds)
