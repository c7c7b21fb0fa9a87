"""How much an owner may store, and how many jobs they may start."""

from django.conf import settings

from registry.errors import OverQuota
from registry.owners.models import Owner
from rlhub.text import format_size


def storage_quota_bytes(owner: Owner) -> int | None:
    own = owner.storage_quota_mb
    megabytes: int | None = settings.STORAGE_QUOTA_MB if own is None else own
    return None if megabytes is None else megabytes << 20


def daily_job_quota(owner: Owner) -> int | None:
    default: int | None = settings.DAILY_JOB_QUOTA
    return default if owner.daily_job_quota is None else owner.daily_job_quota


def lock_owner(owner: Owner) -> Owner:
    """Until the transaction ends, so that requests cannot pass a quota together."""
    return Owner.objects.select_for_update(no_key=True).get(pk=owner.pk)


def charge_storage(owner: Owner, size: int) -> None:
    """Call in the transaction that stores the bytes, and before it does. Below zero refunds."""
    owner = lock_owner(owner)
    quota = storage_quota_bytes(owner)
    if size > 0 and quota is not None and owner.stored_bytes + size > quota:
        raise OverQuota(
            f"{owner} stores {format_size(owner.stored_bytes)} of its {format_size(quota)}, and "
            f"this is {format_size(size)} more: delete a release, or ask the operator for room."
        )
    owner.stored_bytes = max(owner.stored_bytes + size, 0)
    owner.save(update_fields=["stored_bytes"])
