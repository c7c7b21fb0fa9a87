"""What acts in an episode: it takes a chat completion request and gives the response."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

from rlhub.runner.protocol import Json

SHRUG = "I do not know."
_PLAIN_VALUES = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


class ModelError(Exception):
    """The model gave no reply. The message is ours: an endpoint's own words may hold its key."""


class Policy(Protocol):
    def complete(self, request: Json) -> Json:
        """A response whose first choice has a message, or ModelError."""


@dataclass(frozen=True)
class Script:
    """Says the same thing every turn, after one call to a tool if asked to try one."""

    reply: str = SHRUG
    tries_a_tool: bool = False

    def complete(self, request: Json) -> Json:
        message: Json = {"role": "assistant", "content": self.reply}
        has_spoken = any(one.get("role") == "assistant" for one in request["messages"])
        if self.tries_a_tool and not has_spoken and (call := _call_first_tool(request)):
            message["tool_calls"] = [call]
        reason = "tool_calls" if "tool_calls" in message else "stop"
        return {"choices": [{"message": message, "finish_reason": reason}]}


def _call_first_tool(request: Json) -> Json | None:
    match request.get("tools"):
        case [{"function": {"name": str(name)} as function}, *_]:
            arguments = json.dumps(_plain_arguments(function.get("parameters")))
            call = {"name": name, "arguments": arguments}
            return {"id": "call_1", "type": "function", "function": call}
    return None


def _plain_arguments(schema: object) -> Json:
    match schema:
        case {"properties": dict(properties), "required": list(required)}:
            return {name: _plain_value(one) for name, one in properties.items() if name in required}
    return {}


def _plain_value(schema: object) -> Any:
    match schema:
        case {"enum": [first, *_]}:
            return first
        case {"type": str(kind)}:
            return _PLAIN_VALUES.get(kind, "1")
    return "1"
