import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0002_saved"),
        ("owners", "0002_teams_scopes_and_quotas"),
        ("runs", "0002_roles_and_self_reports"),
    ]

    operations = [
        migrations.AddField(
            model_name="board",
            name="pass_mark",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="ending",
            field=models.CharField(
                choices=[
                    ("complete", "Complete"),
                    ("incomplete", "Incomplete"),
                    ("cancelled", "Cancelled"),
                    ("failed", "Failed"),
                ],
                default="",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="endpoint_name",
            field=models.CharField(default="", help_text="Of a saved endpoint."),
        ),
        migrations.AddField(
            model_name="run",
            name="exposed_at",
            field=models.DateTimeField(help_text="When its first prompt left the hub.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="is_by_owner",
            field=models.BooleanField(default=False, help_text="Of the taskset."),
        ),
        migrations.AddField(
            model_name="run",
            name="is_refunded",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="is_registered",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="is_shared",
            field=models.BooleanField(default=False, help_text="Others may read its episodes."),
        ),
        migrations.AddField(
            model_name="run",
            name="places",
            field=models.JSONField(default=dict, help_text="Each shard's part of the concurrency."),
        ),
        migrations.AddField(
            model_name="run",
            name="plain_failure",
            field=models.TextField(default="", help_text="The hub's own words alone."),
        ),
        migrations.AddField(
            model_name="run",
            name="played",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="rollouts",
            field=models.PositiveSmallIntegerField(default=1),
        ),
        migrations.AddField(
            model_name="run",
            name="shards",
            field=models.PositiveSmallIntegerField(default=1),
        ),
        migrations.AddField(
            model_name="run",
            name="started_at",
            field=models.DateTimeField(
                help_text="When the build was first given a task.", null=True
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="token_budget",
            field=models.PositiveBigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="tokens",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="selfreport",
            name="rollouts",
            field=models.PositiveSmallIntegerField(default=1),
        ),
        migrations.AlterField(
            model_name="run",
            name="endpoint",
            field=models.ForeignKey(
                help_text="None for a baseline.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="runs",
                to="endpoints.endpoint",
            ),
        ),
        migrations.AlterField(
            model_name="run",
            name="failure",
            field=models.TextField(
                default="", help_text="It may quote the sandbox, and so a task."
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    ("endpoint", None), models.Q(("state", "failed"), _negated=True)
                ),
                fields=("board",),
                name="board_has_one_baseline",
            ),
        ),
    ]
