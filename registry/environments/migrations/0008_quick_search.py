import django.contrib.postgres.indexes
import django.contrib.postgres.search
from django.conf import settings
from django.db import migrations, models

TOTALS = """
UPDATE environments_environment listed SET
    stars = (SELECT count(*) FROM environments_star WHERE environment_id = listed.id),
    downloads = (
        SELECT coalesce(sum(downloads), 0) FROM environments_release WHERE environment_id = listed.id
    );
SET CONSTRAINTS ALL IMMEDIATE
"""


class Migration(migrations.Migration):
    dependencies = [
        ("environments", "0007_answer_stamp"),
        ("files", "0001_initial"),
        ("owners", "0002_teams_scopes_and_quotas"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="environment",
            name="environment_search",
        ),
        migrations.AddField(
            model_name="environment",
            name="downloads",
            field=models.PositiveBigIntegerField(db_default=0, help_text="Of all its releases."),
        ),
        migrations.AddField(
            model_name="environment",
            name="heading_vector",
            field=models.GeneratedField(
                db_persist=True,
                expression=django.contrib.postgres.search.CombinedSearchVector(
                    django.contrib.postgres.search.SearchVector(
                        "name", config="english", weight="A"
                    ),
                    "||",
                    django.contrib.postgres.search.SearchVector(
                        "tags", "summary", config="english", weight="B"
                    ),
                    django.contrib.postgres.search.SearchConfig("english"),
                ),
                help_text="Small enough to stay in its row, so thousands are quick to rank.",
                output_field=django.contrib.postgres.search.SearchVectorField(),
            ),
        ),
        migrations.AddField(
            model_name="environment",
            name="stars",
            field=models.PositiveIntegerField(db_default=0),
        ),
        migrations.AddIndex(
            model_name="environment",
            index=django.contrib.postgres.indexes.GinIndex(
                fastupdate=False, fields=["search_vector"], name="environment_search"
            ),
        ),
        migrations.AddIndex(
            model_name="release",
            index=models.Index(
                condition=models.Q(("wheel", None)), fields=["id"], name="release_tombstones"
            ),
        ),
        migrations.AddIndex(
            model_name="release",
            index=models.Index(
                fields=["id"],
                include=("verdict", "audit", "findings", "kind", "framework", "best_share"),
                name="release_traits",
            ),
        ),
        migrations.RunSQL(TOTALS, migrations.RunSQL.noop),
    ]
