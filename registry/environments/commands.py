"""The install commands that the hub prints."""

import shlex

from registry.environments.models import Release
from rlhub.digests import hex_of


def install_commands(release: Release, origin: str) -> dict[str, str]:
    """By tool. The wheel is named by URL and digest, so no index can put another in its place."""
    commands = {"rlhub": shlex.join(["rlhub", "install", str(release)])}
    if release.environment.is_public:  # pip and uv carry no token
        url = f"{origin}{release.download_path(release.wheel_filename)}"
        wheel = f"{release.environment.name} @ {url}#sha256={hex_of(release.digest)}"
        commands["uv"] = shlex.join(["uv", "pip", "install", wheel, *release.bounds])
        commands["pip"] = shlex.join(["pip", "install", wheel, *release.bounds])
    return commands
