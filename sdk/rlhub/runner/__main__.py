"""Answers the host's requests; see protocol.py."""

import asyncio
import importlib
import json
import os
import random
import socket
import sys
import threading
import traceback
from typing import Any

from .adapter import KEY_VARIABLE, Adapter, AdapterFactory, EpisodeFailed, Needs
from .protocol import ADAPTERS, VERSION, Json, encode

LOOPBACK = "127.0.0.1"


class Runner:
    adapter: Adapter
    tasks: list[Any]

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._requests = channel.makefile("rb")
        self._sending = threading.RLock()
        self._gateway = self._open_gateway()
        sys.addaudithook(self._report_lookup)

    def _open_gateway(self) -> str:
        with socket.create_server((LOOPBACK, 0)) as listener:
            socket.send_fds(self._channel, [b"\0"], [listener.fileno()])
            address = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        # As a proxy the gateway relays nothing, but learns which hosts any program wanted.
        for name in ("http_proxy", "https_proxy"):
            os.environ[name] = os.environ[name.upper()] = address
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{LOOPBACK},localhost"
        os.environ[KEY_VARIABLE] = "placeholder"
        return address

    def _report_lookup(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0]:
            host = arguments[0]
            self._send({"host": host.decode() if isinstance(host, bytes) else host})

    def _send(self, message: Json) -> None:
        with self._sending:
            self._channel.sendall(encode(message))

    def _receive(self) -> Json:
        line = self._requests.readline()
        if not line:
            os._exit(0)
        request: Json = json.loads(line)
        if request["protocol"] != VERSION:
            sys.exit(f"The host speaks protocol {request['protocol']}, the runner {VERSION}.")
        return request

    def serve(self) -> None:
        # Loading comes before any event loop: packages start loops of their own as they load.
        while (request := self._receive())["op"] != "play":
            try:
                result = self._load(request) if request["op"] == "load" else self._list(request)
                self._send({"id": request["id"], "result": result})
            except (Exception, SystemExit) as error:
                self._send({"id": request["id"], "failure": describe_failure(error)})
        asyncio.run(self._play_all(request))

    def _load(self, request: Json) -> Json:
        random.seed(0)
        module, name = ADAPTERS[request["adapter"]]
        factory: AdapterFactory = getattr(importlib.import_module(f".{module}", __package__), name)
        self.adapter = factory(request["module"], request["arguments"])
        return self.adapter.describe()

    def _list(self, request: Json) -> Json:
        self.tasks, count = self.adapter.list_tasks(request["limit"])
        return {
            "count": count,
            "tasks": [self.adapter.to_json(task) for task in self.tasks],
            "references": [self.adapter.reference_reply(task) for task in self.tasks],
        }

    async def _play_all(self, request: Json) -> None:
        playing = set()
        while True:
            episode = asyncio.create_task(self._play(request))
            playing.add(episode)
            episode.add_done_callback(playing.discard)
            request = await asyncio.to_thread(self._receive)

    async def _play(self, request: Json) -> None:
        try:
            random.seed(request["seed"])
            given = request["task"]
            if isinstance(given, int):
                task = self.tasks[given]
            else:
                task = self.adapter.from_json(given, self.tasks[0])
            score = await self.adapter.play(task, f"{self._gateway}/{request['token']}/v1")
            result = {"reward": float(score.reward), "metrics": score.metrics}
            self._send({"id": request["id"], "result": result})
        except (Exception, SystemExit) as error:
            self._send({"id": request["id"], "failure": describe_failure(error)})


def describe_failure(error: BaseException) -> Json:
    if isinstance(error, Needs):
        return {"message": f"It needs {error}.", "needs": str(error)}
    if isinstance(error, EpisodeFailed):
        return {"message": str(error), "trace": error.trace, "in_grader": error.in_grader}
    trace = "".join(traceback.format_exception(error))
    return {"message": f"{type(error).__name__}: {error}", "trace": trace}


if __name__ == "__main__":
    host_channel = socket.socket(fileno=int(sys.argv[1]))
    host_channel.set_inheritable(False)
    Runner(host_channel).serve()
