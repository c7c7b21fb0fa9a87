import django.contrib.postgres.functions
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("owners", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="owner",
            name="daily_job_quota",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Checks and runs in 24 hours. Empty for the hub's default.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="owner",
            name="made_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="teams_made",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="owner",
            name="storage_quota_mb",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Empty for the hub's default.",
                null=True,
                verbose_name="storage quota (MiB)",
            ),
        ),
        migrations.AddField(
            model_name="owner",
            name="stored_bytes",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="token",
            name="environment",
            field=models.CharField(default="", help_text="The only one that it is for, if any."),
        ),
        migrations.AddField(
            model_name="token",
            name="expires_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="last_used_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="public_id",
            field=models.UUIDField(
                db_default=django.contrib.postgres.functions.RandomUUID(), unique=True
            ),
        ),
        migrations.AddField(
            model_name="token",
            name="revoked_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="scopes",
            field=models.JSONField(default=["read", "publish", "evaluate", "manage"]),
            preserve_default=False,
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("note", models.CharField(help_text="Whom it is for.", max_length=200)),
                ("digest", models.CharField(unique=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "used_by",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("reader", "Reader"),
                            ("publisher", "Publisher"),
                            ("admin", "Admin"),
                        ]
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        limit_choices_to={"user": None},
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to="owners.owner",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("team", "user"), name="member_has_one_role"),
                    models.CheckConstraint(
                        condition=models.Q(("role__in", ["reader", "publisher", "admin"])),
                        name="role_is_known",
                    ),
                ],
            },
        ),
    ]
