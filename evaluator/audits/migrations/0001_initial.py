import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("builds", "0003_pass_mark"),
        ("endpoints", "0002_saved"),
    ]

    operations = [
        migrations.CreateModel(
            name="Audit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("report", models.TextField(default="[]", help_text="Its checks, as JSON.")),
                ("not_tested", models.JSONField(default=list)),
                (
                    "judge",
                    models.CharField(
                        default="", help_text="The real one that the report is by, if any."
                    ),
                ),
                ("is_registered", models.BooleanField(default=False, help_text="Of that judge.")),
                (
                    "failure",
                    models.TextField(default="", help_text="Why the last try gave no report."),
                ),
                ("explanations", models.JSONField(default=dict, help_text="By the id of a check.")),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "build",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="audit",
                        to="builds.build",
                    ),
                ),
                (
                    "next_judge",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="endpoints.endpoint",
                    ),
                ),
            ],
        ),
    ]
