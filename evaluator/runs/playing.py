"""The run job: play each task that has no episode yet, then score the run."""

import json
from contextlib import ExitStack, closing

from evaluator.builds.services import restore_data, restore_lock, restore_wheel
from evaluator.endpoints.models import Endpoint
from evaluator.endpoints.services import connect
from evaluator.jobs.leases import Lease
from evaluator.runs.models import Board, Run, RunState
from evaluator.runs.seats import SAMPLING, cast_of, require_spending, seats_of
from evaluator.runs.services import complete_run, fail_run
from registry.errors import Forbidden
from rlhub.engine.build import install
from rlhub.engine.endpoints import EndpointRefused
from rlhub.engine.failures import Failure
from rlhub.engine.playing import play_tasks
from rlhub.engine.policies import Policy
from rlhub.engine.sandbox import Sandbox
from rlhub.engine.session import Episode, Runnable
from rlhub.packages.profile import Profile
from rlhub.packages.settings import Settings
from rlhub.runner.protocol import Json

HOPELESS_AFTER = 20
"""A run that has had no reply from its model in this many episodes goes no further."""


def play_run(lease: Lease, sandbox: Sandbox) -> None:
    run = Run.objects.get(pk=lease.job.subject)
    with lease.writing(progress="Restoring the build."):
        run.state = RunState.RUNNING
        run.save(update_fields=["state"])
    try:
        _play_remaining(lease, run, sandbox)
    except (Failure, EndpointRefused, Forbidden) as problem:
        reason = str(problem)
    else:
        reason = _nothing_measured(run)
    with lease.ending():
        if reason:
            fail_run(run, reason)
        else:
            complete_run(run)


def give_up(subject: str, reason: str) -> None:
    fail_run(Run.objects.get(pk=subject), reason)


def _play_remaining(lease: Lease, run: Run, sandbox: Sandbox) -> None:
    taskset = run.board.taskset
    played = set(run.episodes.values_list("task", flat=True))
    remaining = [
        (number, json.loads(line))
        for number, line in enumerate(taskset.read_lines(), start=1)
        if number not in played
    ]
    seats = seats_of(taskset)
    assert run.submitter.user is not None
    require_spending(run.submitter.user, taskset, seats)  # keys and spenders may have changed
    if cast_of(seats) != run.board.roles:
        raise Failure("The taskset's judge, user or opponent has changed: start the run again.")
    runnable = _restore(run.board, sandbox)
    with ExitStack() as stack:

        def seat(endpoint: Endpoint, model: str, sampling: Json) -> Policy:
            return stack.enter_context(closing(connect(endpoint, model=model, sampling=sampling)))

        policy = seat(run.endpoint, run.model, run.sampling)
        roles = {one.role: seat(one.endpoint, one.model, SAMPLING) for one in seats}
        played_now = play_tasks(runnable, remaining, policy, run.concurrency, roles)
        episodes = stack.enter_context(closing(played_now))
        for done, (number, episode) in enumerate(episodes, start=len(played) + 1):
            if role := episode.missing_role:  # no fault of the model's, so it must not score
                raise Failure(f"It asked for its {role}: {taskset.owner} can `rlhub role set` one.")
            # Headway forgives earlier setbacks, so a long run survives any number of restarts.
            with lease.writing(progress=f"Played {done:,} of {taskset.count:,}.", setbacks=0):
                _save(run, number, episode)
            if done == HOPELESS_AFTER and _nothing_measured(run):
                return


def _restore(board: Board, sandbox: Sandbox) -> Runnable:
    build = board.build
    wheel = restore_wheel(build.release)
    settings = Settings(arguments=json.loads(board.arguments), ids=build.ids)
    profile = Profile(build.adapter, board.entry_point, settings, build.key_variables)
    virtualenv = install(wheel, restore_lock(build), sandbox)
    return Runnable(virtualenv, profile, sandbox, restore_data(build))


def _save(run: Run, number: int, episode: Episode) -> None:
    run.episodes.create(
        task=number,
        reward=run.board.error_score if episode.reward is None else episode.reward,
        error=(episode.failure.message or "It failed.") if episode.failure else "",
        model_failed=episode.model_failed,
        metrics=episode.metrics,
        transcript=json.dumps(episode.transcript),
        role_calls=json.dumps(episode.role_calls),
    )


def _nothing_measured(run: Run) -> str:
    """A wrong key, or tasks of the wrong shape, say nothing about the model: that is no score."""
    if run.episodes.exclude(transcript="[]").exists():
        if run.episodes.filter(model_failed=False).exists():
            return ""
        return "A model call failed in every episode. Check the endpoint, and the taskset's roles."
    is_the_endpoint = run.episodes.filter(model_failed=True).exists()
    remedy = "Check the address, model name and key." if is_the_endpoint else "Check the tasks."
    return f"No episode got a reply from the model. {remedy}"
