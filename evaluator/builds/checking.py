"""The check job: build a release, run the engine's checks, and report the verdict."""

from dataclasses import replace

from evaluator.builds.models import Build
from evaluator.builds.restoring import restore_environments, restore_wheel
from evaluator.builds.services import (
    create_build,
    current_build,
    current_checks,
)
from evaluator.builds.signals import build_passed
from evaluator.jobs.leases import Lease
from registry.environments.models import Release
from registry.environments.releases import record_build, record_verdict
from registry.errors import OverQuota
from registry.files.models import Blob
from registry.files.services import store_file
from registry.owners.quotas import charge_storage
from rlhub.engine.checks import Built, Outcome, Subject, run_checks
from rlhub.engine.data import FILENAME
from rlhub.engine.facts import kind_of, merged
from rlhub.engine.failures import Failure
from rlhub.engine.report import Check
from rlhub.engine.sandbox import Sandbox
from rlhub.packages.profile import read_profile
from rlhub.packages.source import read_source
from rlhub.packages.wheel import read_wheel


def check_release(lease: Lease, sandbox: Sandbox) -> None:
    release = Release.objects.get(pk=lease.job.subject)
    outcome = _check(release, sandbox, lease)
    try:
        _record(lease, release, outcome)
    except OverQuota as refusal:
        check = Check(
            "storage", "inconclusive", f"Its data is not kept. {refusal}", needs="storage"
        )
        _record(lease, release, replace(outcome, checks=[*outcome.checks, check]))


def _record(lease: Lease, release: Release, outcome: Outcome) -> None:
    verdict, built = outcome.verdict, outcome.built
    # Only a build that passed is ever run, so only its data is worth keeping.
    data = built.runnable.data if built and verdict.verdict == "pass" else None
    if built:
        _store_dependencies(built)
    with lease.ending():
        current_checks(release).delete()
        release.builds.update(is_current=False)
        if data:
            charge_storage(release.environment.owner, data.archive.path.stat().st_size)
            store_file(data.archive.path)
        if built:
            build = create_build(release, built.runnable.profile, built.lock, data)
            described = _describe_data(build)
            record_build(release, framework=build.adapter, bounds=build.bounds, data=described)
        for check in outcome.checks:
            _save(release, check)
        kind = kind_of(merged(check.facts for check in outcome.checks))
        record_verdict(release, verdict=verdict.verdict, detail=verdict.detail, kind=kind)
        if built and verdict.verdict == "pass":
            build_passed.send(Build, build=build)


def give_up(subject: str, reason: str) -> None:
    release = Release.objects.get(pk=subject)
    remedy = f"Once the operator has mended that, run `rlhub recheck {release}`."
    check = Check("worker", "inconclusive", reason, remedy, needs="the operator")
    _save(release, check)
    record_verdict(release, verdict="needs", detail=check.needs)


def _check(release: Release, sandbox: Sandbox, lease: Lease) -> Outcome:
    try:
        environments = [read_wheel(wheel.path) for wheel in restore_environments(release)]
    except Failure as failure:
        return Outcome([Check.of_failure("build", failure, "")])
    wheel = read_wheel(restore_wheel(release).path)
    subject = Subject(wheel, read_profile(wheel), _source_members(release), environments)
    return run_checks(subject, sandbox, lease.announce, lease.log)


def _store_dependencies(built: Built) -> None:
    stored = Blob.objects.in_bulk([wheel.digest for wheel in built.lock.dependencies])
    for wheel in built.lock.dependencies:
        if wheel.digest not in stored:
            store_file(wheel.path)


def _describe_data(build: Build) -> dict[str, object] | None:
    if build.data is None:
        return None
    facts = {"digest": build.data.digest, "size": build.data.size, "hosts": build.data_hosts}
    return {**facts, "path": f"{build.path}/files/{FILENAME}"}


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
        facts=check.facts,
    )


def _source_members(release: Release) -> list[str]:
    if release.source is None:
        return []
    with release.source.local_copy() as copy:
        return read_source(copy, release.source_filename).members
