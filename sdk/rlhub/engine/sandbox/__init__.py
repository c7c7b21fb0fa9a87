"""Running uploaded code where it can do no harm."""

from rlhub.engine.sandbox.base import Command, Limits, Sandbox
from rlhub.engine.sandbox.bubblewrap import is_visible_inside, open_sandbox
from rlhub.engine.sandbox.process import Process
from rlhub.engine.sandbox.unconfined import Unconfined

__all__ = [
    "Command",
    "Limits",
    "Process",
    "Sandbox",
    "Unconfined",
    "is_visible_inside",
    "open_sandbox",
]
