"""How a wheel is to be run: its framework, and the settings in its optional `rlhub.toml`."""

import json
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from rlhub.errors import InvalidPackage
from rlhub.packages.archives import MAX_TEXT_BYTES
from rlhub.packages.wheel import Wheel
from rlhub.toml import parse_toml

FRAMEWORK = "verifiers"
CLASSIC = "verifiers-classic"
V1 = "verifiers-v1"
# Not "<0.4": the 0.3.2.devN releases already lack the classic API, and pip takes one
# whenever a package's own lower bound names a development release.
LAST_CLASSIC = Version("0.3.1")
BOUNDS = {CLASSIC: [f"{FRAMEWORK}<={LAST_CLASSIC}"], V1: [f"{FRAMEWORK}<0.5"]}
MAX_REWARD = 1e15

_DEFINES_LOADER = re.compile(rb"(?m)^(def +load_environment\b|load_environment *[:=])")
_IMPORTS_V1 = re.compile(rb"(import|from) +verifiers(\.v1| +import +v1)\b")
_KEY_VARIABLE = re.compile(rb"""["']([A-Z][A-Z0-9_]{0,60}_API_KEY)["']""")
_MAX_KEY_VARIABLES = 100


@dataclass(frozen=True)
class Profile:
    adapter: str
    """Empty if the wheel is for no framework that the hub runs."""
    module: str
    arguments: dict[str, Any] = field(default_factory=dict)
    reward_range: list[float] | None = None
    key_variables: list[str] = field(default_factory=list)
    """Variables that the code expects to hold a key. The sandbox gives them placeholders."""

    @property
    def bounds(self) -> list[str]:
        """Requirements to add to the wheel's own, so that its framework still runs it."""
        return BOUNDS.get(self.adapter, [])


def read_profile(wheel: Wheel) -> Profile:
    defines_loader = imports_v1 = False
    variables: set[bytes] = set()
    settings: dict[str, Any] = {}
    with zipfile.ZipFile(wheel.path) as archive:
        for info in archive.infolist():
            path = PurePosixPath(info.filename)
            is_settings = str(path) in ("rlhub.toml", f"{wheel.module}/rlhub.toml")
            if is_settings or path.suffix == ".py":
                with archive.open(info) as stream:
                    content = stream.read(MAX_TEXT_BYTES)
                if is_settings:
                    settings = parse_toml(content, "rlhub.toml")
                defines_loader |= bool(_DEFINES_LOADER.search(content))
                imports_v1 |= bool(_IMPORTS_V1.search(content))
                variables.update(_KEY_VARIABLE.findall(content))
    if unknown := sorted(settings.keys() - {"arguments", "reward_range"}):
        raise InvalidPackage(
            f"rlhub.toml has the unknown key {unknown[0]!r}: it takes reward_range and [arguments]."
        )
    return Profile(
        adapter=_adapter(wheel, defines_loader=defines_loader, imports_v1=imports_v1),
        module=wheel.module,
        arguments=_arguments(settings.get("arguments", {})),
        reward_range=_reward_range(settings.get("reward_range")),
        key_variables=sorted(name.decode() for name in variables)[:_MAX_KEY_VARIABLES],
    )


def framework_requirements(wheel: Wheel) -> list[Requirement]:
    requirements = map(Requirement, wheel.dependencies)
    return [one for one in requirements if canonicalize_name(one.name) == FRAMEWORK]


def _adapter(wheel: Wheel, *, defines_loader: bool, imports_v1: bool) -> str:
    declared = framework_requirements(wheel)
    is_past_classic = any(
        Version(clause.version.removesuffix(".*")) > LAST_CLASSIC
        for requirement in declared
        for clause in requirement.specifier
        if clause.operator in (">", ">=", "==", "~=")
    )
    if imports_v1 and (is_past_classic or not defines_loader):
        return V1
    return CLASSIC if defines_loader or declared else ""


def _arguments(value: object) -> dict[str, Any]:
    try:
        if isinstance(value, dict) and "\\u0000" not in json.dumps(value, allow_nan=False):
            return value
    except (TypeError, ValueError):
        pass
    raise InvalidPackage(
        "arguments in rlhub.toml must be a table of text, finite numbers, booleans, "
        "lists and tables."
    )


def _reward_range(value: object) -> list[float] | None:
    match value:
        case None:
            return None
        case [int() | float() as low, int() | float() as high] if (
            -MAX_REWARD < low < high < MAX_REWARD
        ):
            return [float(low), float(high)]
    raise InvalidPackage("reward_range in rlhub.toml must be [lowest, highest], such as [0, 1].")
