"""The frameworks that the hub runs, and how a wheel shows which one it is for."""

import re
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from rlhub.packages.wheel import Wheel

CLASSIC = "verifiers-classic"
V1 = "verifiers-v1"
GYMNASIUM = "gymnasium"
REASONING_GYM = "reasoning-gym"
# Not "<0.4": the 0.3.2.devN releases already lack the classic API, and pip takes one
# whenever a package's own lower bound names a development release.
LAST_CLASSIC = Version("0.3.1")


@dataclass(frozen=True)
class Framework:
    distribution: str
    bound: str
    oldest: str
    """The first version that its adapter can drive."""

    @property
    def module(self) -> str:
        return self.distribution.replace("-", "_")


FRAMEWORKS = {
    CLASSIC: Framework("verifiers", f"<={LAST_CLASSIC}", "0.1.3"),
    V1: Framework("verifiers", "<0.5", "0.4.0"),
    GYMNASIUM: Framework("gymnasium", "<2", "0.28.1"),
    REASONING_GYM: Framework("reasoning-gym", "<0.2", "0.1.19"),
}
SEEDED = (GYMNASIUM, REASONING_GYM)
"""Their packages register ids, and their tasks are seeds."""

SIGNS = {
    "loader": re.compile(rb"(?m)^(def +load_environment\b|load_environment *[:=])"),
    "verifiers": re.compile(rb"(import|from) +verifiers\b"),
    V1: re.compile(rb"(import|from) +verifiers(\.v1| +import +v1)\b"),
    GYMNASIUM: re.compile(rb"(?m)^[ \t]{0,40}(import|from) +gymnasium\b"),
    REASONING_GYM: re.compile(rb"(?m)^[ \t]{0,40}(import|from) +reasoning_gym\b"),
}
_BUILT_ON_GYMNASIUM = {
    "ale-py",
    "gymnasium-robotics",
    "highway-env",
    "minigrid",
    "miniworld",
    "nle",
}


def detect(wheel: Wheel, signs: set[str]) -> str:
    """The adapter's name, or nothing. `signs` are those of SIGNS that its code shows."""
    requirements = [one for one in map(Requirement, wheel.dependencies) if _is_needed(one)]
    names = {wheel.name, *(canonicalize_name(one.name) for one in requirements)}
    if V1 in signs and (_is_past_classic(requirements) or "loader" not in signs):
        return V1
    if "verifiers" in names or signs >= {"loader", "verifiers"}:
        return CLASSIC
    if REASONING_GYM in names | signs:
        return REASONING_GYM
    if GYMNASIUM in names | signs or names & _BUILT_ON_GYMNASIUM:
        return GYMNASIUM
    return CLASSIC if "loader" in signs else ""


def _is_needed(requirement: Requirement) -> bool:
    return "extra" not in str(requirement.marker)


def _is_past_classic(requirements: list[Requirement]) -> bool:
    return any(
        Version(clause.version.removesuffix(".*")) > LAST_CLASSIC
        for requirement in requirements
        if canonicalize_name(requirement.name) == "verifiers"
        for clause in requirement.specifier
        if clause.operator in (">", ">=", "==", "~=")
    )
