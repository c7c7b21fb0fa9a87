"""`python -m benchmarks.filling N` puts N synthetic environments into an empty hub.

They are rows only: their wheels are not stored. A smaller hub has the first ones of a larger.
"""

import itertools
import os
import random
import sys

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "hub.settings"
django.setup()

from django.db import connection, transaction

from benchmarks.words import VOCABULARY, words
from registry.environments.models import Environment, Release, Star
from registry.files.models import Blob
from registry.owners.models import User
from rlhub.digests import digest_of_bytes
from rlhub.kinds import KINDS

RELEASES_EACH = 10
ENVIRONMENTS_OF_AN_OWNER = 20
README_WORDS = 300
_TAGS = VOCABULARY[:400]
_TAG_WEIGHTS = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(_TAGS))))


@transaction.atomic
def add_owner(number: int) -> None:
    chance = random.Random(number)
    user = User.objects.create(username=f"owner{number}")
    environments = Environment.objects.bulk_create(
        _environment(chance, user, place) for place in range(ENVIRONMENTS_OF_AN_OWNER)
    )
    releases = [
        _release(chance, user, environment, f"1.{minor}.0")
        for environment in environments
        for minor in range(RELEASES_EACH)
    ]
    Blob.objects.bulk_create(Blob(digest=one.digest, size=20_000) for one in releases)
    for release in Release.objects.bulk_create(releases):
        release.environment.latest = release
        release.environment.downloads += release.downloads
    Environment.objects.bulk_update(environments, ["latest", "downloads"])
    Star.objects.bulk_create(Star(environment=one, user=user) for one in environments[::2])


def _environment(chance: random.Random, user: User, place: int) -> Environment:
    return Environment(
        owner=user.owner,
        name="-".join([*words(chance, 2), str(place)]),
        visibility="private" if place % 10 == 9 else "public",
        tags=sorted(set(chance.choices(_TAGS, cum_weights=_TAG_WEIGHTS, k=4))),
        stars=1 - place % 2,
        downloads=0,
        types=chance.choice([["train"], ["eval"], ["train", "eval"]]),
        summary=" ".join(words(chance, 10)),
        readme="\n\n".join(" ".join(words(chance, 30)) for _ in range(README_WORDS // 30)),
    )


def _release(chance: random.Random, user: User, environment: Environment, version: str) -> Release:
    digest = digest_of_bytes(f"{environment}@{version}".encode())
    return Release(
        environment=environment,
        version=version,
        canonical_version=version.removesuffix(".0").removesuffix(".0"),
        wheel_id=digest,
        wheel_filename=f"{environment.name.replace('-', '_')}-{version}-py3-none-any.whl",
        wheel_fingerprint=digest,
        metadata_digest=digest,
        published_by=user,
        summary=environment.summary,
        readme=environment.readme,
        tags=environment.tags,
        license=chance.choice(["MIT", "Apache-2.0", "BSD-3-Clause", ""]),
        requires_python=">=3.11",
        dependencies=["verifiers>=0.1.8", "datasets"],
        framework=chance.choice(["verifiers", "verifiers-v1", "gymnasium"]),
        bounds=[],
        downloads=int(chance.paretovariate(1)),
        verdict=chance.choice(["pass", "pass", "needs", "fail"]),
        audit=chance.choice(["audited", "inconclusive", "hacked", "none"]),
        kind=chance.choice(KINDS),
        best_share=chance.choice([None, chance.random()]),
    )


if __name__ == "__main__":
    if Environment.objects.exists():
        sys.exit("This hub has environments: synthetic ones go only into an empty hub.")
    for number in range(int(sys.argv[1]) // ENVIRONMENTS_OF_AN_OWNER):
        add_owner(number)
        if number == 5:  # or the checks of foreign keys keep a plan made for empty tables
            connection.cursor().execute("ANALYZE")
    connection.cursor().execute("VACUUM ANALYZE")
