from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("builds", "0003_pass_mark"),
    ]

    operations = [
        migrations.AddField(
            model_name="build",
            name="writes_beside_itself",
            field=models.BooleanField(db_default=False),
        ),
    ]
