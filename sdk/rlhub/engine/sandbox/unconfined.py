"""No sandbox at all: for an author's own code on a machine without one. No worker uses it."""

import tempfile

from rlhub.engine.sandbox.base import Command, Sandbox
from rlhub.engine.sandbox.process import Process


class Unconfined(Sandbox):
    def start(self, command: Command) -> Process:
        scratch = tempfile.TemporaryDirectory(prefix="rlhub-", ignore_cleanup_errors=True)
        return self._launch(
            command.argv,
            environment=command.environment(scratch.name),
            inherited=command.inherited,
            folder=scratch.name,
            clean_up=scratch.cleanup,
        )
