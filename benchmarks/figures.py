"""What the benchmarks share: tables, intervals, and running a whole process."""

import os
import subprocess
import sys
import time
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


def measure(*command, **environment):
    """Runs a command to its end. The peak is that of its largest process."""
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(errors.decode())
    return Usage(time.perf_counter() - started, usage.ru_maxrss / 1024)


def watch(*arguments, **environment):
    return measure(sys.executable, "-m", "streamface", "watch", *arguments, **environment)
