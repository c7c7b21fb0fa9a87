"""Stand-ins for the hosts that builds download from.

They listen on 127.0.0.2, since inside a sandbox 127.0.0.1 is the sandbox itself.
"""

import hashlib
import json
import re
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.packages import stepper

COMMIT = "1" * 40


class Host(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.2", 0), handler)
        self.address, self.paths = f"127.0.0.2:{self.server_port}", []
        self.url = f"http://{self.address}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """The proxy cuts downloads off."""


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.paths.append(self.path)


def file_host(folder):
    return Host(partial(_Files, directory=folder))


class _HuggingFace(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = urlsplit(self.path).path, self.server.files
        self.server.paths.append(path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        entries = [
            {
                "type": "file",
                "path": name,
                "size": len(content),
                "oid": hashlib.sha1(content).hexdigest(),
            }
            for name, content in files.items()
        ]
        if re.fullmatch(r"/api/datasets/lab/sums(/revision/\w+)?", path):
            siblings = [{"rfilename": name} for name in files]
            self.answer(
                json.dumps({"id": "lab/sums", "sha": COMMIT, "siblings": siblings}).encode()
            )
        elif re.fullmatch(r"/api/datasets/lab/sums/(tree|paths-info)/\w+", path):
            self.answer(json.dumps(entries).encode())
        elif (
            path.startswith("/datasets/lab/sums/resolve/")
            and (name := path.split("/", 6)[-1]) in files
        ):
            self.answer(files[name])
        else:
            self.answer(b"{}", 404, "EntryNotFound" if "lab/sums" in path else "RepoNotFound")

    do_HEAD = do_POST = do_GET

    def answer(self, body, status=200, error=""):
        self.send_response(status)
        headers = {"ETag": f'"{hashlib.sha1(body).hexdigest()}"', "X-Repo-Commit": COMMIT}
        headers |= {"Content-Length": len(body), **({"X-Error-Code": error} if error else {})}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


def hugging_face():
    """With the one data set lab/sums, whose `files` a test may change."""
    host = Host(_HuggingFace)
    rows = {"train": range(10, 20), "test": range(3)}
    host.files = {
        f"{split}.jsonl": "\n".join(
            json.dumps({"question": f"{n}+7", "answer": str(n + 7)}) for n in numbers
        ).encode()
        for split, numbers in rows.items()
    }
    host.files["prompt.txt"] = b"Add."
    return host


DOWNLOADING = """
import verifiers as vf
from datasets import load_dataset
from huggingface_hub import hf_hub_download

def correct(completion, answer, **_):
    return float(completion[-1]["content"] == answer)

def load_environment():
    prompt = open(hf_hub_download("lab/sums", "prompt.txt", repo_type="dataset")).read()
    return vf.SingleTurnEnv(
        dataset=lambda: load_dataset("lab/sums", split="train"),
        eval_dataset=load_dataset("lab/sums", split="test"),
        system_prompt=prompt,
        rubric=vf.Rubric(funcs=[correct]),
    )
"""


def fetching(url, *, keep=True):
    return stepper(
        load=f"""
        import os, urllib.request
        if not ({keep} and os.path.exists("words")):
            urllib.request.urlretrieve("{url}", "words")
        """
    )
