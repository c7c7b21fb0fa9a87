from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0007_earlier_traits"),
    ]

    operations = [
        migrations.AddField(
            model_name="selfreport",
            name="is_private",
            field=models.BooleanField(db_default=False, help_text="Only its submitter sees it."),
        ),
    ]
