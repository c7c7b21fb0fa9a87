"""Asking for checks, and moving builds between storage and a worker's cache."""

import json
import sysconfig
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from evaluator.builds.models import Build, Check, Dependency
from evaluator.jobs.models import Kind
from evaluator.jobs.services import enqueue
from registry.environments.models import Release, Verdict
from registry.environments.services import record_verdict
from registry.errors import Conflict
from registry.files.models import Blob
from registry.owners.models import User
from registry.owners.services import require_owner
from rlhub.engine.build import Lock, LockedWheel, cache_wheel
from rlhub.packages.profile import Profile


def queue_check(*, release: Release, **_: Any) -> None:
    enqueue(Kind.CHECK, release.pk)


@transaction.atomic
def recheck(*, actor: User, release: Release) -> None:
    """Resolve and check again. A release that passed keeps its build: scores depend on it."""
    require_owner(actor, release.environment.owner.name)
    release.refresh_from_db(from_queryset=Release.objects.select_for_update(no_key=True))
    if release.verdict == Verdict.PASS:
        raise Conflict(f"{release} has passed, so its build is kept: there is nothing to redo.")
    if release.verdict != Verdict.PENDING:
        release.builds.update(is_current=False)
        current_checks(release).delete()
        record_verdict(release, verdict=Verdict.PENDING)
        queue_check(release=release)


def current_build(release: Release) -> Build | None:
    return release.builds.filter(is_current=True).first()


def current_checks(release: Release) -> QuerySet[Check]:
    return release.checks.filter(Q(build=None) | Q(build__is_current=True))


def create_build(release: Release, profile: Profile, lock: Lock) -> Build:
    """The lock's wheels must be in storage already."""
    build = release.builds.create(
        python=lock.python,
        platform=sysconfig.get_platform(),
        adapter=profile.adapter,
        bounds=profile.bounds,
        module=profile.module,
        arguments=json.dumps(profile.arguments),
        reward_range=profile.reward_range,
        key_variables=profile.key_variables,
    )
    Dependency.objects.bulk_create(
        Dependency(build=build, filename=wheel.filename, wheel_id=wheel.digest)
        for wheel in lock.dependencies
    )
    return build


def restore_lock(build: Build) -> Lock:
    """From storage alone: the package index is never asked again."""
    dependencies = build.dependencies.select_related("wheel")
    return Lock(build.python, [restore_wheel(one.filename, one.wheel) for one in dependencies])


def restore_wheel(filename: str, blob: Blob) -> LockedWheel:
    wheel = LockedWheel(filename, blob.digest)
    cache_wheel(wheel, blob.open)
    return wheel
