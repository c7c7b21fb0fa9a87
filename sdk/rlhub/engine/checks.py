"""The checks that every release gets, in order. The first that fails ends them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.utils import parse_wheel_filename

from rlhub.engine.build import Lock, LockedWheel, install
from rlhub.engine.diagnosis import Evidence, diagnose
from rlhub.engine.failures import Failure
from rlhub.engine.policies import SHRUG, Script
from rlhub.engine.report import Check
from rlhub.engine.sandbox import Sandbox
from rlhub.engine.session import Listing, Runnable, Session, open_session
from rlhub.engine.trial import check_supplied_tasks
from rlhub.packages.profile import FRAMEWORK, Profile
from rlhub.packages.wheel import Wheel
from rlhub.text import counted, one_line


@dataclass(frozen=True)
class Subject:
    wheel: Wheel
    profile: Profile
    source_members: Sequence[str] = ()


def run_checks(subject: Subject, sandbox: Sandbox, get_lock: Callable[[], Lock]) -> Iterator[Check]:
    """`get_lock` resolves the dependencies, or restores a stored build."""
    try:
        if not subject.profile.adapter:
            raise Failure(
                "It neither depends on verifiers nor defines load_environment().",
                needs="a supported framework",
                remedy="This hub runs verifiers environments. The release can still be installed.",
            )
        lock = get_lock()
        release = LockedWheel.of_file(subject.wheel.path, subject.wheel.filename)
        virtualenv = install(release, lock, sandbox)
    except Failure as failure:
        failure.remedy = failure.remedy or "Fix the error in the log, then raise the version."
        yield Check.of_failure("build", failure, failure.log)
        return
    version = _framework_version(lock)
    wheels = counted(len(lock.dependencies), "wheel")
    yield Check("build", "pass", f"Python {lock.python} and {wheels}, with {FRAMEWORK} {version}.")

    step, session = "load", None
    try:
        with open_session(Runnable(virtualenv, subject.profile, sandbox)) as session:
            kind = one_line(str(session.load().get("kind")), 100)
            yield Check(step, "pass", f"Loaded {kind} with no network.")
            step = "tasks"
            listing = session.list_tasks()
            count = "without end" if listing.count is None else f"{listing.count:,} in all"
            yield Check(step, "pass", f"Lists tasks, {count}.")
            step = "episodes"
            check = _check_episodes(session, listing, subject.profile)
            yield replace(check, log=virtualenv.without_paths(check.log))
            yield check_supplied_tasks(session, listing)
    except Failure as failure:
        hosts = session.blocked_hosts if session else []
        evidence = Evidence(
            subject.wheel, subject.source_members, virtualenv.python, version, hosts
        )
        printed = session.log if session else ""
        log = printed if failure.log in printed else f"{printed}\n{failure.log}"
        yield Check.of_failure(step, diagnose(failure, evidence), virtualenv.without_paths(log))


def _framework_version(lock: Lock) -> str:
    parsed = (parse_wheel_filename(wheel.filename) for wheel in lock.dependencies)
    return next(str(version) for name, version, _, _ in parsed if name == FRAMEWORK)


def _check_episodes(session: Session, listing: Listing, profile: Profile) -> Check:
    """Three scripted players: one shrugs, one tries a tool, one gives the reference answer."""
    rewards, grader_failures = [], []
    for seed in range(3):
        task = seed % len(listing.tasks)
        reply = (listing.references[task] if seed == 2 else "") or SHRUG
        episode = session.play(task, Script(reply, tries_a_tool=seed == 1), seed)
        if episode.reward is not None:
            rewards.append(episode.reward)
        elif episode.failure and episode.failure.in_grader and not session.blocked_hosts:
            grader_failures.append(episode.failure)
        elif episode.failure:
            raise episode.failure
    if not rewards:
        raise grader_failures[0]
    summary = f"Played 3 scripted episodes. Rewards: {', '.join(f'{one:.3g}' for one in rewards)}."
    if grader_failures:
        return Check(
            "episodes",
            "warn",
            f"{summary} The grader raised in {len(grader_failures)}: {grader_failures[0].message}",
            "Make the reward function return a number for any reply: a run counts these as errors.",
            grader_failures[0].log,
        )
    if (span := profile.reward_range) and not all(span[0] <= one <= span[1] for one in rewards):
        remedy = "Correct reward_range in rlhub.toml, or the reward."
        return Check("episodes", "warn", f"{summary} That is outside {span}.", remedy)
    return Check("episodes", "pass", summary)
