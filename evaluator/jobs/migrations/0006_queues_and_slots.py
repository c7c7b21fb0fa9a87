from django.db import migrations, models

QUEUES = [("build", "Build"), ("check", "Check"), ("audit", "Audit"), ("run", "Run")]


class Migration(migrations.Migration):
    dependencies = [("jobs", "0005_log")]

    operations = [
        migrations.AddField(
            model_name="job",
            name="is_charged",
            field=models.BooleanField(db_default=True, help_text="To its owner's daily quota."),
        ),
        migrations.AddField(
            model_name="job",
            name="is_held",
            field=models.BooleanField(
                db_default=False, help_text="Until its owner has a free slot."
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="queue",
            field=models.CharField(
                choices=QUEUES, default="", help_text="A check goes between build and check."
            ),
            preserve_default=False,
        ),
        migrations.AlterField(
            model_name="worker", name="kind", field=models.CharField(choices=QUEUES)
        ),
    ]
