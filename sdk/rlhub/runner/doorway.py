"""The sandbox's one way out: a socket on its own loopback, which the host's gateway serves."""

import asyncio
import json
import os
import socket
from urllib.parse import urlsplit

from .protocol import Json

LOOPBACK = "127.0.0.1"


def open_doorway(channel: socket.socket) -> str:
    """Hands the listening socket to the host, and gives the gateway's address."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        socket.send_fds(channel, [b"\0"], [listener.fileno()])
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    # As a proxy, the gateway learns which hosts any program wants, and relays only to allowed ones.
    for name in ("http_proxy", "https_proxy"):
        os.environ[name] = os.environ[name.upper()] = address
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{LOOPBACK},localhost"
    return address


async def ask_model(base_url: str, messages: list[Json]) -> str:
    response = await complete(base_url, {"messages": messages})
    return str(response["choices"][0]["message"].get("content") or "")


async def complete(base_url: str, request: Json) -> Json:
    """A chat completion, for frameworks that bring no client of their own."""
    url, body = urlsplit(base_url), json.dumps(request).encode()
    reader, writer = await asyncio.open_connection(url.hostname, url.port)
    head = f"POST {url.path}/chat/completions HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
    writer.write(head.encode() + body)
    answer: Json = json.loads((await reader.read()).partition(b"\r\n\r\n")[2])
    writer.close()
    if "error" in answer:
        raise RuntimeError(answer["error"]["message"])
    return answer
