"""The host's record of one episode's calls to its policy."""

import json
import secrets
import threading
import time

from rlhub.engine.policies import ModelError, Policy
from rlhub.runner.protocol import Json

MAX_CALLS = 200
MAX_TRANSCRIPT_BYTES = 32 << 20
# The environment chooses the conversation. The run alone chooses the model and its sampling.
_RELAYED = ("messages", "tools", "tool_choice", "parallel_tool_calls", "response_format", "stop")


class Ticket:
    def __init__(self, policy: Policy) -> None:
        self.token = secrets.token_urlsafe(24)
        self.transcript: list[Json] = []
        """One entry for each call, in the form that docs/api.md gives."""
        self.model_error = ""
        self.overrun = ""
        self._policy = policy
        self._one_call_at_a_time = threading.Lock()
        self._last_messages: list[Json] = []
        self._bytes = 0
        self._spent = 0.0
        self._resumed: float | None = time.monotonic()

    @property
    def seconds_spent(self) -> float:
        """Time that the environment has had, which excludes waiting for the policy."""
        spent, resumed = self._spent, self._resumed
        return spent if resumed is None else spent + time.monotonic() - resumed

    def call(self, request: Json) -> Json:
        with self._one_call_at_a_time:
            if len(self.transcript) >= MAX_CALLS:
                self.overrun = f"The episode did not end within {MAX_CALLS} model calls."
            if self._bytes > MAX_TRANSCRIPT_BYTES:
                self.overrun = f"The transcript grew past {MAX_TRANSCRIPT_BYTES >> 20} MiB."
            if self.overrun or self.model_error:
                raise ModelError(self.overrun or self.model_error)
            spent, self._resumed = self.seconds_spent, None
            self._spent = spent
            try:
                response = self._policy.complete(
                    {key: request[key] for key in _RELAYED if request.get(key) not in (None, [])}
                )
            except ModelError as error:
                self.model_error = str(error)
                raise
            finally:
                self._resumed = time.monotonic()
            self._record(request["messages"], response)
            return response

    def _record(self, messages: list[Json], response: Json) -> None:
        kept = len(self._last_messages)
        if messages[:kept] != self._last_messages:
            kept = 0
        choice = response["choices"][0]
        entry = {
            "kept": kept,
            "messages": messages[kept:],
            "reply": choice["message"],
            "finish_reason": choice.get("finish_reason"),
            "usage": response.get("usage"),
        }
        self._bytes += len(json.dumps(entry))
        self._last_messages = messages
        self.transcript.append(entry)
