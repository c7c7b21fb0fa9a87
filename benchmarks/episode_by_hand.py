"""One episode of a classic verifiers environment, with nothing of the hub's.

It is started in a network namespace of its own, so its scripted model is all that it can reach.
"""

import asyncio
import fcntl
import json
import os
import socket
import struct
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import verifiers as vf

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", "content": "<answer>1</answer>"}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        head = {"id": "1", "object": "chat.completion", "created": 0, "model": "m"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({**head, "choices": [choice]}).encode())


def main(name: str) -> None:
    with socket.socket() as any_socket:  # a new namespace's loopback is down
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    server = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.update(MODEL_KEY="none", no_proxy="127.0.0.1")
    url = f"http://127.0.0.1:{server.server_port}/v1"
    client = vf.ClientConfig(api_base_url=url, api_key_var="MODEL_KEY", max_retries=0)
    environment = vf.load_environment(name)
    results = asyncio.run(environment.evaluate(client=client, model="m", num_examples=1))
    (episode,) = results["outputs"]
    if episode.get("error") or not episode["completion"]:
        sys.exit(f"The episode was not played: {episode.get('error')}")


if __name__ == "__main__":
    main(sys.argv[1])
