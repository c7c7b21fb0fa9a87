"""Servers as plain processes, which a test may kill, freeze and start again."""

import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx
import psutil

from tests.support.running_hub import PATIENCE_SECONDS, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(url, **options):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, **options).is_success
    return False


class Part:
    def __init__(self, argv, variables, log, is_ready, *, account=(), cwd=None):
        self.log, self.variables, self._is_ready = log, variables, is_ready
        self._argv = ["setpriv", *account, "--pdeathsig=TERM", "--", *argv]
        self._cwd, self.process = cwd or log.parent, None

    def __enter__(self):
        if not self.is_running:
            self.launch()
        return self

    def __exit__(self, *_):
        self.stop()

    def launch(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._argv,
                env=self.variables,
                cwd=self._cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # a frozen one would get SIGHUP if our shell ended
            )

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def wait_until_ready(self):
        wait_for(lambda: not self.is_running or self._is_ready())
        assert self.is_running, self.log.read_text()[-3000:]

    def start(self):
        self.launch()
        self.wait_until_ready()

    def stop(self):
        if self.is_running:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(PATIENCE_SECONDS)

    def processes(self):
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def kill(self):
        """As when its machine dies: no process of it lives to see another end."""
        _send(self.processes(), signal.SIGSTOP)
        doomed = self.processes()
        _send(doomed, signal.SIGKILL)
        self.process.wait()
        wait_for(lambda: not any(map(_is_alive, doomed)))

    @contextmanager
    def frozen(self):
        """Connections to it open, and then hear nothing."""
        _send(processes := self.processes(), signal.SIGSTOP)
        try:
            yield
        finally:
            _send(processes, signal.SIGCONT)


def _send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
