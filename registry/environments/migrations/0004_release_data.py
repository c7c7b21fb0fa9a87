from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("environments", "0003_types_from_tags"),
    ]

    operations = [
        migrations.AddField(
            model_name="release",
            name="data",
            field=models.JSONField(
                help_text="Its build's frozen data, once it has passed.", null=True
            ),
        ),
    ]
