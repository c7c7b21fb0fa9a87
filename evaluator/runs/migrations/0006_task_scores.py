import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0005_anomalies"),
    ]

    operations = [
        migrations.CreateModel(
            name="TaskScores",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="task_scores",
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                (
                    "packed",
                    models.BinaryField(
                        help_text="Each task's mean, then each one's passes, as <f8."
                    ),
                ),
                ("lowest", models.FloatField()),
                ("highest", models.FloatField()),
                (
                    "varies",
                    models.BooleanField(help_text="Among any one task's rollouts, errors apart."),
                ),
                (
                    "is_graded",
                    models.BooleanField(help_text="Whether more than two rewards occur."),
                ),
            ],
        ),
    ]
