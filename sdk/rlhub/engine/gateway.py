"""The only thing that a sandbox can talk to: an OpenAI-compatible door to each episode's policy."""

import contextlib
import json
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler
from typing import Any

from rlhub.engine.policies import ModelError, Policy
from rlhub.engine.tickets import Ticket
from rlhub.runner.adapter import MODEL
from rlhub.runner.protocol import Json

MAX_CONNECTIONS = 64
MAX_REQUEST_BYTES = 16 << 20


class Gateway:
    def __init__(self, listener: socket.socket, on_blocked: Callable[[str], None]) -> None:
        self.tickets: dict[str, Ticket] = {}
        self.on_blocked = on_blocked
        self._listener = listener
        self._closed = threading.Event()
        self._places = threading.Semaphore(MAX_CONNECTIONS)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    @contextlib.contextmanager
    def admit(self, policy: Policy) -> Iterator[Ticket]:
        """A ticket whose token works until the block ends."""
        ticket = Ticket(policy)
        self.tickets[ticket.token] = ticket
        try:
            yield ticket
        finally:
            del self.tickets[ticket.token]

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            self._listener.settimeout(0.25)
            while not self._closed.is_set():
                if self._places.acquire(timeout=0.25):
                    try:
                        connection, _ = self._listener.accept()
                    except TimeoutError:
                        self._places.release()
                    else:
                        threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        # Nothing that the sandbox sent may reach the worker's log, not even in a traceback.
        with connection, contextlib.suppress(Exception):
            _Handler(connection, self)
        self._places.release()


class _Handler(BaseHTTPRequestHandler):
    timeout = 60

    def __init__(self, connection: socket.socket, gateway: Gateway) -> None:
        self._gateway = gateway
        super().__init__(connection, ("sandbox", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _block(self) -> None:
        if wanted := re.match(r"(?:\w+://)?([\w.-]+)", self.path):
            self._gateway.on_blocked(wanted[1])
        self._refuse(403, "The sandbox has no network.")

    do_CONNECT = do_GET = do_HEAD = do_PUT = do_DELETE = _block

    def do_POST(self) -> None:
        route = re.fullmatch(r"/([\w-]+)/v1(/.*)", self.path)
        ticket = self._gateway.tickets.get(route[1]) if route else None
        if route is None or ticket is None:
            return self._block()
        request = self._read_request()
        if route[2] != "/chat/completions" or request is None:
            return self._refuse(400, "The gateway takes chat completion requests of up to 16 MiB.")
        try:
            completion = _completion(ticket.call(request))
        except ModelError as error:
            # Not 5xx: the gateway has retried already, and clients would retry again.
            return self._refuse(424, str(error))
        if request.get("stream"):
            return self._send(200, "text/event-stream", _events(completion))
        return self._send(200, "application/json", json.dumps(completion))

    def _read_request(self) -> Json | None:
        with contextlib.suppress(ValueError, RecursionError):
            length = int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(length) if 0 < length <= MAX_REQUEST_BYTES else b""
            match request := json.loads(body):
                case {"messages": [_, *_] as said} if all(isinstance(one, dict) for one in said):
                    return dict(request)
        return None

    def _refuse(self, status: int, message: str) -> None:
        self._send(status, "application/json", json.dumps({"error": {"message": message}}))

    def _send(self, status: int, content_type: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode("ascii"))


def _completion(response: Json) -> Json:
    """Only the reply and its token counts go in: nothing else that the endpoint said."""
    choice = response["choices"][0]
    message = {**choice["message"], "role": "assistant"}
    usage = response.get("usage")
    counts = {
        name: usage[name] if isinstance(usage, dict) and isinstance(usage.get(name), int) else 0
        for name in ("prompt_tokens", "completion_tokens", "total_tokens")
    }
    return {
        "id": "completion",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": MODEL,
        "choices": [
            {"index": 0, "message": message, "finish_reason": choice.get("finish_reason") or "stop"}
        ],
        "usage": counts,
    }


def _events(completion: Json) -> str:
    """A whole reply as a stream of one chunk."""
    choice = dict(completion["choices"][0])
    delta = choice["delta"] = dict(choice.pop("message"))
    if calls := delta.get("tool_calls"):
        delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
    chunk = {**completion, "object": "chat.completion.chunk", "choices": [choice]}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
