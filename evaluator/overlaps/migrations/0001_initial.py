import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("builds", "0003_pass_mark"),
        ("tasksets", "0003_acceptance_and_tries"),
    ]

    operations = [
        migrations.CreateModel(
            name="Overlap",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("exact", models.PositiveIntegerField(null=True)),
                ("near", models.PositiveIntegerField(null=True)),
                (
                    "compared",
                    models.PositiveIntegerField(help_text="How many other tasks.", null=True),
                ),
                (
                    "matches",
                    models.JSONField(default=list, help_text="For the taskset's owner alone."),
                ),
                ("failure", models.TextField(default="")),
                (
                    "build",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="overlaps",
                        to="builds.build",
                    ),
                ),
                (
                    "taskset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="overlaps",
                        to="tasksets.taskset",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("taskset", "build"), name="overlap_is_unique")
                ],
            },
        ),
    ]
