import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0001_initial"),
        ("owners", "0002_teams_scopes_and_quotas"),
    ]

    operations = [
        migrations.CreateModel(
            name="SavedEndpoint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64)),
                ("model", models.CharField(max_length=200)),
                ("is_for_everyone", models.BooleanField(default=False)),
                (
                    "is_registered",
                    models.BooleanField(default=False, help_text="The operator vouches for it."),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="endpoints.endpoint",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="saved_endpoints",
                        to="owners.owner",
                    ),
                ),
                ("spenders", models.ManyToManyField(related_name="+", to="owners.owner")),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("owner", "name"), name="endpoint_name_is_unique"
                    )
                ],
            },
        ),
    ]
