"""Client for an Environments Hub. The names in `__all__` are the public API."""

from rlhub.client import Client
from rlhub.errors import ApiError, RlhubError
from rlhub.references import Reference

__all__ = ["ApiError", "Client", "Reference", "RlhubError"]
