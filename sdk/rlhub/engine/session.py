"""One sandbox with one environment in it."""

import re
import shutil
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import rlhub.runner
from rlhub.cache import cache_area, cache_key, cached_folder
from rlhub.digests import digest_of_file
from rlhub.engine.build import Virtualenv
from rlhub.engine.channel import Channel, stopped
from rlhub.engine.failures import Failure, SandboxStopped
from rlhub.engine.gateway import Gateway
from rlhub.engine.policies import Policy
from rlhub.engine.sandbox import Command, Process, Sandbox
from rlhub.engine.tickets import Ticket
from rlhub.packages.profile import MAX_REWARD, Profile
from rlhub.runner.protocol import Json
from rlhub.text import one_line, printable

RUNNER_PACKAGE = "rlhub_runner"
LISTED_TASKS = 3
MAX_METRICS = 100
MAX_TRACE_CHARACTERS = 16_000
_OUTSIDE_HOST = re.compile(r"(?=.{4,253}$)([a-z0-9-]+\.)+[a-z]{2,}")
_VARIABLES = {
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "OPENAI_API_KEY": "placeholder",
}


@dataclass(frozen=True)
class Runnable:
    virtualenv: Virtualenv
    profile: Profile
    sandbox: Sandbox


@dataclass(frozen=True)
class Listing:
    tasks: list[Json]
    references: list[str]
    count: int | None


@dataclass(frozen=True)
class Episode:
    """A reward and metrics, or a failure."""

    transcript: list[Json]
    reward: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    failure: Failure | None = None
    model_failed: bool = False


class Session:
    """Call `load`, then `list_tasks`, then `play` from any number of threads."""

    def __init__(
        self, runnable: Runnable, process: Process, connection: socket.socket, stack: ExitStack
    ) -> None:
        self._runnable = runnable
        self._process = process
        self._seconds = runnable.sandbox.limits.seconds
        self.blocked_hosts: list[str] = []
        listener = _receive_listener(connection, process, self._seconds)
        self._gateway = stack.enter_context(closing(Gateway(listener, self._note_host)))
        self._channel = stack.enter_context(closing(Channel(connection, process, self._note_host)))

    @property
    def log(self) -> str:
        return self._process.log

    def load(self) -> Json:
        profile = self._runnable.profile
        request = {"adapter": profile.adapter, "module": profile.module}
        return self._ask({"op": "load", **request, "arguments": profile.arguments}, _stopwatch())

    def list_tasks(self) -> Listing:
        match self._ask({"op": "tasks", "limit": LISTED_TASKS}, _stopwatch()):
            case {
                "tasks": [dict(), *_] as tasks,
                "references": [*references],
                "count": int() | None as count,
            } if len(references) == len(tasks) and all(isinstance(one, dict) for one in tasks):
                return Listing(list(tasks), [str(one) for one in references], count)
        raise Failure("It lists no tasks.", remedy="Give it a data set with at least one row.")

    def play(self, task: Json | int, policy: Policy, seed: int) -> Episode:
        """Play a supplied task, or a listed one by its position."""
        with self._gateway.admit(policy) as ticket:
            request = {"op": "play", "task": task, "token": ticket.token, "seed": seed}
            try:
                outcome: Json | Failure = self._ask(request, lambda: ticket.seconds_spent)
            except Failure as failure:
                outcome = failure
        return _judge(outcome, ticket)

    def _ask(self, request: Json, spent: Callable[[], float]) -> Json:
        match self._channel.ask(request, seconds=self._seconds, spent=spent):
            case {"result": dict(result)}:
                return result
            case {"failure": dict(failure)}:
                raise Failure(
                    one_line(self._runnable.virtualenv.without_paths(str(failure.get("message")))),
                    log=printable(str(failure.get("trace", ""))[-MAX_TRACE_CHARACTERS:]),
                    needs=one_line(str(failure.get("needs", "")), 100),
                    in_grader=bool(failure.get("in_grader")),
                )
        raise Failure("It answered with no result.")

    def _note_host(self, host: str) -> None:
        host = host.lower()
        is_new = host not in self.blocked_hosts and len(self.blocked_hosts) < 20
        if is_new and _OUTSIDE_HOST.fullmatch(host):
            self.blocked_hosts.append(host)


