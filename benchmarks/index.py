"""The index page and resolve, against devpi-server's page for a project of as many releases."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
from uv import find_uv_bin

from benchmarks.hubs import FULL, filled_hub, some_environments
from benchmarks.load import free_port, medians_in_turn, requests_a_second, serving
from benchmarks.ratios import Ratio
from tests.support.packages import make_wheel

PROJECTS, RELEASES_EACH = 20, 10
AS_PIP = {
    "Accept": "application/vnd.pypi.simple.v1+json, "
    "application/vnd.pypi.simple.v1+html; q=0.1, text/html; q=0.01",
    "User-Agent": "pip/26.1 " + json.dumps({"installer": {"name": "pip"}}),
}


def measure(scratch: Path) -> list[Ratio]:
    with filled_hub(scratch, FULL) as hub:
        many = some_environments(hub, 1000)
        few, names = many[:PROJECTS], [one["name"] for one in many[:PROJECTS]]
        pages = [f"/{one['owner']}/-/simple/{one['name']}/" for one in few]
        resolves = [f"/api/v1/resolve?ref={one['ref']}" for one in few]
        signed = {"Authorization": f"Bearer {hub.token}"}
        rate, unasked = partial(requests_a_second, scratch), iter(range(10**9))

        def first_time() -> float:
            fresh = [f"/api/v1/resolve?ref={one['ref']}&n={next(unasked)}" for one in many * 10]
            return rate(hub.url, fresh, signed)

        with _devpi(scratch, names) as devpi:
            theirs, *ours = medians_in_turn(
                partial(rate, devpi, [f"/root/all/+simple/{name}/" for name in names], AS_PIP),
                partial(rate, hub.url, pages, AS_PIP),
                partial(rate, hub.url, resolves, {}),
                partial(rate, hub.url, resolves, signed),
                first_time,
            )
    targets = {"Index page": 3, "Resolve": 3, "Resolve, with a token": 3}
    targets["Resolve, with a token, never asked before"] = 0
    return [
        Ratio(work, figure, "devpi-server's project page", theirs, "requests/s", at_least=target)
        for (work, target), figure in zip(targets.items(), ours, strict=True)
    ]


@contextmanager
def _devpi(scratch: Path, names: Sequence[str]) -> Iterator[str]:
    """As it comes, but with no mirror of PyPI: it has no host to reach."""
    tools, state = scratch / "devpi", f"--serverdir={scratch / 'devpi-state'}"
    uv, port = [find_uv_bin(), "--quiet", "--no-config"], free_port()
    subprocess.run([*uv, "venv", "--no-project", tools], check=True)
    subprocess.run([*uv, "pip", "install", f"--python={tools}", "devpi-server"], check=True)
    init = [tools / "bin/devpi-init", state, "--no-root-pypi", "--root-passwd=bench"]
    subprocess.run(init, check=True, capture_output=True)
    options = [state, "--host=127.0.0.1", f"--port={port}", "--offline-mode"]
    origin = f"http://127.0.0.1:{port}"
    with serving([tools / "bin/devpi-server", *options], origin):
        _upload(scratch, origin, names)
        yield origin


def _upload(scratch: Path, origin: str, names: Sequence[str]) -> None:
    with httpx.Client(base_url=origin, headers={"Accept": "application/json"}) as client:
        login = client.post("/+login", json={"user": "root", "password": "bench"})
        client.auth = httpx.BasicAuth("root", login.json()["result"]["password"])
        client.put("/root/all", json={"bases": []}).raise_for_status()
        for name in names:
            for version in (f"1.{minor}.0" for minor in range(RELEASES_EACH)):
                wheel = make_wheel(scratch / "wheels", name, version)
                fields = {":action": "file_upload", "name": name, "version": version}
                file = {"content": (wheel.name, wheel.read_bytes())}
                client.post("/root/all/", data=fields, files=file).raise_for_status()
        page = client.get(f"/root/all/+simple/{names[0]}/", headers=AS_PIP)
        assert len(page.json()["files"]) == RELEASES_EACH
