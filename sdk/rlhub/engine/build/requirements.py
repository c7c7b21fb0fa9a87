"""Vetting a package's requirements before a resolver sees them."""

from collections.abc import Collection, Iterable, Sequence
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rlhub.engine.failures import Failure
from rlhub.engine.programs import Python
from rlhub.packages.wheel import Wheel
from rlhub.wheel_urls import WheelUrl


def index_requirements(wheels: Sequence[Wheel], python: Python) -> list[str]:
    """What a release, and the environments that it depends on, need from the package index."""
    filenames = {wheel.filename for wheel in wheels}
    extras: dict[str, set[str]] = {}
    lines: dict[str, list[str]] = {wheel.filename: [] for wheel in wheels}
    for wheel in wheels:
        for requirement in map(Requirement, wheel.dependencies):
            url = WheelUrl.parse(requirement.url or "")
            if url and url.filename in filenames:
                extras.setdefault(url.filename, set()).update(requirement.extras)
            else:
                lines[wheel.filename].append(str(requirement))
    for wheel in wheels:
        _add_implied_extras(wheel, extras.setdefault(wheel.filename, set()))
    return [
        line
        for wheel in wheels
        for line in applicable(lines[wheel.filename], python, extras[wheel.filename])
        if not (extras[wheel.filename] and Requirement(line).name == wheel.name)
    ]


def _add_implied_extras(wheel: Wheel, extras: set[str]) -> None:
    """An extra may name others of its own package: `own[a]; extra == "all"`."""
    requirements = map(Requirement, wheel.dependencies)
    own = [one for one in requirements if canonicalize_name(one.name) == wheel.name]
    for _ in own:
        for one in own:
            if any(f'extra == "{extra}"' in str(one.marker) for extra in list(extras)):
                extras.update(one.extras)


def applicable(lines: Iterable[str], python: Python, extras: Collection[str] = ()) -> list[str]:
    """Those that apply on this Python, rewritten so that none can be read as a path or option."""
    versions = {
        "python_version": python.series,
        "python_full_version": python.version,
        "implementation_version": python.version,
    }
    environments = [{**versions, "extra": extra} for extra in ("", *extras)]
    vetted = []
    for requirement in map(Requirement, lines):
        try:
            if requirement.marker and not any(map(requirement.marker.evaluate, environments)):
                continue
        except (ValueError, KeyError) as error:
            raise Failure(f"The marker in {requirement} cannot be evaluated: {error}") from None
        if requirement.url:
            raise Failure(
                f"The dependency {requirement.name} is given by URL, and builds reach only the "
                "package index and this hub.",
                needs=_host(requirement.url),
                remedy=f"Depend on a version of {requirement.name} that is on the index.",
            )
        wanted = ",".join(sorted(map(canonicalize_name, requirement.extras)))
        name = canonicalize_name(requirement.name) + (f"[{wanted}]" if wanted else "")
        vetted.append(f"{name}{requirement.specifier}")
    return vetted


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or "a host"
    except ValueError:
        return "a host"
