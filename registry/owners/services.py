import re
import secrets

from django.db import transaction
from django.db.models import QuerySet

from registry.errors import Conflict, Forbidden, Refusal
from registry.owners.models import RESERVED_NAMES, Owner, Token, User, Viewer
from rlhub.digests import digest_of_bytes
from rlhub.references import OWNER_PATTERN

TOKEN_PREFIX = "rlh_"


@transaction.atomic
def create_user(*, name: str, password: str | None = None, is_operator: bool = False) -> User:
    if not re.fullmatch(OWNER_PATTERN, name) or name in RESERVED_NAMES:
        raise Refusal(
            f"{name!r} cannot be a name: use up to 39 lower-case letters, digits, - and _, "
            f"and none of {', '.join(RESERVED_NAMES)}."
        )
    if Owner.objects.filter(name=name).exists():
        raise Conflict(f"The name {name} is taken: choose another.")
    user = User.objects.create_user(
        name, password=password, is_staff=is_operator, is_superuser=is_operator
    )
    Owner.objects.create(name=name, user=user)
    return user


def create_token(*, user: User, label: str) -> str:
    """The secret, which is not stored. It is random, so a fast hash protects it."""
    secret = TOKEN_PREFIX + secrets.token_urlsafe(32)
    Token.objects.create(user=user, label=label, digest=digest_of_bytes(secret.encode()))
    return secret


def find_token(secret: str) -> Token | None:
    usable = Token.objects.filter(user__is_active=True).select_related("user")
    return usable.filter(digest=digest_of_bytes(secret.encode())).first()


def owners_for(viewer: Viewer) -> QuerySet[Owner]:
    """The owners on whose behalf someone acts."""
    return Owner.objects.filter(user=viewer) if isinstance(viewer, User) else Owner.objects.none()


def acts_for(viewer: Viewer, owner: Owner) -> bool:
    return owners_for(viewer).filter(pk=owner.pk).exists()


def require_owner(actor: User, name: str) -> Owner:
    owner = owners_for(actor).filter(name=name).first()
    if owner is None:
        raise Forbidden(f"You are {actor.username}, and only {name} may change what is {name}'s.")
    return owner
