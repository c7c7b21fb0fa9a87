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

LOWEST_REWARD = "lowest_reward"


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
    blocked_in_loading = len(session.blocked_hosts)
    for seed in range(3):
        task = seed % len(listing.tasks)
        reply = (listing.references[task] if seed == 2 else "") or SHRUG
        episode = session.play(task, Script(reply, tries_a_tool=seed == 1), seed)
        if episode.reward is not None:
            rewards.append(episode.reward)
        elif episode.failure and episode.failure.in_grader:
            grader_failures.append(episode.failure)
        elif episode.failure:
            raise episode.failure
    # A grader that hides its failed call to a judge gives every reply the same reward.
    blocked = session.blocked_hosts[blocked_in_loading:]
    if not rewards or (blocked and grader_failures):
        raise grader_failures[0]
    if blocked and len(set(rewards)) == 1:
        raise Failure(f"Every reply got the reward {rewards[0]:.3g}.")

    summary = f"Played 3 scripted episodes. Rewards: {', '.join(f'{one:.3g}' for one in rewards)}."
    check = Check("episodes", "pass", summary, figures={LOWEST_REWARD: min(rewards)})
    if warnings := list(_warnings(rewards, grader_failures, session.blocked_hosts, profile)):
        return replace(
            check,
            status="warn",
            summary=" ".join([summary, *(warning.message for warning in warnings)]),
            remedy=" ".join(warning.remedy for warning in warnings),
            log="\n".join(warning.log for warning in warnings).strip(),
        )
    return check


def _warnings(
    rewards: list[float], grader_failures: list[Failure], hosts: list[str], profile: Profile
) -> Iterator[Failure]:
    if hosts:
        yield Failure(
            f"It tried to reach {', '.join(hosts[:5])}, and went on without.",
            remedy="Make sure that its tasks and rewards are right with no network.",
        )
    span = profile.reward_range
    if span and not all(span[0] <= one <= span[1] for one in rewards):
        yield Failure(f"That is outside {span}.", remedy="Correct reward_range in rlhub.toml.")
    if not span and min(rewards) < 0:
        yield Failure(
            "Its rewards can be negative, so an error may score better than a poor reply.",
            remedy="State reward_range in an rlhub.toml: errors then score its low end.",
        )
    if grader_failures:
        yield Failure(
            f"The grader raised in {len(grader_failures)}: {grader_failures[0].message}",
            remedy="Make the reward function return a number for any reply: runs count errors.",
            log=grader_failures[0].log,
        )
