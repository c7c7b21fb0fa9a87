from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("environments", "0005_audit_standing"),
    ]

    operations = [
        migrations.AddField(
            model_name="release",
            name="best_share",
            field=models.FloatField(
                help_text="The best verified mean on its owner's tasks, from 0 to 1 of the range.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="release",
            name="kind",
            field=models.CharField(
                db_default="", help_text="As its checks found it, if it loaded."
            ),
        ),
    ]
