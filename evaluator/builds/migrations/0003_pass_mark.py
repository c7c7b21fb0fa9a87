from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("builds", "0002_data_and_facts"),
    ]

    operations = [
        migrations.AddField(
            model_name="build",
            name="pass_mark",
            field=models.FloatField(null=True),
        ),
    ]
