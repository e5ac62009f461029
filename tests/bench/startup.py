"""Time from the start of each profiler until it is sampling a busy process."""

import time
from functools import partial
from typing import Callable, ContextManager

import profilers
from harness import Bench, Figures
from support import Process, workload

FIGURE = "until sampling, ms"


def time_start(start: Callable[[], ContextManager[Process]]) -> Figures:
    before_ns = time.monotonic_ns()
    with start():
        return {FIGURE: (time.monotonic_ns() - before_ns) / 1e6}


def main() -> None:
    bench = Bench(__doc__)
    with Process(workload("stay"), "spin") as busy:
        pid = busy.ready().pid
        starts: dict[str, Callable[[], ContextManager[Process]]] = {
            "ebprofd": partial(profilers.ebprofd, "-p", pid),
            "ebprofd --cpu": partial(profilers.ebprofd, "--cpu", "-p", pid),
            "perf": partial(profilers.Perf, pid, "dwarf", 99),
            "bpftrace": partial(profilers.bpftrace, pid, 99),
            "offcputime": partial(profilers.offcputime, pid),
        }
        results = bench.compare({name: partial(time_start, start) for name, start in starts.items()})
    bench.goal(FIGURE, results.median(FIGURE, "ebprofd"), at_most=150)


if __name__ == "__main__":
    main()
