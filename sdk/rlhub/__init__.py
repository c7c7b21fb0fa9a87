"""Client for an Environments Hub. The names in `__all__` are the public API."""

from typing import Any

from rlhub.client import Client
from rlhub.errors import ApiError, RlhubError
from rlhub.references import Reference
from rlhub.tasksets.curriculum import Curriculum

__all__ = ["ApiError", "Client", "Curriculum", "Reference", "RlhubError", "load"]


def load(ref: str, /, **arguments: Any) -> Any:
    """The framework's own environment object, made with these arguments.

    The release is installed into this Python first, if that changes no package that it has.
    """
    from rlhub.loading import load_release  # here, so that the command line starts quickly

    return load_release(ref, arguments)
