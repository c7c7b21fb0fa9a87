"""The install commands that the hub prints."""

import shlex

from registry.environments.models import Release
from rlhub.digests import hex_of


def requirement_for(release: Release, origin: str) -> str:
    """The wheel by URL and digest, so that no index can put another in its place."""
    url = f"{origin}{release.download_path(release.wheel_filename)}"
    return f"{release.environment.name} @ {url}#sha256={hex_of(release.digest)}"


def install_commands(release: Release, origin: str) -> dict[str, str]:
    """By tool. For a private release, the shell puts the token into the URL."""
    wheel = shlex.quote(requirement_for(release, origin))
    if not release.environment.is_public:
        wheel = wheel.replace("://", "://__token__:'\"$RLHUB_TOKEN\"'@", 1)
    arguments = " ".join([wheel, *map(shlex.quote, release.bounds)])
    return {
        "rlhub": shlex.join(["rlhub", "install", str(release)]),
        "uv": f"uv pip install {arguments}",
        "pip": f"pip install {arguments}",
    }
