import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("owners", "0002_teams_scopes_and_quotas"),
        ("tasksets", "0003_acceptance_and_tries"),
    ]

    operations = [
        migrations.CreateModel(
            name="Approval",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("build", "Build"),
                            ("endpoint", "Endpoint"),
                            ("submitter", "Submitter"),
                        ]
                    ),
                ),
                (
                    "subject",
                    models.CharField(
                        help_text="A version, an endpoint's address or name, or a user."
                    ),
                ),
                (
                    "pin",
                    models.CharField(
                        default="",
                        help_text="What the subject was then: its build, or its model and address.",
                    ),
                ),
                ("changed_at", models.DateTimeField(auto_now=True)),
                (
                    "asked_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="owners.owner",
                    ),
                ),
                (
                    "granted_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="owners.owner",
                    ),
                ),
                (
                    "taskset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="approvals",
                        to="tasksets.taskset",
                    ),
                ),
            ],
            options={
                "ordering": ["kind", "subject"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("taskset", "kind", "subject", "pin"), name="approval_is_unique"
                    )
                ],
            },
        ),
    ]
