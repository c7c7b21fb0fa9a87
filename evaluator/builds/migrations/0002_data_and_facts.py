import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("builds", "0001_initial"),
        ("files", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="build",
            name="data",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="files.blob",
            ),
        ),
        migrations.AddField(
            model_name="build",
            name="data_hosts",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="build",
            name="ids",
            field=models.JSONField(default=list, help_text="Those that its rlhub.toml names."),
        ),
        migrations.AddField(
            model_name="check",
            name="facts",
            field=models.JSONField(default=dict),
        ),
    ]
