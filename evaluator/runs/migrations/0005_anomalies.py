from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0004_earlier_runs"),
    ]

    operations = [
        migrations.AddField(
            model_name="episode",
            name="flag",
            field=models.CharField(default="", help_text="Why its high reward is worth a look."),
        ),
        migrations.AddField(
            model_name="episode",
            name="length",
            field=models.PositiveIntegerField(help_text="Of all that the model wrote.", null=True),
        ),
        migrations.AddField(
            model_name="episode",
            name="repeats",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="flagged",
            field=models.PositiveIntegerField(help_text="Of those.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="high_rewards",
            field=models.PositiveIntegerField(null=True),
        ),
    ]