@contextmanager
def open_session(runnable: Runnable) -> Iterator[Session]:
    virtualenv, runner = runnable.virtualenv, _runner_folder()
    placeholders = dict.fromkeys(runnable.profile.key_variables, "placeholder")
    ours, theirs = socket.socketpair()
    with ExitStack() as stack:
        stack.enter_context(ours)
        with theirs:
            command = Command(
                [virtualenv.executable, "-B", "-m", RUNNER_PACKAGE, str(theirs.fileno())],
                readable=[*virtualenv.folders, runner],
                programs=[folder / "bin" for folder in (virtualenv.own, virtualenv.dependencies)],
                variables={**placeholders, **_VARIABLES, "PYTHONPATH": str(runner)},
                inherited=[theirs.fileno()],
            )
            process = stack.enter_context(runnable.sandbox.start(command))
        yield Session(runnable, process, ours, stack)


def _judge(outcome: Json | Failure, ticket: Ticket) -> Episode:
    """The gateway's record overrules whatever the framework scored."""
    transcript = list(ticket.transcript)
    if isinstance(outcome, SandboxStopped):
        return Episode(transcript, failure=outcome)
    if ticket.model_error:
        return Episode(transcript, failure=Failure(ticket.model_error), model_failed=True)
    if ticket.overrun:
        remedy = "Give the environment a turn limit, so that it ends whatever the model says."
        return Episode(transcript, failure=Failure(ticket.overrun, remedy=remedy))
    was_graded = not isinstance(outcome, Failure) or outcome.in_grader
    if was_graded and not transcript:
        remedy = "Call the model through the client that the framework passes in."
        return Episode(transcript, failure=Failure("The model was never called.", remedy=remedy))
    if isinstance(outcome, Failure):
        return Episode(transcript, failure=outcome)
    if not _is_finite(outcome.get("reward")):
        message = f"The reward is {one_line(str(outcome.get('reward')), 30)}, not a finite number."
        return Episode(transcript, failure=Failure(message, remedy="Return a finite reward."))
    reported = outcome.get("metrics")
    metrics = list(reported.items())[:MAX_METRICS] if isinstance(reported, dict) else []
    return Episode(
        transcript,
        reward=float(outcome["reward"]),
        metrics={one_line(name, 100): float(value) for name, value in metrics if _is_finite(value)},
    )


def _is_finite(value: object) -> bool:
    """And small enough that sums and squares of it stay finite."""
    return isinstance(value, int | float) and abs(value) < MAX_REWARD


def _stopwatch() -> Callable[[], float]:
    start = time.monotonic()
    return lambda: time.monotonic() - start


def _receive_listener(connection: socket.socket, process: Process, seconds: int) -> socket.socket:
    connection.settimeout(seconds)
    try:
        _, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
        if descriptors:
            connection.settimeout(None)
            return socket.socket(fileno=descriptors[0])
    except TimeoutError:
        process.time_out(seconds, awaited="start")
    except OSError:
        pass
    raise stopped(process)


def _runner_folder() -> Path:
    """A copy of the runner alone, readable by the sandbox's uid however rlhub was installed."""
    files = sorted(Path(rlhub.runner.__file__).parent.glob("*.py"))

    def fill(folder: Path) -> None:
        (folder / RUNNER_PACKAGE).mkdir()
        for file in files:
            shutil.copyfile(file, folder / RUNNER_PACKAGE / file.name)

    key = cache_key([f"{digest_of_file(file)} {file.name}" for file in files])
    return cached_folder(cache_area("runners"), key[:16], fill)
