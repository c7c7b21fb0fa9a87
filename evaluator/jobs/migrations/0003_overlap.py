from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0002_job_owner"),
    ]

    operations = [
        migrations.AlterField(
            model_name="job",
            name="kind",
            field=models.CharField(
                choices=[("check", "Check"), ("overlap", "Overlap"), ("run", "Run")]
            ),
        ),
        migrations.AlterField(
            model_name="job",
            name="subject",
            field=models.CharField(
                help_text="The primary key of what it is about, and a shard after a slash."
            ),
        ),
    ]
