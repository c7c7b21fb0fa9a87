from typing import Any

from django.db import migrations
from django.db.models import F, Q
from django.db.models.functions import Greatest


def describe_earlier_releases(apps: Any, _: Any) -> None:
    """Their checks did not count turns, so a kind is set only where loading showed it."""
    releases = apps.get_model("environments", "Release").objects
    loads = apps.get_model("builds", "Check").objects.filter(
        name="load", status="pass", build__is_current=True
    )
    signs = {
        "single-turn": loads.filter(summary__startswith="Loaded SingleTurnEnv.")
        | loads.filter(build__adapter="reasoning-gym"),
        "tool-use": loads.filter(facts__has_key="tools"),
        "steps": loads.filter(build__adapter="gymnasium"),
    }
    for kind, checks in signs.items():
        releases.filter(pk__in=checks.values("release")).update(kind=kind)

    runs = apps.get_model("runs", "Run").objects.filter(
        state="complete", board__taskset__owner=F("board__taskset__environment__owner")
    )
    trusted = runs.filter(Q(is_by_owner=True) | Q(is_registered=True))
    scores = trusted.exclude(endpoint=None).values_list(
        "board__build__release", "board__reward_range", "mean"
    )
    for release, reward_range, mean in scores:
        low, high = reward_range or (0, 1)
        if low <= mean <= high:
            share = (round(mean, 3) - low) / (high - low)
            releases.filter(pk=release).update(best_share=Greatest("best_share", max(share, 0.0)))


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0006_task_scores"),
        ("builds", "0003_pass_mark"),
        ("environments", "0006_kind_and_best_share"),
    ]
    operations = [migrations.RunPython(describe_earlier_releases, migrations.RunPython.noop)]
