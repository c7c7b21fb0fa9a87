from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import Sum


def count_stored_bytes(apps: StateApps, schema_editor: object) -> None:
    """Here, since tasksets are the last of the things that an owner stores."""
    for owner in apps.get_model("owners", "Owner").objects.all():
        releases = apps.get_model("environments", "Release").objects.filter(
            environment__owner=owner
        )
        tasksets = apps.get_model("tasksets", "Taskset").objects.filter(owner=owner)
        sums = {
            **releases.aggregate(wheels=Sum("wheel__size"), sources=Sum("source__size")),
            **tasksets.aggregate(tasks=Sum("file__size")),
        }
        owner.stored_bytes = sum(filter(None, sums.values()))
        owner.save(update_fields=["stored_bytes"])


class Migration(migrations.Migration):
    dependencies = [
        ("environments", "0003_types_from_tags"),
        ("owners", "0002_teams_scopes_and_quotas"),
        ("tasksets", "0001_initial"),
    ]
    operations = [migrations.RunPython(count_stored_bytes, migrations.RunPython.noop)]
