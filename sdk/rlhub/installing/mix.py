"""Environments that are to share one virtualenv."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rlhub.client import Client, Json
from rlhub.errors import RlhubError
from rlhub.packages.wheel import Wheel, read_wheel
from rlhub.resolving import find_release


@dataclass(frozen=True)
class Member:
    release: Json
    path: Path
    """Its wheel, in the download cache."""
    url: str

    @classmethod
    def fetch(cls, client: Client, release: Json) -> "Member":
        return cls(release, client.fetch(release), client.url_of(release))

    @property
    def ref(self) -> str:
        return str(self.release["ref"])

    @property
    def digest(self) -> str:
        return str(self.release["digest"])

    @cached_property
    def wheel(self) -> Wheel:
        return read_wheel(self.path)


def gather(client: Client, releases: Iterable[Json]) -> list[Member]:
    """The releases, then every environment that they depend on."""
    members: dict[str, Member] = {}
    described: dict[str, str] = {}
    waiting = [(release, release["ref"]) for release in releases]
    for release, description in waiting:
        name = release["name"]
        if name in members:
            if members[name].digest == release["digest"]:
                continue
            raise RlhubError(
                f"{described[name]} and {description} are both the package {name}, and a "
                "virtualenv holds only one package of a name: drop one of them."
            )
        members[name], described[name] = Member.fetch(client, release), description
        for ref in release.get("environments", {}).values():
            waiting.append((find_release(client, ref), f"{ref} (which {release['ref']} needs)"))
    return list(members.values())
