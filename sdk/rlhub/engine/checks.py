"""Building and checking a release: the newest framework first, and older ones if that fails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from rlhub.engine.build import Lock, LockedWheel, install, resolve
from rlhub.engine.data import FrozenData, data_proxy
from rlhub.engine.diagnosis import FAILED_DOWNLOAD, Evidence
from rlhub.engine.failures import Failure
from rlhub.engine.fallback import missing_from, older_versions
from rlhub.engine.report import Check, Verdict
from rlhub.engine.sandbox import Sandbox
from rlhub.engine.session import Runnable, is_a_host
from rlhub.engine.steps import Log, Steps, take_steps
from rlhub.packages.profile import Profile
from rlhub.packages.wheel import Wheel
from rlhub.text import counted, format_size

MAX_OLDER_VERSIONS = 3

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Subject:
    wheel: Wheel
    profile: Profile
    source_members: Sequence[str] = ()
    environments: Sequence[Wheel] = ()
    """The hub's own releases that it depends on, directly or not."""
    data: FrozenData | None = None
    """What a hub froze for it. With this, nothing is downloaded."""


@dataclass(frozen=True)
class Built:
    lock: Lock
    runnable: Runnable
    framework_version: Version


@dataclass(frozen=True)
class Outcome:
    checks: list[Check]
    built: Built | None = None
    failure: Failure | None = None
    """As the package raised it, if it was built and then did not run."""

    @property
    def verdict(self) -> Verdict:
        return Verdict.of(self.checks)


def run_checks(
    subject: Subject, sandbox: Sandbox, progress: Progress, log: Log = lambda text: None
) -> Outcome:
    """`progress` is told what is being done, and `log` what each step printed and found."""
    if obstacle := _stated_obstacle(subject.profile):
        return Outcome([obstacle])
    newest = _attempt(subject, sandbox, progress, log)
    if not (newest.built and newest.failure and _may_be_the_frameworks_doing(newest)):
        return newest
    framework, tried = subject.profile.framework, newest.built.framework_version
    python = newest.built.runnable.virtualenv.python
    versions = older_versions(newest.failure, subject.wheel, framework, tried, python)
    failed: list[Version] = []
    while versions and len(failed) < MAX_OLDER_VERSIONS:
        version = versions.pop(0)
        progress(f"It does not run on {framework.distribution} {tried}. Trying {version}.")
        bound = f"{framework.distribution}<={version}"
        profile = replace(subject.profile, bounds=[bound])
        older = _attempt(replace(subject, profile=profile), sandbox, progress, log)
        is_further = newest.verdict.verdict == "fail" and older.verdict.verdict != "fail"
        if older.built and (is_further or not _may_be_the_frameworks_doing(older)):
            build = replace(
                older.checks[0],
                status="warn",
                summary=f"{older.checks[0].summary} On {tried}: {newest.checks[-1].summary}",
                remedy=f'Add "{bound}" to the dependencies in pyproject.toml, or port the code.',
                log=newest.checks[-1].log,
            )
            return replace(older, checks=[build, *older.checks[1:]])
        failed.append(version)
        if older.failure and missing_from(framework, older.failure):
            versions = (
                older_versions(older.failure, subject.wheel, framework, version, python) or versions
            )
    if failed and newest.verdict.verdict == "fail":
        also = f"It also fails on {framework.distribution} {', '.join(map(str, failed))}."
        newest.checks[-1] = replace(
            newest.checks[-1], summary=f"{newest.checks[-1].summary} {also}"
        )
    return newest


def _may_be_the_frameworks_doing(outcome: Outcome) -> bool:
    """Libraries look hosts up and go on without, so a blocked one may not be the cause."""
    if outcome.failure and is_a_host(outcome.checks[-1].needs):
        return not FAILED_DOWNLOAD.search(outcome.failure.message + outcome.failure.log)
    return outcome.verdict.verdict == "fail"


def _stated_obstacle(profile: Profile) -> Check | None:
    settings, remedy = profile.settings, "The release can still be found and installed."
    if settings.image:
        summary, facts = f"It runs in the image {settings.image}.", {"image": settings.image}
        return Check("build", "inconclusive", summary, remedy, needs="a container", facts=facts)
    if settings.needs:
        summary = f"Its rlhub.toml says that it needs {settings.needs}."
        return Check("build", "inconclusive", summary, remedy, needs=settings.needs)
    if not profile.adapter:
        summary = "It is for no framework that the hub runs, as far as it shows."
        remedy = f"Depend on its framework, or name it in rlhub.toml. {remedy}"
        return Check("build", "inconclusive", summary, remedy, needs="a supported framework")
    return None


def _attempt(subject: Subject, sandbox: Sandbox, progress: Progress, log: Log) -> Outcome:
    wheel, profile = subject.wheel, subject.profile
    progress("Building its virtualenv.")
    try:
        lock = resolve(wheel, profile, sandbox, subject.environments)
        release = LockedWheel.of_file(wheel.path, wheel.filename)
        runnable = Runnable(install(release, lock, sandbox), profile, sandbox, subject.data)
    except Failure as failure:
        failure.remedy = failure.remedy or "Fix the error in the log, then raise the version."
        return Outcome([Check.of_failure("build", failure, failure.log)])
    framework = profile.framework
    versions = dict(parse_wheel_filename(one.filename)[:2] for one in (release, *lock.dependencies))
    version = versions[framework.distribution]
    contents = f"Python {lock.python} and {counted(len(lock.dependencies), 'wheel')}"
    checks = [Check("build", "pass", f"{contents}, with {framework.distribution} {version}.")]
    log(checks[0].line)

    progress("Checking it in the sandbox.")
    evidence = Evidence(wheel, subject.source_members, profile, str(version))

    def first_steps() -> Steps:
        proxy = None if subject.data else data_proxy(sandbox.limits)
        return take_steps(runnable, evidence, proxy, log)

    steps = first_steps()
    if steps.failure and "Read-only file system" in steps.checks[-1].log:
        progress("It may write beside its code. Checking it again, from a copy that it can change.")
        runnable = replace(runnable, profile=replace(profile, writes_beside_itself=True))
        steps = first_steps()
    if steps.data:
        progress("Checking it again, with its data frozen and no network.")
        runnable = replace(runnable, data=steps.data)
        checks.append(_describe_data(steps.data))
        steps = _offline(take_steps(runnable, evidence, None, log), steps.data)
    return Outcome([*checks, *steps.checks], Built(lock, runnable, version), steps.failure)


def _describe_data(data: FrozenData) -> Check:
    size = data.archive.path.stat().st_size
    summary = f"Froze {format_size(size)} from {', '.join(data.hosts)} into the build."
    return Check("data", "pass", summary, figures={"bytes": size}, facts={"hosts": data.hosts})


def _offline(steps: Steps, data: FrozenData) -> Steps:
    """It has just run with the network, so a failure now comes of doing without."""
    if steps.failure:
        remedy = "It starts with the files that its first run left: have it accept those."
        if steps.checks[-1].needs or FAILED_DOWNLOAD.search(steps.failure.message):
            remedy = (
                "It downloads again each time. Keep what it fetches under the home folder, and use "
                "that when it is there, as Hugging Face's clients do unless they stream."
            )
        unmet = replace(steps.checks[-1], status="inconclusive", needs=data.hosts[0], remedy=remedy)
        steps.checks[-1] = unmet
    return steps
