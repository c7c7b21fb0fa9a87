import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0001_initial"),
        ("environments", "0004_release_data"),
        ("owners", "0002_teams_scopes_and_quotas"),
        ("runs", "0001_initial"),
        ("tasksets", "0002_count_stored_bytes"),
    ]

    operations = [
        migrations.AddField(
            model_name="board",
            name="roles",
            field=models.JSONField(default=dict, help_text="Each one's model and address."),
        ),
        migrations.AddField(
            model_name="episode",
            name="role_calls",
            field=models.TextField(default="[]", help_text="The same, for the other roles."),
        ),
        migrations.AlterField(
            model_name="board",
            name="settings_digest",
            field=models.CharField(help_text="Of the settings above, for the constraint."),
        ),
        migrations.CreateModel(
            name="Seat",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("role", models.CharField()),
                ("model", models.CharField(max_length=200)),
                (
                    "endpoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="endpoints.endpoint",
                    ),
                ),
                ("spenders", models.ManyToManyField(related_name="+", to="owners.owner")),
                (
                    "taskset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="seats",
                        to="tasksets.taskset",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("taskset", "role"), name="role_has_one_seat")
                ],
            },
        ),
        migrations.CreateModel(
            name="SelfReport",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("model", models.CharField(max_length=200)),
                ("sampling", models.JSONField()),
                (
                    "conditions",
                    models.CharField(
                        help_text="Its arguments and roles, in its submitter's words."
                    ),
                ),
                ("ended_at", models.DateTimeField(auto_now=True)),
                ("n", models.PositiveIntegerField()),
                ("errors", models.PositiveIntegerField()),
                ("mean", models.FloatField()),
                ("low", models.FloatField(null=True)),
                ("high", models.FloatField(null=True)),
                (
                    "release",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="self_reports",
                        to="environments.release",
                    ),
                ),
                (
                    "submitter",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="owners.owner",
                    ),
                ),
                (
                    "taskset",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tasksets.taskset",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("release", "taskset", "submitter", "model", "conditions"),
                        name="self_report_is_unique",
                        nulls_distinct=False,
                    )
                ],
            },
        ),
    ]
