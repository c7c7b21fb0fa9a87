"""The broker, the web server and the workers."""

import signal
import socket
import sys

from hub.data_directory import DataDirectory
from hub.embedded.supervisor import Service, Supervisor
from rlhub.engine.programs import provide

PYTHON = (sys.executable, "-P", "-m")


def start_broker(data: DataDirectory, supervisor: Supervisor) -> None:
    """It saves nothing: a lost message only delays a job until the next sweep."""
    server = provide("valkey-server=9") / "bin" / "valkey-server"
    options = ["--port", "0", "--unixsocket", str(data.broker_socket), "--unixsocketperm", "700"]
    supervisor.start(Service("broker", [server, *options, "--save", ""], signal.SIGTERM))
    supervisor.wait_until(data.broker_socket.exists, "broker")


def web_server(listener: socket.socket) -> Service:
    argv = [*PYTHON, "gunicorn", "hub.wsgi", f"--bind=fd://{listener.fileno()}", "--preload"]
    argv += ["--workers=2", "--threads=8", "--graceful-timeout=3", "--no-control-socket"]
    argv.append("--limit-request-line=8190")  # room for the longest reason, in any script
    return Service("web", argv, signal.SIGTERM, inherited=[listener.fileno()])


def worker(queue: str, jobs_at_once: int) -> Service:
    argv = [*PYTHON, "celery", "--app=hub.celery", "--quiet", "worker", f"--queues={queue}"]
    argv += [f"--hostname={queue}@%h", f"--concurrency={jobs_at_once}"]
    argv += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    # Jobs resume after any kill, so there is no reason to wait for one.
    return Service(f"{queue}-worker", argv, signal.SIGKILL)
