"""TOML reading on every supported Python."""

import sys
from typing import Any

from rlhub.errors import InvalidPackage

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def parse_toml(data: bytes, filename: str) -> dict[str, Any]:
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InvalidPackage(f"{filename} is not valid TOML in UTF-8: {error}.") from None
