from typing import Any

from django.db import migrations
from django.db.models import Count, F, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce


def describe_earlier_runs(apps: Any, _: Any) -> None:
    """When their prompts left was not recorded, so each counts as exposed from its start."""
    runs = apps.get_model("runs", "Run").objects
    episodes = apps.get_model("runs", "Episode").objects.filter(run=OuterRef("pk")).values("run")
    runs.update(played=Coalesce(Subquery(episodes.annotate(n=Count("pk")).values("n")), 0))
    runs.exclude(state="queued").update(started_at=F("created_at"), exposed_at=F("created_at"))
    runs.exclude(ended_at=None).update(ending=F("state"))
    by_owner = Q(board__taskset__held_out=True) | Q(board__taskset__owner=F("submitter"))
    runs.filter(by_owner).update(is_by_owner=True)


class Migration(migrations.Migration):
    dependencies = [("runs", "0003_shards_and_tries")]
    operations = [migrations.RunPython(describe_earlier_runs, migrations.RunPython.noop)]
