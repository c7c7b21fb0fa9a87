"""Asking for checks, and moving builds between storage and a worker's cache."""

import json
import sysconfig
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from evaluator.builds.models import Build, Check, Dependency
from evaluator.jobs.models import Kind
from evaluator.jobs.services import call_off, enqueue
from registry.environments.dependencies import dependencies_of
from registry.environments.models import Release, Verdict
from registry.environments.releases import record_verdict
from registry.errors import Conflict, NotFound, Refusal
from registry.files.models import Blob
from registry.files.services import erase_if_unused
from registry.owners.models import Scope, User
from registry.owners.permissions import require
from registry.owners.quotas import charge_storage
from rlhub.engine.build import Lock, LockedWheel, cache_wheel, forget_wheel
from rlhub.engine.data import FILENAME, FrozenData, forget_data
from rlhub.engine.failures import Failure
from rlhub.packages.profile import Profile


def queue_check(*, release: Release, **_: Any) -> None:
    enqueue(Kind.CHECK, release.pk, release.environment.owner)


def forget_release(*, release: Release, **_: Any) -> None:
    """Logs, arguments and data can hold a credential, and this machine's cache has the wheel."""
    call_off(Kind.CHECK, release.pk)
    release.checks.all().delete()
    frozen = list(release.builds.exclude(data=None).values_list("data", "data__size"))
    release.builds.update(arguments="{}", data=None)
    for digest, size in frozen:
        charge_storage(release.environment.owner, -size)
        erase_if_unused(digest)
        transaction.on_commit(partial(forget_data, digest), robust=True)
    wheel = LockedWheel(release.wheel_filename, release.digest)
    transaction.on_commit(partial(_evict_if_erased, wheel), robust=True)


def _evict_if_erased(wheel: LockedWheel) -> None:
    if not Blob.objects.filter(pk=wheel.digest).exists():
        forget_wheel(wheel)


@transaction.atomic
def recheck(*, actor: User, release: Release) -> None:
    """Resolve and check again. A release that passed keeps its build: scores depend on it."""
    require(actor, Scope.PUBLISH, release.environment.owner.name, release.environment.name)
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


def get_build(release: Release, number: int | None) -> Build:
    """A release's builds are numbered from 1. No number means the current one."""
    builds = {build.number: build for build in release.builds.all()}
    build = current_build(release) if number is None else builds.get(number)
    if build is None:
        raise NotFound(
            f"{release} has no such build: `rlhub info {release}` shows how its checks stand."
        )
    return build


def current_checks(release: Release) -> QuerySet[Check]:
    return release.checks.filter(Q(build=None) | Q(build__is_current=True))


def create_build(
    release: Release, profile: Profile, lock: Lock, data: FrozenData | None = None
) -> Build:
    """The lock's wheels and the data must be in storage already."""
    # Other environments stay their owners', to withdraw or delete, so a build does not keep them.
    borrowed = {dependency.digest for dependency in dependencies_of(release)}
    build = release.builds.create(
        python=lock.python,
        platform=sysconfig.get_platform(),
        adapter=profile.adapter,
        bounds=profile.bounds,
        module=profile.module,
        arguments=json.dumps(profile.settings.arguments),
        reward_range=profile.settings.reward_range,
        ids=profile.settings.ids,
        data_id=data.archive.digest if data else None,
        data_hosts=data.hosts if data else [],
        key_variables=profile.key_variables,
    )
    Dependency.objects.bulk_create(
        Dependency(build=build, filename=wheel.filename, wheel_id=wheel.digest)
        for wheel in lock.dependencies
        if wheel.digest not in borrowed
    )
    return build


def restore_data(build: Build) -> FrozenData | None:
    return FrozenData(_restore(FILENAME, build.data), build.data_hosts) if build.data else None


def restore_lock(build: Build) -> Lock:
    """From storage alone: the package index is never asked again."""
    dependencies = build.dependencies.select_related("wheel")
    wheels = [_restore(one.filename, one.wheel) for one in dependencies]
    return Lock(build.python, [*wheels, *restore_environments(build.release)])


def restore_environments(release: Release) -> list[LockedWheel]:
    """The wheels of the other environments that it depends on."""
    try:
        return list(map(restore_wheel, dependencies_of(release)))
    except Refusal as refusal:
        raise Failure(
            str(refusal), needs="another environment", remedy="Depend on one that is available."
        ) from None


def restore_wheel(release: Release) -> LockedWheel:
    return _restore(release.wheel_filename, release.stored_wheel())


def _restore(filename: str, blob: Blob) -> LockedWheel:
    wheel = LockedWheel(filename, blob.digest)
    cache_wheel(wheel, blob.open)
    return wheel
