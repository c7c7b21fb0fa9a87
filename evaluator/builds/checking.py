"""The check job: build a release, run the engine's checks, and report the verdict."""

from evaluator.builds.services import (
    create_build,
    current_build,
    current_checks,
    restore_environments,
    restore_lock,
    restore_wheel,
)
from evaluator.jobs.leases import Lease
from registry.environments.models import Release
from registry.environments.releases import record_verdict
from registry.files.models import Blob
from registry.files.services import store_file
from rlhub.engine.build import Lock, resolve
from rlhub.engine.checks import Subject, run_checks
from rlhub.engine.report import Check, Verdict
from rlhub.engine.sandbox import Sandbox
from rlhub.packages.profile import read_profile
from rlhub.packages.source import read_source
from rlhub.packages.wheel import read_wheel


def check_release(lease: Lease, sandbox: Sandbox) -> None:
    release = Release.objects.get(pk=lease.job.subject)
    with lease.writing(progress="Building its virtualenv."):
        current_checks(release).delete()
    wheel = read_wheel(restore_wheel(release).path)
    subject = Subject(wheel, read_profile(wheel), _source_members(release))

    checks = []
    for check in run_checks(subject, sandbox, lambda: _lock(lease, release, subject, sandbox)):
        checks.append(check)
        with lease.writing(progress="Checking it in the sandbox."):
            _save(release, check)
    verdict = Verdict.of(checks)
    with lease.ending():
        record_verdict(release, verdict=verdict.verdict, detail=verdict.detail)


def give_up(subject: str, reason: str) -> None:
    release = Release.objects.get(pk=subject)
    remedy = f"Once the operator has mended that, run `rlhub recheck {release}`."
    check = Check("worker", "inconclusive", reason, remedy, needs="the operator")
    _save(release, check)
    record_verdict(release, verdict="needs", detail=check.needs)


def _lock(lease: Lease, release: Release, subject: Subject, sandbox: Sandbox) -> Lock:
    if build := current_build(release):
        return restore_lock(build)
    environments = [read_wheel(wheel.path) for wheel in restore_environments(release)]
    lock = resolve(subject.wheel, subject.profile, sandbox, environments)
    stored = Blob.objects.in_bulk([wheel.digest for wheel in lock.dependencies])
    for wheel in lock.dependencies:
        if wheel.digest not in stored:
            store_file(wheel.path)
    with lease.writing():
        create_build(release, subject.profile, lock)
    return lock


def _save(release: Release, check: Check) -> None:
    release.checks.create(
        build=current_build(release),
        name=check.id,
        status=check.status,
        summary=check.summary,
        remedy=check.remedy,
        log=check.log,
        needs=check.needs,
        figures=check.figures,
    )


def _source_members(release: Release) -> list[str]:
    if release.source is None:
        return []
    with release.source.local_copy() as copy:
        return read_source(copy, release.source_filename).members
