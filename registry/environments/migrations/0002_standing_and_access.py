import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("environments", "0001_initial"),
        ("files", "0001_initial"),
        ("owners", "0002_teams_scopes_and_quotas"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="release",
            name="lost_source",
            field=models.TextField(
                default="",
                help_text="Why the hub yanked it, if it would install the wrong package.",
            ),
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Star",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WaitingSource",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField()),
                ("canonical_version", models.CharField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.AddField(
            model_name="environment",
            name="deprecation_reason",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="environment",
            name="edited_tags",
            field=models.JSONField(help_text="If set, they replace the release's.", null=True),
        ),
        migrations.AddField(
            model_name="environment",
            name="edited_types",
            field=models.JSONField(help_text="If not set, the tags decide.", null=True),
        ),
        migrations.AddField(
            model_name="environment",
            name="is_deprecated",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="environment",
            name="quarantine_reason",
            field=models.TextField(default="", help_text="Set only in quarantine."),
        ),
        migrations.AddField(
            model_name="environment",
            name="successor",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="environments.environment",
            ),
        ),
        migrations.AddField(
            model_name="environment",
            name="types",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="release",
            name="deleted_digest",
            field=models.CharField(default=""),
        ),
        migrations.AddField(
            model_name="release",
            name="deletion_reason",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="release",
            name="downloads",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="release",
            name="environments",
            field=models.JSONField(
                default=dict,
                help_text="The release that each dependency on this hub names, by its line.",
            ),
        ),
        migrations.AddField(
            model_name="release",
            name="metadata",
            field=models.BinaryField(help_text="The wheel's METADATA, for installers.", null=True),
        ),
        migrations.AddField(
            model_name="release",
            name="metadata_digest",
            field=models.CharField(default=""),
        ),
        migrations.AddField(
            model_name="release",
            name="yank_reason",
            field=models.TextField(default="", help_text="Set only while it is yanked."),
        ),
        migrations.AlterField(
            model_name="release",
            name="wheel",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="files.blob",
            ),
        ),
        migrations.AddConstraint(
            model_name="release",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("deleted_digest", ""), ("wheel__isnull", False)),
                    models.Q(
                        ("source", None),
                        ("wheel", None),
                        models.Q(("deleted_digest", ""), _negated=True),
                    ),
                    _connector="OR",
                ),
                name="release_has_a_wheel_or_is_a_tombstone",
            ),
        ),
        migrations.AddField(
            model_name="grant",
            name="environment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="grants",
                to="environments.environment",
            ),
        ),
        migrations.AddField(
            model_name="grant",
            name="grantee",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="owners.owner"
            ),
        ),
        migrations.AddField(
            model_name="star",
            name="environment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="environments.environment",
            ),
        ),
        migrations.AddField(
            model_name="star",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="waitingsource",
            name="archive",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="files.blob"
            ),
        ),
        migrations.AddField(
            model_name="waitingsource",
            name="owner",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="owners.owner"
            ),
        ),
        migrations.AddConstraint(
            model_name="grant",
            constraint=models.UniqueConstraint(
                fields=("environment", "grantee"), name="grant_is_unique"
            ),
        ),
        migrations.AddConstraint(
            model_name="star",
            constraint=models.UniqueConstraint(
                fields=("environment", "user"), name="star_is_unique"
            ),
        ),
    ]
