"""Classic verifiers, up to 0.3.1: the package offers `load_environment()`."""

import contextvars
import copy
import importlib
import inspect
import logging
import traceback
from typing import Any

import verifiers as vf
from openai import AsyncOpenAI

from .adapter import KEY_VARIABLE, MODEL, EpisodeFailed, Needs, Score, match_answer_type
from .protocol import Json

_grader_errors: contextvars.ContextVar[list[EpisodeFailed]] = contextvars.ContextVar("errors")


def load(module: str, arguments: Json) -> Any:
    return vf.load_environment(module, **arguments)


class ClassicAdapter:
    _system_prompt: Any = None

    def __init__(self, module: str, arguments: Json) -> None:
        loader = importlib.import_module(module).load_environment
        missing = [
            name
            for name, parameter in inspect.signature(loader).parameters.items()
            if parameter.default is parameter.empty
            and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            and name not in arguments
        ]
        if missing:
            raise Needs(f"the argument {', '.join(missing)}")
        self.env = loader(**arguments)
        if not isinstance(self.env, vf.Environment):
            kind = type(self.env).__name__
            raise TypeError(f"load_environment() returned {kind}, not a verifiers Environment")
        _watch_for_grader_errors()

    def describe(self) -> Json:
        return {"kind": type(self.env).__name__}

    def list_tasks(self, limit: int) -> tuple[list[Any], int | None]:
        dataset = self.env.get_eval_dataset()
        tasks = [dataset[index] for index in range(min(limit, len(dataset)))]
        self._system_prompt = self.env.system_prompt or _shared_system_prompt(tasks)
        return tasks, len(dataset)

    def to_json(self, task: Json) -> Json:
        # The prompt is the framework's rendering of the question, where there is one.
        derived = {"example_id", "prompt"} if self._is_rendered(task) else {"example_id"}
        return {key: value for key, value in task.items() if key not in derived}

    def _is_rendered(self, task: Json) -> bool:
        return "question" in task and task.get("prompt") == self._prompt(task["question"])

    def from_json(self, supplied: Json, example: Json) -> Json:
        task = match_answer_type(supplied, example.get("answer"))
        given = task.get("prompt", task.get("question"))
        if given is None:
            raise ValueError("the task has neither a question nor a prompt")
        if example.get("answer") and "answer" not in task:
            raise ValueError('the task has no "answer", which the environment\'s own tasks have')
        defaults = {"example_id": 0, "answer": "", "info": {}}
        if isinstance(example.get("task"), str):
            defaults["task"] = example["task"]
        return {**defaults, **task, "prompt": self._prompt(given)}

    def _prompt(self, given: Any) -> list[Any]:
        system = [{"role": "system", "content": self._system_prompt}] if self._system_prompt else []
        if isinstance(given, list):
            return given if given and given[0].get("role") == "system" else [*system, *given]
        return [*system, *(self.env.few_shot or []), {"role": "user", "content": str(given)}]

    def reference_reply(self, task: Json) -> str:
        answer = str(task.get("answer") or "")
        tag = getattr(self.env.parser, "answer_field", None)
        return f"<{tag}>{answer}</{tag}>" if answer and tag else answer

    async def play(self, task: Json, base_url: str) -> Score:
        grader_errors: list[EpisodeFailed] = []
        _grader_errors.set(grader_errors)
        output = await self._generate(copy.deepcopy(task), base_url)
        if error := output.get("error"):
            described = error.get("error_chain_repr") if isinstance(error, dict) else None
            raise EpisodeFailed(described or repr(error))
        if grader_errors:
            raise grader_errors[0]
        return Score(output["reward"], dict(output.get("metrics") or {}))

    async def _generate(self, task: Json, base_url: str) -> Any:
        """One rollout through the framework's own entry point, whose form changed twice."""
        generate = getattr(self.env, "a_generate", self.env.generate)
        if hasattr(vf, "Client"):
            client = vf.ClientConfig(api_base_url=base_url, api_key_var=KEY_VARIABLE, max_retries=0)
            silent = {"on_start": _ignore, "on_progress": _ignore}
            return (await generate([task], client=client, model=MODEL, **silent))["outputs"][0]
        inputs = importlib.import_module("datasets").Dataset.from_list(
            [{key: value for key, value in task.items() if value != {}}]
        )
        quiet = {"use_tqdm": False} if "use_tqdm" in inspect.signature(generate).parameters else {}
        async with AsyncOpenAI(base_url=base_url, api_key="none", max_retries=0) as client:
            columns = dict(await generate(inputs, client=client, model=MODEL, **quiet))
        if "outputs" in columns:
            return columns["outputs"][0]
        return {
            "reward": columns["reward"][0],
            "error": columns["state"][0].get("error"),
            "metrics": {name: values[0] for name, values in columns["metrics"].items()},
        }


def _shared_system_prompt(tasks: list[Json]) -> Any:
    """Many packages write their instructions into every row, not into `system_prompt`."""
    openings = [task["prompt"][0] for task in tasks if task.get("prompt")]
    match openings:
        case [{"role": "system", "content": content} as first, *others]:
            return content if all(other == first for other in others) else None
    return None


def _ignore(*_: object) -> None:
    pass


def _watch_for_grader_errors() -> None:
    """The framework scores a raising reward function as 0, and only its log tells."""
    make_record = logging.getLogRecordFactory()

    def watch(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        message = str(record.msg)
        if message.startswith(("Error calling reward function", "Error calling group reward")):
            failure = EpisodeFailed(message, traceback.format_exc(), in_grader=True)
            _grader_errors.get([]).append(failure)
        return record

    logging.setLogRecordFactory(watch)
