from django.contrib.auth.models import AbstractUser, AnonymousUser
from django.db import models
from django.db.models import Q

from rlhub.references import DIGEST_PATTERN, OWNER_PATTERN

RESERVED_NAMES = ("api", "healthz", "prime", "static")


class Visibility(models.TextChoices):
    PUBLIC = "public"
    PRIVATE = "private"


class User(AbstractUser):
    pass


Viewer = User | AnonymousUser


class Owner(models.Model):
    """A name that things are published under. One with no user is a team."""

    name = models.CharField(max_length=39, unique=True)
    user = models.OneToOneField(User, models.PROTECT, null=True)
    default_visibility = models.CharField(choices=Visibility, default=Visibility.PUBLIC)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="owner_name_is_well_formed", condition=Q(name__regex=f"^{OWNER_PATTERN}$")
            ),
            models.CheckConstraint(
                name="owner_name_is_not_a_route", condition=~Q(name__in=RESERVED_NAMES)
            ),
        ]

    def __str__(self) -> str:
        return self.name


class Token(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    label = models.CharField(max_length=100)
    digest = models.CharField(unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="token_is_stored_hashed", condition=Q(digest__regex=f"^{DIGEST_PATTERN}$")
            )
        ]

    def __str__(self) -> str:
        return self.label
