import uuid

from django.db import models
from django.db.models import Q

from evaluator.builds.models import Build
from evaluator.endpoints.models import Endpoint
from evaluator.tasksets.models import Taskset
from registry.owners.models import Owner


class Board(models.Model):
    """What makes scores comparable. It never changes."""

    build = models.ForeignKey(Build, models.PROTECT, related_name="boards")
    taskset = models.ForeignKey(Taskset, models.PROTECT, related_name="boards")
    entry_point = models.CharField()
    arguments = models.TextField(help_text="JSON, as text because jsonb reorders keys.")
    reward_range = models.JSONField(null=True)
    error_score = models.FloatField()
    settings_digest = models.CharField(help_text="Of the four fields above, for the constraint.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                name="board_is_unique", fields=["build", "taskset", "settings_digest"]
            )
        ]

    def __str__(self) -> str:
        return f"{self.build.release} on {self.taskset}"


class RunState(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETE = "complete"
    FAILED = "failed"


class Run(models.Model):
    """Also the record of exposure: this build and this endpoint were shown these tasks."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    board = models.ForeignKey(Board, models.PROTECT, related_name="runs")
    submitter = models.ForeignKey(Owner, models.PROTECT, related_name="runs")
    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="runs")
    model = models.CharField(max_length=200)
    sampling = models.JSONField()
    concurrency = models.PositiveSmallIntegerField()
    state = models.CharField(choices=RunState, default=RunState.QUEUED)
    failure = models.TextField(default="")
    created_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True)

    n = models.PositiveIntegerField(null=True)
    errors = models.PositiveIntegerField(null=True)
    mean = models.FloatField(null=True)
    low = models.FloatField(null=True)
    high = models.FloatField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="only_a_complete_run_has_a_score",
                condition=Q(state=RunState.COMPLETE, mean__isnull=False)
                | (~Q(state=RunState.COMPLETE) & Q(mean__isnull=True)),
            )
        ]

    def __str__(self) -> str:
        return str(self.id)


class Episode(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="episodes")
    task = models.PositiveIntegerField(help_text="Its position in the taskset, from 1.")
    rollout = models.PositiveIntegerField(default=1)
    reward = models.FloatField(help_text="The board's error score, if it has an error.")
    error = models.TextField(default="")
    model_failed = models.BooleanField(default=False)
    metrics = models.JSONField()
    transcript = models.TextField(help_text="JSON, as text because jsonb refuses some of it.")

    class Meta:
        constraints = [
            models.UniqueConstraint(name="episode_is_unique", fields=["run", "task", "rollout"])
        ]

    def __str__(self) -> str:
        return f"task {self.task} of run {self.run_id}"
