from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0004_audit"),
        ("owners", "0002_teams_scopes_and_quotas"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="log",
            field=models.TextField(
                db_default="", help_text="Of a check or an audit, never of a run."
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["kind", "subject"], name="job_subject"),
        ),
    ]
