from django.db import models
from django.db.models import Q

from registry.environments.models import Environment
from registry.files.models import Blob
from registry.owners.models import Owner

NAME_PATTERN = r"[a-z0-9][a-z0-9._-]{0,63}"


class Taskset(models.Model):
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="tasksets")
    owner = models.ForeignKey(Owner, models.PROTECT, related_name="tasksets")
    name = models.CharField(max_length=64)
    version = models.PositiveIntegerField()
    held_out = models.BooleanField()
    file = models.ForeignKey(Blob, models.PROTECT, related_name="+")
    count = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                name="taskset_version_is_unique", fields=["environment", "owner", "name", "version"]
            ),
            models.CheckConstraint(
                name="taskset_name_is_well_formed", condition=Q(name__regex=f"^{NAME_PATTERN}$")
            ),
            models.CheckConstraint(name="taskset_is_not_empty", condition=Q(count__gt=0)),
        ]

    def __str__(self) -> str:
        return f"{self.owner.name}/{self.name}@{self.version}"

    def read_lines(self) -> list[bytes]:
        """Each task's JSON. The caller has checked `may_use`."""
        with self.file.open() as stream:
            return stream.read().splitlines()
