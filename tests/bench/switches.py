"""CPU added to each context switch, on a pipe ping-pong.

Time in BPF programs falls on the workload's own CPU clock; the profiler's processes are added to it.
"""

import contextlib
import statistics
from functools import partial
from typing import Callable, ContextManager, Iterator

import costs
import profilers
from harness import Bench, Figures
from support import BUILD, Daemon, Process, workload

FIGURE = "ns per switch"
Watcher = Callable[[], ContextManager[Process | None]]


@contextlib.contextmanager
def empty_hooks() -> Iterator[Process]:
    with Process(BUILD / "bench/empty_hooks", "sched_switch", "sched_exit_tp") as hooks:
        yield hooks.ready()


def per_switch(pingpong: Process, bursts: int, watcher: Watcher) -> Figures:
    with watcher() as profiler:
        pingpong.go()
        # Symbols are read once, by the end of the first window. The peer reads them after it has been measured.
        if isinstance(profiler, Daemon):
            profiler.cut()
        before_ns = costs.measure(profiler.pid).cpu_ns if profiler else 0
        reports = [pingpong.go() for _ in range(bursts)]
        own_ns = costs.measure(profiler.pid).cpu_ns - before_ns if profiler else 0
    return {FIGURE: statistics.median(report["cpu_ns"] / report["switches"] for report in reports)
            + own_ns / sum(report["switches"] for report in reports)}


def main() -> None:
    bench = Bench(__doc__)
    with Process(workload("pingpong"), 10_000) as pingpong, Process(workload("stay"), "sleep") as other:
        target, elsewhere = pingpong.ready().pid, other.ready().pid
        watchers: dict[str, Watcher] = {
            "nothing": contextlib.nullcontext,
            "empty programs": empty_hooks,
            "ebprofd, not a target": partial(profilers.ebprofd, "-p", elsewhere),
            "ebprofd": partial(profilers.ebprofd, "-p", target),
            "ebprofd --unwind fp": partial(profilers.ebprofd, "--unwind", "fp", "-p", target),
            "ebprofd --wakers": partial(profilers.ebprofd, "--wakers", "-p", target),
            "offcputime": partial(profilers.offcputime, target),
            "offcputime, not a target": partial(profilers.offcputime, elsewhere),
        }
        results = bench.compare({name: partial(per_switch, pingpong, bench.size(11, 5), watcher)
                                 for name, watcher in watchers.items()})

    for name in list(watchers)[1:]:
        bench.goal(f"ns added by {name}", results.added(FIGURE, name, "nothing"))
    for name, peer, bound in [("ebprofd", "offcputime", 1 / 6), ("ebprofd --unwind fp", "offcputime", 1 / 4),
                              ("ebprofd --wakers", "offcputime", 1 / 3),
                              ("ebprofd, not a target", "empty programs", 1.5)]:
        bench.goal(f"{name}, against {peer}", results.ratio(FIGURE, name, peer, "nothing"), at_most=bound)


if __name__ == "__main__":
    main()
