from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0003_overlap"),
    ]

    operations = [
        migrations.AlterField(
            model_name="job",
            name="kind",
            field=models.CharField(
                choices=[
                    ("check", "Check"),
                    ("audit", "Audit"),
                    ("overlap", "Overlap"),
                    ("run", "Run"),
                ]
            ),
        ),
        migrations.AlterField(
            model_name="worker",
            name="kind",
            field=models.CharField(
                choices=[("check", "Check"), ("audit", "Audit"), ("run", "Run")]
            ),
        ),
    ]
