"""From what went wrong to its cause, and what the author can do about it."""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from rlhub.engine.build.index import Unresolvable, choose_wheels
from rlhub.engine.build.requirements import applicable
from rlhub.engine.failures import Failure, SandboxStopped, SandboxTimedOut
from rlhub.engine.programs import Python
from rlhub.packages.profile import FRAMEWORK, framework_requirements
from rlhub.packages.wheel import Wheel

_MISSING_MODULE = re.compile(r"No module named '([\w.]+)'")
_MISSING_FILE = re.compile(r"(?:No such file or directory:|Unable to find) '([^']+)'")
_MISSING_FROM_FRAMEWORK = re.compile(
    rf"cannot import name '(\w+)' from '{FRAMEWORK}\b"
    rf"|module '{FRAMEWORK}[\w.]*' has no attribute '(\w+)'"
    rf"|No module named '{FRAMEWORK}(?:\.\w+)*\.(\w+)'"
)
_REMOTE_SANDBOX = re.compile(r"CreateSandboxRequest|site-packages/(prime_sandboxes|e2b|modal)/")
_CANNOT_PROVIDE = "This hub cannot provide that. The release can still be installed."
_PLAIN_BUG = re.compile(r"(Name|Syntax|Indentation|Import|ModuleNotFound)Error:")


@dataclass(frozen=True)
class Evidence:
    wheel: Wheel
    source_members: Sequence[str]
    python: Python
    framework_version: str
    blocked_hosts: Sequence[str]


def diagnose(failure: Failure, evidence: Evidence) -> Failure:
    """The same failure, with what it needs (if anything) and a remedy."""
    for rule in (_declared_need, _left_out_of_wheel, _lacking_in_framework, _outside_service):
        if rule(failure, evidence):
            return failure
    failure.remedy = failure.remedy or _general_remedy(failure, evidence.wheel)
    return failure


def _declared_need(failure: Failure, evidence: Evidence) -> bool:
    if failure.needs.startswith("the argument"):
        failure.remedy = "Give it a default, or set it under [arguments] in an rlhub.toml."
    elif failure.needs:
        failure.remedy = _CANNOT_PROVIDE
    return bool(failure.needs)


def _left_out_of_wheel(failure: Failure, evidence: Evidence) -> bool:
    wanted = []
    if module := _MISSING_MODULE.search(failure.message):
        stem = module[1].replace(".", "/")
        wanted = [f"/{stem}.py", f"/{stem}/__init__.py"]
    elif file := _MISSING_FILE.search(failure.message):
        wanted = [f"/{PurePosixPath(file[1]).name}"]
    for ending in wanted:
        in_folder = [name for name in evidence.source_members if f"/{name}".endswith(ending)]
        if in_folder and not any(f"/{name}".endswith(ending) for name in evidence.wheel.members):
            failure.message = f"{in_folder[0]} is in the folder but not in the wheel."
            failure.remedy = (
                f"Add {in_folder[0]} to what the build includes in pyproject.toml "
                "(with hatchling: [tool.hatch.build] include)."
            )
            return True
    return False


def _lacking_in_framework(failure: Failure, evidence: Evidence) -> bool:
    found = _MISSING_FROM_FRAMEWORK.search(failure.message)
    if not found:
        return False
    name = next(filter(None, found.groups()))
    failure.message = f"It uses {name}, which {FRAMEWORK} {evidence.framework_version} lacks."
    failure.remedy = f"Correct the import, or depend on a version of {FRAMEWORK} that has {name}."
    if older := _oldest_allowed_version_with(name, evidence):
        failure.needs = f"an older {FRAMEWORK}"
        failure.remedy = (
            f"{FRAMEWORK} {older} has {name}: add an upper bound to the dependency in "
            "pyproject.toml, or port the import."
        )
    return True


def _oldest_allowed_version_with(name: str, evidence: Evidence) -> str:
    declared = applicable(map(str, framework_requirements(evidence.wheel)), evidence.python)
    definition = re.compile(rf"(?m)^(async def|def|class) {name}\b|^{name} *[:=]".encode())
    with suppress(Unresolvable):
        for oldest in choose_wheels(declared, evidence.python, "--no-deps", "--resolution=lowest"):
            if oldest.version != evidence.framework_version:
                with zipfile.ZipFile(oldest.fetch().path) as archive:
                    for member in map(PurePosixPath, archive.namelist()):
                        if member.stem == name or definition.search(archive.read(str(member))):
                            return oldest.version
    return ""


def _outside_service(failure: Failure, evidence: Evidence) -> bool:
    if isinstance(failure, SandboxStopped) and not isinstance(failure, SandboxTimedOut):
        return False
    if _REMOTE_SANDBOX.search(failure.message + failure.log):
        failure.needs = "a remote sandbox"
        failure.remedy = _CANNOT_PROVIDE
    elif _is_for_want_of_a_host(failure, evidence.blocked_hosts):
        failure.needs = evidence.blocked_hosts[0]
        hosts = ", ".join(evidence.blocked_hosts[:5])
        failure.message = f"It tried to reach {hosts}, and then: {failure.message}"
        failure.remedy = "The sandbox has no network: put the data inside the package."
    return bool(failure.needs)


def _is_for_want_of_a_host(failure: Failure, hosts: Sequence[str]) -> bool:
    """No download mends a plain bug, unless the bug is in the code that handles its failure."""
    if _PLAIN_BUG.match(failure.message):
        return bool(hosts) and "During handling of the above exception" in failure.log
    return bool(hosts)


def _general_remedy(failure: Failure, wheel: Wheel) -> str:
    if isinstance(failure, SandboxStopped):
        return "Keep it within the sandbox's limits, or ask the operator to raise them."
    if module := _MISSING_MODULE.search(failure.message):
        if module[1] == wheel.module:
            return f"The wheel must hold a module named like the package: {wheel.module}."
        return f"Add {module[1]} to the wheel, or its package to the dependencies."
    if "has no attribute 'load_environment'" in failure.message:
        return f"Define load_environment() in {wheel.module}."
    if failure.in_grader:
        return "Make the reward function return a number for any reply."
    return "Fix the error in the log. `rlhub check PATH` repeats this check on your machine."
