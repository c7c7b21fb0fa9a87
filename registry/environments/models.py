from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVector, SearchVectorField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Left

from registry.files.models import Blob
from registry.owners.models import Owner, Visibility
from rlhub.engine.report import describe_verdict

SEARCH_LANGUAGE = "english"
SEARCHED_README_CHARACTERS = 50_000


class Environment(models.Model):
    owner = models.ForeignKey(Owner, models.PROTECT, related_name="environments")
    name = models.CharField(max_length=100)
    visibility = models.CharField(choices=Visibility)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    # Copied from the latest release, so that listing and searching read one table.
    latest = models.ForeignKey("Release", models.PROTECT, null=True, related_name="+")
    tags = models.JSONField(default=list)
    summary = models.TextField(default="")
    readme = models.TextField(default="")
    search_vector = models.GeneratedField(
        expression=SearchVector("name", weight="A", config=SEARCH_LANGUAGE)
        + SearchVector("tags", "summary", weight="B", config=SEARCH_LANGUAGE)
        + SearchVector(
            Left("readme", SEARCHED_README_CHARACTERS), weight="D", config=SEARCH_LANGUAGE
        ),
        output_field=SearchVectorField(),
        db_persist=True,
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(name="environment_name_is_unique", fields=["owner", "name"]),
            models.CheckConstraint(
                name="environment_name_is_normalised",
                condition=Q(name__regex=r"^[a-z0-9]+(-[a-z0-9]+)*$"),
            ),
            models.CheckConstraint(
                name="environment_visibility_is_known",
                condition=Q(visibility__in=Visibility.values),
            ),
        ]
        indexes = [
            GinIndex(name="environment_search", fields=["search_vector"]),
            GinIndex(name="environment_tags", fields=["tags"]),
        ]

    def __str__(self) -> str:
        return f"{self.owner.name}/{self.name}"

    def get_absolute_url(self) -> str:
        return f"/{self}"

    @property
    def is_public(self) -> bool:
        return self.visibility == Visibility.PUBLIC


class Verdict(models.TextChoices):
    PENDING = "pending"
    PASS = "pass"
    FAIL = "fail"
    NEEDS = "needs"


class Release(models.Model):
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="releases")
    version = models.CharField(max_length=64)
    canonical_version = models.CharField(max_length=64)
    wheel = models.ForeignKey(Blob, models.PROTECT, related_name="+")
    wheel_filename = models.CharField(max_length=255)
    wheel_fingerprint = models.CharField()
    source = models.ForeignKey(Blob, models.PROTECT, null=True, related_name="+")
    source_fingerprint = models.CharField(default="")
    published_by = models.ForeignKey("owners.User", models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    summary = models.TextField()
    readme = models.TextField()
    license = models.TextField()
    tags = models.JSONField()
    requires_python = models.TextField()
    dependencies = models.JSONField()
    framework = models.CharField()

    # The evaluator sets the verdict. Above, only attaching the source ever changes anything.
    verdict = models.CharField(choices=Verdict, default=Verdict.PENDING)
    verdict_detail = models.TextField(default="")
    bounds = models.JSONField(help_text="Requirements that every install command adds.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                name="release_version_is_unique", fields=["environment", "canonical_version"]
            ),
            models.CheckConstraint(
                name="release_verdict_is_known", condition=Q(verdict__in=Verdict.values)
            ),
        ]

    def __str__(self) -> str:
        return f"{self.environment}@{self.version}"

    def get_absolute_url(self) -> str:
        return f"/{self.environment}/versions/{self.version}"

    @property
    def digest(self) -> str:
        return self.wheel_id

    @property
    def source_filename(self) -> str:
        return f"{self.environment.name.replace('-', '_')}-{self.version}.tar.gz"

    @property
    def verdict_in_words(self) -> str:
        return describe_verdict(self.verdict, self.verdict_detail)

    def download_path(self, filename: str) -> str:
        return f"/api/v1/environments/{self.environment}/releases/{self.version}/files/{filename}"
