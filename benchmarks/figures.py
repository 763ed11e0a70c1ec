"""What the benchmarks share: tables, intervals, and running a whole process."""

import os
import subprocess
import sys
from dataclasses import dataclass

from scipy.stats import binomtest


def table(rows):
    print(
        "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])
        + "\n",
        flush=True,
    )


def share(count, total):
    """A percentage with its 95% Wilson interval."""
    low, high = binomtest(int(count), int(total)).proportion_ci(method="wilson")
    return f"{100 * count / total:.1f} ({100 * low:.0f}-{100 * high:.0f})"


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_mb: float


LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""
"""A process inherits its parent's peak memory, so a small one stands between the benchmark and what it measures."""


def measure(*command, **environment):
    """Runs a command to its end. The peak is that of its largest process."""
    call = [sys.executable, "-c", LAUNCHER, *map(str, command)]
    run = subprocess.run(call, env=os.environ | environment, capture_output=True, text=True)
    if run.returncode:
        raise SystemExit(run.stderr)
    return Usage(*map(float, run.stdout.split()))


def watch(*arguments, **environment):
    return measure(sys.executable, "-m", "streamface", "watch", *arguments, **environment)
