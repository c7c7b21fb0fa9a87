from django.db import migrations
from django.db.migrations.state import StateApps


def set_types(apps: StateApps, schema_editor: object) -> None:
    environments = apps.get_model("environments", "Environment").objects
    for types in (["train"], ["eval"], ["train", "eval"]):
        environments.filter(tags__contains=types).update(types=types)


class Migration(migrations.Migration):
    dependencies = [("environments", "0002_standing_and_access")]
    operations = [migrations.RunPython(set_types, migrations.RunPython.noop)]
