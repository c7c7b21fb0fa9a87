"""The way that a release's own faults travel through the engine."""


class Failure(Exception):
    """The release did something wrong, or needs what it cannot have here."""

    def __init__(
        self,
        message: str,
        *,
        log: str = "",
        remedy: str = "",
        needs: str = "",
        in_grader: bool = False,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.log = log
        self.remedy = remedy
        self.needs = needs
        self.in_grader = in_grader


class SandboxStopped(Failure):
    """The whole sandbox ended: it passed a limit, crashed or broke the protocol."""


class SandboxTimedOut(SandboxStopped):
    """The limit was time, which a package can pass by waiting for a host it cannot reach."""
