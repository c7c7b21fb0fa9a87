"""A running tree of processes, watched for memory and output."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Callable

import psutil

from rlhub.text import printable

LOG_BYTES = 32 << 10
SAMPLE_SECONDS = 0.1


class Process:
    def __init__(
        self,
        popen: "subprocess.Popen[bytes]",
        *,
        memory_mb: int,
        output_mb: int,
        clean_up: Callable[[], None],
    ) -> None:
        """`popen` leads its own session and has its output on one pipe."""
        self._popen = popen
        self._memory_mb = memory_mb
        self._output_mb = output_mb
        self._clean_up = clean_up
        self._tail = b""
        self._output_bytes = 0
        self._ended = threading.Event()
        self.stop_reason = ""
        self.timed_out = False
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()
        threading.Thread(target=self._reap, daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._clean_up()

    @property
    def exit_code(self) -> int | None:
        return self._popen.returncode

    @property
    def ending(self) -> str:
        return self.stop_reason or f"it exited with status {self.exit_code}"

    @property
    def log(self) -> str:
        """The end of what it printed."""
        return printable(self._tail.decode(errors="replace"))

    def renew_output_allowance(self) -> None:
        self._output_bytes = 0

    def wait(self, seconds: float) -> bool:
        return self._ended.wait(seconds)

    def stop(self, reason: str = "") -> None:
        self._kill(reason)
        self._ended.wait()
        self._reader.join(timeout=2)

    def time_out(self, seconds: int, *, awaited: str = "end") -> None:
        reason = f"it did not {awaited} within {seconds} seconds"
        self.stop(reason)
        self.timed_out |= self.stop_reason == reason

    def _kill(self, reason: str) -> None:
        if not self._ended.is_set():
            self.stop_reason = self.stop_reason or reason
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._popen.pid, signal.SIGKILL)

    def _read_output(self) -> None:
        assert self._popen.stdout is not None
        with self._popen.stdout as output:
            while chunk := os.read(output.fileno(), 1 << 16):
                self._tail = (self._tail + chunk)[-LOG_BYTES:]
                self._output_bytes += len(chunk)
                if self._output_bytes > self._output_mb << 20:
                    self._kill(f"it printed more than {self._output_mb} MiB")

    def _reap(self) -> None:
        self._popen.wait()  # with a timeout it would poll, and notice the end up to 50 ms late
        self._ended.set()

    def _watch(self) -> None:
        while not self._ended.wait(SAMPLE_SECONDS):
            if self._resident_bytes() > self._memory_mb << 20:
                self._kill(f"it used more than {self._memory_mb} MiB of memory")

    def _resident_bytes(self) -> int:
        # Sampled, because an ordinary user has no control group to be limited by.
        total = 0
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(self._popen.pid)
            for process in (root, *root.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    total += process.memory_info().rss
        return total
