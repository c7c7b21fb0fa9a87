from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasksets", "0002_count_stored_bytes"),
    ]

    operations = [
        migrations.AddField(
            model_name="taskset",
            name="compared_with",
            field=models.ManyToManyField(related_name="+", to="tasksets.taskset"),
        ),
        migrations.AddField(
            model_name="taskset",
            name="is_accepted",
            field=models.BooleanField(default=True, help_text="By the environment's owner."),
        ),
        migrations.AddField(
            model_name="taskset",
            name="pass_mark",
            field=models.FloatField(help_text="If set, it overrules the release's.", null=True),
        ),
        migrations.AddField(
            model_name="taskset",
            name="tries_each",
            field=models.PositiveIntegerField(default=3),
        ),
        migrations.AddField(
            model_name="taskset",
            name="tries_in_all",
            field=models.PositiveIntegerField(default=100),
        ),
    ]
