import uuid

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("builds", "0001_initial"),
        ("endpoints", "0001_initial"),
        ("owners", "0001_initial"),
        ("tasksets", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Board",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("entry_point", models.CharField()),
                (
                    "arguments",
                    models.TextField(help_text="JSON, as text because jsonb reorders keys."),
                ),
                ("reward_range", models.JSONField(null=True)),
                ("error_score", models.FloatField()),
                (
                    "settings_digest",
                    models.CharField(help_text="Of the four fields above, for the constraint."),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "build",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="boards",
                        to="builds.build",
                    ),
                ),
                (
                    "taskset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="boards",
                        to="tasksets.taskset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("model", models.CharField(max_length=200)),
                ("sampling", models.JSONField()),
                ("concurrency", models.PositiveSmallIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("complete", "Complete"),
                            ("failed", "Failed"),
                        ],
                        default="queued",
                    ),
                ),
                ("failure", models.TextField(default="")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("n", models.PositiveIntegerField(null=True)),
                ("errors", models.PositiveIntegerField(null=True)),
                ("mean", models.FloatField(null=True)),
                ("low", models.FloatField(null=True)),
                ("high", models.FloatField(null=True)),
                (
                    "board",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="runs.board",
                    ),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="endpoints.endpoint",
                    ),
                ),
                (
                    "submitter",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="owners.owner",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Episode",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "task",
                    models.PositiveIntegerField(help_text="Its position in the taskset, from 1."),
                ),
                ("rollout", models.PositiveIntegerField(default=1)),
                (
                    "reward",
                    models.FloatField(help_text="The board's error score, if it has an error."),
                ),
                ("error", models.TextField(default="")),
                ("model_failed", models.BooleanField(default=False)),
                ("metrics", models.JSONField()),
                (
                    "transcript",
                    models.TextField(help_text="JSON, as text because jsonb refuses some of it."),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="episodes",
                        to="runs.run",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="board",
            constraint=models.UniqueConstraint(
                fields=("build", "taskset", "settings_digest"), name="board_is_unique"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("mean__isnull", False), ("state", "complete")),
                    models.Q(
                        models.Q(("state", "complete"), _negated=True), ("mean__isnull", True)
                    ),
                    _connector="OR",
                ),
                name="only_a_complete_run_has_a_score",
            ),
        ),
        migrations.AddConstraint(
            model_name="episode",
            constraint=models.UniqueConstraint(
                fields=("run", "task", "rollout"), name="episode_is_unique"
            ),
        ),
    ]
