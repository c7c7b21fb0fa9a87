"""The hub's REST API, from Python. Results are the API's own JSON objects."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from rlhub.credentials import find_credentials
from rlhub.digests import digest_of_file
from rlhub.errors import ApiError, RlhubError, Unavailable
from rlhub.references import Reference

Json = dict[str, Any]


class Client:
    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        """The defaults are RLHUB_URL and RLHUB_TOKEN, then what `rlhub login` saved."""
        self.url, token = find_credentials(url, token)
        if not (token.isascii() and token.isprintable()):
            raise RlhubError("The token holds characters that no token has: copy it again.")
        try:
            base = httpx.URL(f"{self.url}/api/v1/")
            if base.scheme not in ("http", "https") or not base.host or (base.port or 0) > 65535:
                raise ValueError(self.url)
        except (httpx.InvalidURL, ValueError):
            raise RlhubError(
                f"{self.url!r} is not a hub's address: write it like http://127.0.0.1:8000."
            ) from None
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(300, connect=10),
        )

    def whoami(self) -> Json:
        return self._call("GET", "me")

    def resolve(self, ref: str) -> Json:
        """The release that a reference means now."""
        return self._call("GET", "resolve", params={"ref": str(Reference.parse(ref))})

    def search(self, query: str = "", tags: Sequence[str] = ()) -> Iterator[Json]:
        return self._pages("environments", {"q": query, "tag": list(tags)})

    def releases(self, ref: str) -> Iterator[Json]:
        return self._pages(f"{_environment(ref)}/releases", {})

    def publish(
        self, ref: str, wheel: Path, source: Path | None = None, *, private: bool = False
    ) -> Json:
        with ExitStack() as stack:
            files = {
                field: (path.name, stack.enter_context(path.open("rb")))
                for field, path in {"wheel": wheel, "source": source}.items()
                if path
            }
            data = {"visibility": "private"} if private else {}
            return self._call("POST", f"{_environment(ref)}/releases", files=files, data=data)

    def readme(self, release: Json) -> str:
        return str(self._call("GET", _release(release))["readme"])

    def checks(self, release: Json) -> Json:
        return self._call("GET", f"{_release(release)}/checks")

    def recheck(self, release: Json) -> Json:
        return self._call("POST", f"{_release(release)}/checks")

    def url_of(self, file: Json) -> str:
        """At this client's address for the hub, so the token goes nowhere else."""
        return f"{self.url}/api/v1/{file['url'].partition('/api/v1/')[2]}"

    def download(self, file: Json, folder: Path) -> Path:
        """Save a release's wheel (pass the release) or its `source`, checking the digest."""
        destination = folder / Path(file["filename"]).name
        with (
            self._reaching(),
            self._http.stream("GET", self.url_of(file), follow_redirects=True) as response,
        ):
            if response.status_code != 200:
                response.read()
                self._parse(response)
            with destination.open("wb") as output:
                for chunk in response.iter_bytes():
                    output.write(chunk)
        if digest_of_file(destination) != file["digest"]:
            destination.unlink()
            raise RlhubError(
                f"{destination.name} does not have the digest that the hub recorded, so it was "
                "discarded: try again, and tell the operator if it stays so."
            )
        return destination

    def push_taskset(self, ref: str, file: Path, *, name: str, held_out: bool) -> Json:
        with file.open("rb") as stream:
            return self._call(
                "POST",
                f"{_environment(ref)}/tasksets",
                files={"file": (file.name, stream)},
                data={"name": name, "held_out": held_out},
            )

    def tasksets(self, ref: str) -> Iterator[Json]:
        return self._pages(f"{_environment(ref)}/tasksets", {})

    def tasks(self, ref: str, taskset: str) -> Iterator[Json]:
        return self._pages(f"{_environment(ref)}/tasks", {"taskset": taskset})

    def start_run(
        self,
        ref: str,
        *,
        taskset: str,
        model: str,
        base_url: str,
        api_key: str = "",
        sampling: Json | None = None,
        concurrency: int = 4,
    ) -> Json:
        run = {"ref": ref, "taskset": taskset, "model": model, "base_url": base_url}
        settings = {"api_key": api_key, "sampling": sampling or {}, "concurrency": concurrency}
        return self._call("POST", "runs", json={**run, **settings})

    def run(self, run_id: str) -> Json:
        return self._call("GET", f"runs/{quote(run_id, safe='')}")

    def episodes(self, run_id: str) -> Iterator[Json]:
        return self._pages(f"runs/{quote(run_id, safe='')}/episodes", {})

    def leaderboard(self, ref: str, taskset: str) -> Iterator[Json]:
        return self._pages("leaderboard", {"ref": str(Reference.parse(ref)), "taskset": taskset})

    def _pages(self, path: str, params: Json) -> Iterator[Json]:
        for number in itertools.count(1):
            page = self._call("GET", path, params={**params, "page": number})
            yield from page["results"]
            if not page["next"]:
                return

    def _call(self, method: str, path: str, **options: Any) -> Json:
        with self._reaching():
            return self._parse(self._http.request(method, path, **options))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise Unavailable(
                f"The hub at {self.url} did not answer ({str(error) or type(error).__name__}): "
                "start it, or correct RLHUB_URL."
            ) from None

    def _parse(self, response: httpx.Response) -> Json:
        try:
            body = response.json()
        except ValueError:
            body = None
        match body:
            case dict() if response.is_success:
                return body
            case {"error": {"code": Unavailable.code, "message": str(message)}}:
                raise Unavailable(message)
            case {"error": {"code": str(code), "message": str(message)}}:
                raise ApiError(message, status=response.status_code, code=code)
        raise Unavailable(
            f"{self.url} answered with status {response.status_code}, and not as a hub does: "
            "check RLHUB_URL, or try again later."
        )


def _environment(ref: str) -> str:
    return f"environments/{Reference.parse(ref).path}"


def _release(release: Json) -> str:
    return f"{_environment(release['ref'])}/releases/{release['version']}"
