"""What polling costs beside a Go service that has 10,000 idle goroutines and a slow channel."""

import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import costs
import profilers
from harness import Bench, Figures
from support import ROOT, Process

CPU, MEMORY = "the daemon, % of a core", "the daemon's memory, MB"


def watch(pid: int, seconds: float, *options: str) -> Figures:
    with profilers.ebprofd(*options, "--interval", "24h", "-p", pid) as daemon:
        # The first window pays for reading symbols, and every goroutine's stack.
        time.sleep(seconds)
        daemon.cut()
        before = costs.measure(daemon.pid)
        time.sleep(seconds)
        after = costs.measure(daemon.pid)
    return {CPU: (after.cpu_ns - before.cpu_ns) / 1e7 / seconds, MEMORY: after.peak_bytes / costs.MB}


def main() -> None:
    bench = Bench(__doc__)
    seconds = bench.size(40, 15)
    with tempfile.TemporaryDirectory() as folder:
        depot = Path(folder, "depot")
        subprocess.check_call(["go", "build", "-ldflags=-s -w", "-o", depot,
                               ROOT / "tests/workloads/runtimes/depot/depot.go"])
        with Process(depot, "channel") as service:
            run = partial(watch, service.ready().pid, seconds)
            results = bench.compare({"--no-goroutines": partial(run, "--no-goroutines"), "defaults": run})
    bench.goal(CPU, results.median(CPU, "defaults"), at_most=1.5)
    bench.goal(MEMORY, results.median(MEMORY, "defaults"), at_most=100)


if __name__ == "__main__":
    main()
