"""Making a release runnable: choose every wheel once, then install exactly those."""

from rlhub.engine.build.resolve import Lock, resolve
from rlhub.engine.build.virtualenv import Virtualenv, forget_wheel, install
from rlhub.engine.build.wheels import LockedWheel, cache_wheel

__all__ = ["Lock", "LockedWheel", "Virtualenv", "cache_wheel", "forget_wheel", "install", "resolve"]
