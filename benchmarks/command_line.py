"""How long `rlhub` and Prime's CLI take over the same two commands, against the same hub."""

import statistics
import subprocess
import time
from pathlib import Path

from uv import find_uv_bin

from benchmarks.ratios import Ratio
from tests.support.packages import make_wheel
from tests.support.prime_cli import Prime, install_prime
from tests.support.running_hub import ROOT, RunningHub
from tests.support.trainer import make_virtualenv

ROUNDS = 7
TIMES_FASTER = 4
REF = "admin/sums"
# Each of ours, Prime's, and what both must print.
PAIRS = [("--help", "--help", "eval"), (f"info {REF}", f"env info {REF}", "1.0")]


def measure(scratch: Path) -> list[Ratio]:
    """Each is alone in a virtualenv on one Python, and has compiled its bytecode before."""
    own = make_virtualenv(scratch / "rlhub")
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "-p", own, ROOT / "sdk"], check=True)
    programs = install_prime(scratch / "prime")
    with RunningHub(scratch / "command-line", "--no-examples", "--jobs=1") as hub:
        hub.client.publish(REF, make_wheel(scratch, code="pass", requires=[]))
        hub.verdict(REF)
        variables = Prime(programs, hub, scratch / "home", hub.token).variables
        variables |= {"RLHUB_URL": hub.url, "RLHUB_TOKEN": hub.token}
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        ratios = []
        for ours, theirs, expected in PAIRS:
            commands = [[own / "bin/rlhub", *ours.split()], [programs / "prime", *theirs.split()]]
            rounds = [
                [_milliseconds(command, variables, expected) for command in commands]
                for _ in range(1 + ROUNDS)
            ]
            figure, its_figure = map(statistics.median, zip(*rounds[1:], strict=True))
            work, against = (f"`{one}`" for one in (f"rlhub {ours}", f"prime {theirs}"))
            ratios.append(Ratio(work, figure, against, its_figure, "ms", at_most=1 / TIMES_FASTER))
    return ratios


def _milliseconds(command: list[Path | str], variables: dict[str, str], expected: str) -> float:
    began = time.perf_counter()
    printed = subprocess.check_output(command, env=variables, stdin=subprocess.DEVNULL, text=True)
    elapsed = time.perf_counter() - began
    assert expected in printed, printed
    return 1000 * elapsed
