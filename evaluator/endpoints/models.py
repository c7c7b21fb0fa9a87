from django.db import models

from registry.owners.models import Owner


class Endpoint(models.Model):
    """The address never changes, so a key can reach only the one that it was given for."""

    owner = models.ForeignKey(Owner, models.PROTECT, related_name="endpoints")
    base_url = models.CharField(max_length=2000)
    encrypted_key = models.TextField(default="")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.base_url
