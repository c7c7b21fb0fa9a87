from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0008_private_self_reports"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="taken_over",
            field=models.JSONField(
                db_default={}, default=dict, help_text="The other shards that each one's job plays."
            ),
        ),
    ]
