from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("environments", "0004_release_data"),
    ]

    operations = [
        migrations.AddField(
            model_name="release",
            name="audit",
            field=models.CharField(
                choices=[
                    ("audited", "Audited"),
                    ("inconclusive", "Inconclusive"),
                    ("pending", "Pending"),
                    ("none", "None"),
                    ("hacked", "Hacked"),
                ],
                default="none",
            ),
        ),
        migrations.AddField(
            model_name="release",
            name="findings",
            field=models.PositiveSmallIntegerField(default=0),
        ),
    ]
