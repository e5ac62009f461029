"""For the benchmarks of runtimes with a JIT compiler: how many stacks are whole and named, and what that costs."""

import re
import time
from functools import partial
from typing import Callable

import costs
import profilers
from harness import Bench, Figures
from profiles import Folded

MARK = re.compile(r"\[truncated\]|\[unknown\]_\[j\]|\[missing .*|\[lost\]")
ON_CPU, OFF_CPU = "whole and named on the CPU, %", "and off it, %"
CPU, MEMORY = "the daemon, % of a core", "the daemon's memory, MB"
SHARES_S, WINDOW_S, QUICK_S = 10, 60, 5


def clean_percent(folded: Folded) -> float:
    return 100 - 100 * folded.share(MARK)


def watch(pid: int, seconds: float, at_high_rate: bool) -> Figures:
    with profilers.ebprofd(*(["-F", 999] if at_high_rate else []), "--interval", "24h", "-p", pid) as daemon:
        time.sleep(seconds / 4)
        # The first window pays for reading symbols, which a service does once.
        daemon.cut()
        before, start_s = costs.measure(daemon.pid), time.monotonic()
        time.sleep(seconds)
        window = daemon.cut()
        after, spent_s = costs.measure(daemon.pid), time.monotonic() - start_s
        if at_high_rate:
            waits = window.folded("offcpu").select(lambda stack: any(frame.endswith("_[j]") for frame in stack))
            return {ON_CPU: clean_percent(window.folded()), OFF_CPU: clean_percent(waits)}
    return {CPU: (after.cpu_ns - before.cpu_ns) / 1e7 / spent_s, MEMORY: after.peak_bytes / costs.MB}


def measure(bench: Bench, name: str, run: Callable[[float, bool], Figures], whole_percent: float | None = 99) -> None:
    """`run` starts the program, and gives its arguments to watch()."""
    results = bench.compare({"999 Hz": partial(run, bench.size(SHARES_S, QUICK_S), True),
                             "defaults": partial(run, bench.size(WINDOW_S, QUICK_S), False)}, name)
    for share in (ON_CPU, OFF_CPU):
        bench.goal(share, results.median(share, "999 Hz"), at_least=whole_percent)
    bench.goal(CPU, results.median(CPU, "defaults"), at_most=1.5)
    bench.goal(MEMORY, results.median(MEMORY, "defaults"), at_most=100)
