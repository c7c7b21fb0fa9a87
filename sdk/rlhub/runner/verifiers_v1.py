"""verifiers v1, from 0.4.0: the package exports a `Taskset`."""

import asyncio
import contextlib
import hashlib
import importlib
import itertools
import sys
import tempfile
from pathlib import Path
from typing import Any

from verifiers.v1.clients import ModelContext
from verifiers.v1.configs.agent import agent_config_fields
from verifiers.v1.configs.client import EvalClientConfig
from verifiers.v1.runtimes.subprocess import SubprocessRuntime
from verifiers.v1.utils import loaders

from .adapter import KEY_VARIABLE, MODEL, EpisodeFailed, Needs, Score, match_answer_type
from .protocol import Json

_MAX_COUNTED_TASKS = 100_000


def load(module: str, arguments: Json) -> Any:
    config = loaders.resolve_env_config({"taskset": {**arguments, "id": module}})
    return loaders.load_environment(config)


class V1Adapter:
    def __init__(self, module: str, arguments: Json) -> None:
        # The framework's loader reports any missing import as "taskset not found".
        importlib.import_module(module)
        SubprocessRuntime.prepare_uv_script = _prepare_script_without_installing
        taskset = {**arguments, "id": module}
        seats = agent_config_fields(loaders.resolve_env_config({"taskset": taskset}))
        if len(seats) > 1:
            raise Needs(f"a model for each of {', '.join(seats)}")
        overrides = {name: _local_seat(seat, module) for name, seat in seats.items()}
        self.env = loaders.load_environment(
            loaders.resolve_env_config({"taskset": taskset, **overrides})
        )
        self._resources = contextlib.AsyncExitStack()
        self._serving: asyncio.Future[None] | None = None

    def describe(self) -> Json:
        return {"kind": type(self.env.taskset).__name__}

    def list_tasks(self, limit: int) -> tuple[list[Any], int | None]:
        remaining = iter(self.env.taskset)
        tasks = list(itertools.islice(remaining, limit))
        if any(task.NEEDS_CONTAINER or task.data.image for task in tasks):
            raise Needs("a container")
        if not self.env.taskset.bounded:
            return tasks, None
        count = len(tasks) + sum(1 for _ in itertools.islice(remaining, _MAX_COUNTED_TASKS))
        return tasks, count if count < _MAX_COUNTED_TASKS else None

    def to_json(self, task: Any) -> Json:
        stated = task.data.model_fields_set - {"idx"}
        return dict(task.data.model_dump(mode="json", include=stated))

    def from_json(self, supplied: Json, example: Any) -> Any:
        data_type = type(example.data)
        fields = dict(match_answer_type(supplied, getattr(example.data, "answer", None)))
        if "question" in fields and "question" not in data_type.model_fields:
            fields.setdefault("prompt", fields.pop("question"))
        task = example.with_data()
        task.data = data_type.model_validate(
            {"idx": 0, "system_prompt": example.data.system_prompt, **fields}
        )
        return task

    def reference_reply(self, task: Any) -> str:
        return str(getattr(task.data, "answer", None) or "")

    async def play(self, task: Any, base_url: str) -> Score:
        if self._serving is None:
            self._serving = asyncio.ensure_future(
                self._resources.enter_async_context(self.env.serving())
            )
        await self._serving
        client = EvalClientConfig(base_url=base_url, api_key_var=KEY_VARIABLE)
        episode = await self.env.run_episode(task, ModelContext(model=MODEL, client=client))
        if not episode.ok:
            errors = [
                *(error for trace in episode.traces for error in trace.errors),
                *episode.errors,
            ]
            error = errors[0]
            raise EpisodeFailed(
                f"{error.type}: {error.message}",
                error.traceback or "",
                in_grader=error.type == "TaskError" and " scoring" in error.message,
            )
        rewards = [trace.reward for trace in episode.traces]
        return Score(sum(rewards) / len(rewards), dict(episode.traces[-1].metrics))


def _local_seat(seat: Any, module: str) -> Json:
    """The defaults are Prime's hosted runtime and a shell; take a subprocess and a chat loop."""
    overrides: Json = {"runtime": {"type": "subprocess"}}
    if seat.harness is None and loaders.default_harness_id(module) != module:
        overrides["harness"] = {"id": "null"}
    return overrides


async def _prepare_script_without_installing(
    runtime: Any, script: str | bytes, env: object = None, *, activate: bool = True
) -> list[str]:
    """A harness is a script whose needs the framework would download; the build has them."""
    source = script.encode() if isinstance(script, str) else script
    path = Path(tempfile.gettempdir(), f"{hashlib.sha256(source).hexdigest()}.py")
    if not path.exists():
        path.write_bytes(source)
    return [sys.executable, str(path)]
