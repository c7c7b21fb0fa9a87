"""The hub's REST API, from Python. Results are the API's own JSON objects."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rlhub import downloads
from rlhub.connection import Connection, Json
from rlhub.credentials import find_credentials
from rlhub.errors import RlhubError
from rlhub.references import Reference

__all__ = ["Client", "Json"]

_SENT_TOGETHER_BYTES = 100 << 20


class Client:
    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        """The defaults are RLHUB_URL and RLHUB_TOKEN, then what `rlhub login` saved."""
        self.url, token = find_credentials(url, token)
        self._connection = Connection(self.url, token)
        self._call, self._pages = self._connection.call, self._connection.pages

    def whoami(self) -> Json:
        return self._call("GET", "me")

    def resolve(self, ref: str, *, timeout: float = 60) -> Json:
        """The release that a reference means now."""
        params = {"ref": str(Reference.parse(ref))}
        return self._call("GET", "resolve", params=params, timeout=timeout)

    def search(self, query: str = "", tags: Sequence[str] = (), **filters: Any) -> Iterator[Json]:
        return self._pages("environments", {"q": query, "tag": list(tags), **filters})

    def environment(self, ref: str) -> Json:
        return self._call("GET", _environment(ref))

    def releases(self, ref: str) -> Iterator[Json]:
        return self._pages(f"{_environment(ref)}/releases")

    def publish(
        self, ref: str, wheel: Path, source: Path | None = None, *, private: bool = False
    ) -> Json:
        path = f"{_environment(ref)}/releases"
        data = {"visibility": "private"} if private else {}
        if source is None:
            return self._upload(path, data, wheel=wheel)
        if wheel.stat().st_size + source.stat().st_size <= _SENT_TOGETHER_BYTES:
            return self._upload(path, data, wheel=wheel, source=source)
        # Apart, each may be as large as the hub's limit.
        release = self._upload(path, data, wheel=wheel)
        attached = self._upload(f"{_release(release)}/source", {}, source=source)
        return {**attached, "created": release["created"]}

    def yank(self, ref: str, reason: str) -> Json:
        return self._call("PUT", f"{_pinned(ref)}/yank", json={"reason": reason})

    def unyank(self, ref: str) -> Json:
        return self._call("DELETE", f"{_pinned(ref)}/yank")

    def delete(self, ref: str, reason: str) -> Json:
        return self._call("DELETE", _pinned(ref), params={"reason": reason})

    def edit(self, ref: str, **changes: Any) -> Json:
        """Set `tags`, `types` or `visibility`."""
        return self._call("PATCH", _whole(ref), json=changes)

    def deprecate(self, ref: str, *, successor: str = "", reason: str = "") -> Json:
        notice = {"successor": successor, "reason": reason}
        return self._call("PUT", f"{_whole(ref)}/deprecation", json=notice)

    def undeprecate(self, ref: str) -> Json:
        return self._call("DELETE", f"{_whole(ref)}/deprecation")

    def quarantine(self, ref: str, reason: str) -> Json:
        return self._call("PUT", f"{_whole(ref)}/quarantine", json={"reason": reason})

    def lift_quarantine(self, ref: str) -> Json:
        return self._call("DELETE", f"{_whole(ref)}/quarantine")

    def star(self, ref: str, *, starred: bool = True) -> Json:
        return self._call("PUT" if starred else "DELETE", f"{_environment(ref)}/star")

    def grants(self, ref: str) -> Iterator[Json]:
        return self._pages(f"{_whole(ref)}/grants")

    def grant(self, ref: str, grantee: str) -> Json:
        return self._call("PUT", f"{_whole(ref)}/grants/{_part(grantee)}")

    def revoke_grant(self, ref: str, grantee: str) -> None:
        self._call("DELETE", f"{_whole(ref)}/grants/{_part(grantee)}")

    def owner(self, name: str) -> Json:
        return self._call("GET", f"owners/{_part(name)}")

    def set_default_visibility(self, name: str, visibility: str) -> Json:
        return self._call("PATCH", f"owners/{_part(name)}", json={"default_visibility": visibility})

    def events(self, owner: str, **filters: str) -> Iterator[Json]:
        """The audit log, newest first."""
        return self._pages(f"owners/{_part(owner)}/events", filters)

    def teams(self) -> Iterator[Json]:
        return self._pages("teams")

    def create_team(self, name: str) -> Json:
        return self._call("POST", "teams", json={"name": name})

    def members(self, team: str) -> Iterator[Json]:
        return self._pages(f"teams/{_part(team)}/members")

    def set_member(self, team: str, user: str, role: str) -> Json:
        return self._call("PUT", f"teams/{_part(team)}/members/{_part(user)}", json={"role": role})

    def remove_member(self, team: str, user: str) -> None:
        self._call("DELETE", f"teams/{_part(team)}/members/{_part(user)}")

    def current_token(self) -> Json:
        return self._call("GET", "me/token")

    def tokens(self) -> Iterator[Json]:
        return self._pages("tokens")

    def create_token(
        self, label: str, scopes: Sequence[str], *, environment: str = "", days: int | None = None
    ) -> Json:
        """The result's `secret` is never shown again."""
        token = {"label": label, "scopes": list(scopes), "environment": environment, "days": days}
        return self._call("POST", "tokens", json=token)

    def revoke_token(self, token_id: str) -> Json:
        return self._call("DELETE", f"tokens/{_part(token_id)}")

    def readme(self, release: Json) -> str:
        return str(self._call("GET", _release(release))["readme"])

    def checks(self, release: Json) -> Json:
        return self._call("GET", f"{_release(release)}/checks")

    def recheck(self, release: Json) -> Json:
        return self._call("POST", f"{_release(release)}/checks")

    def url_of(self, file: Json) -> str:
        """At this client's address for the hub, so the token goes nowhere else."""
        return f"{self.url}/api/v1/{file['url'].partition('/api/v1/')[2]}"

    def fetch(self, file: Json) -> Path:
        """A release's wheel (pass the release) or its `source`, in the download cache."""
        return downloads.fetch(
            self._connection, self.url_of(file), file["digest"], file["filename"]
        )

    def download(self, file: Json, folder: Path) -> Path:
        """A copy of what `fetch` gives."""
        return Path(shutil.copy(self.fetch(file), folder))

    def push_taskset(self, ref: str, file: Path, *, name: str, held_out: bool) -> Json:
        data = {"name": name, "held_out": held_out}
        return self._upload(f"{_environment(ref)}/tasksets", data, file=file)

    def tasksets(self, ref: str) -> Iterator[Json]:
        return self._pages(f"{_environment(ref)}/tasksets")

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
        return self._call("GET", f"runs/{_part(run_id)}")

    def episodes(self, run_id: str) -> Iterator[Json]:
        return self._pages(f"runs/{_part(run_id)}/episodes")

    def leaderboard(self, ref: str, taskset: str) -> Iterator[Json]:
        return self._pages("leaderboard", {"ref": str(Reference.parse(ref)), "taskset": taskset})

    def self_report(
        self, release: Json, *, model: str, rewards: Sequence[float | None], **details: Any
    ) -> Json:
        """None stands for an error. The details are `taskset`, `sampling` and `conditions`."""
        report = {"model": model, "rewards": list(rewards), **details}
        return self._call("POST", f"{_release(release)}/self-reports", json=report)

    def self_reports(self, release: Json) -> Iterator[Json]:
        return self._pages(f"{_release(release)}/self-reports")

    def roles(self, ref: str, taskset: str) -> Iterator[Json]:
        return self._pages(f"{_environment(ref)}/roles", {"taskset": taskset})

    def set_role(
        self,
        ref: str,
        role: str,
        *,
        taskset: str,
        model: str,
        base_url: str,
        api_key: str = "",
        spenders: Sequence[str] = (),
    ) -> Json:
        seat = {"taskset": taskset, "model": model, "base_url": base_url, "api_key": api_key}
        path = f"{_environment(ref)}/roles/{_part(role)}"
        return self._call("PUT", path, json={**seat, "spenders": list(spenders)})

    def remove_role(self, ref: str, role: str, *, taskset: str) -> None:
        self._call(
            "DELETE", f"{_environment(ref)}/roles/{_part(role)}", params={"taskset": taskset}
        )

    def _upload(self, path: str, data: Json, **paths: Path) -> Json:
        with ExitStack() as stack:
            files = {
                field: (file.name, stack.enter_context(file.open("rb")))
                for field, file in paths.items()
            }
            return self._call("POST", path, files=files, data=data)


def _part(text: str) -> str:
    """One segment of a path, which neither a slash nor `..` can leave."""
    return quote(text, safe="").replace(".", "%2E")


def _environment(ref: str) -> str:
    return f"environments/{Reference.parse(ref).path}"


def _whole(ref: str) -> str:
    reference = Reference.parse(ref)
    if "@" in ref:
        raise RlhubError(f"This applies to every release at once: write {reference.path}.")
    return _environment(ref)


def _pinned(ref: str) -> str:
    reference = Reference.parse(ref)
    if not reference.is_exact:
        raise RlhubError(f"This applies to one release: write it like {reference.path}@1.2.0.")
    return f"{_environment(ref)}/releases/{_part(reference.selector)}"


def _release(release: Json) -> str:
    return f"{_environment(release['ref'])}/releases/{release['version']}"
