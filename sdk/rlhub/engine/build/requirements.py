"""Vetting a package's requirements before a resolver sees them."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rlhub.engine.failures import Failure
from rlhub.engine.programs import Python


def applicable(lines: Iterable[str], python: Python) -> list[str]:
    """Those that apply on this Python, rewritten so that none can be read as a path or option."""
    environment = {
        "extra": "",
        "python_version": python.series,
        "python_full_version": python.version,
        "implementation_version": python.version,
    }
    vetted = []
    for requirement in map(Requirement, lines):
        try:
            if requirement.marker and not requirement.marker.evaluate(environment):
                continue
        except (ValueError, KeyError) as error:
            raise Failure(f"The marker in {requirement} cannot be evaluated: {error}") from None
        if requirement.url:
            raise Failure(
                f"The dependency {requirement.name} is given by URL, and builds reach only the "
                "package index.",
                needs=_host(requirement.url),
                remedy=f"Depend on a version of {requirement.name} that is on the index.",
            )
        extras = ",".join(sorted(map(canonicalize_name, requirement.extras)))
        name = canonicalize_name(requirement.name) + (f"[{extras}]" if extras else "")
        vetted.append(f"{name}{requirement.specifier}")
    return vetted


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or "a host"
    except ValueError:
        return "a host"
