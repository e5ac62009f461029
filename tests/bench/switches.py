"""CPU added to each context switch, on a pipe ping-pong.

A watcher gets a slice of a tenth of a second in each round, between two slices with none, in an order that changes. A
slice is many bursts of switches, each followed by the same calls without a switch. Their ratio stays the same when the
CPU's speed changes. Time in BPF programs falls on the workload's own CPU clock; the profiler's processes are added to
it.
"""

import argparse
import contextlib
import random
import statistics
from functools import partial
from typing import Callable, ContextManager, Iterator, NamedTuple

import costs
import profilers
from harness import Bench, Estimate
from support import BUILD, Daemon, Process, workload

ROUND_TRIPS = 250
BURSTS = 60
# Short waits are sampled more densely early in a window, which a service pays for once a minute.
SETTLING_BURSTS = 900
ROUNDS = 20
CONTROL, PEER = "nothing", "offcputime"
Watcher = Callable[[], ContextManager[Process | None]]


class Slice(NamedTuple):
    # CPU time for each switch, in units of the burst without switches; that unit; and the profiler's own time.
    relative: float
    unit_ns: float
    profiler_ns: float


@contextlib.contextmanager
def empty_hooks(*tracepoints: str) -> Iterator[Process]:
    with Process(BUILD / "bench/empty_hooks", *tracepoints) as hooks:
        yield hooks.ready()


def middle_mean(values: list[float]) -> float:
    """Without the bursts that something else interrupted."""
    return statistics.fmean(sorted(values)[len(values) // 10:-(len(values) // 10)])


def measure(pingpong: Process, watcher: Watcher) -> Slice:
    with watcher() as profiler:
        for _ in range(BURSTS // 6):
            pingpong.go()
        # Symbols are read once, by the end of the first window. The peer reads them after it has been measured.
        if isinstance(profiler, Daemon):
            profiler.cut()
            for _ in range(SETTLING_BURSTS):
                pingpong.go()
        before_ns = costs.cpu_ns(profiler.pid) if profiler else 0
        reports = [pingpong.go() for _ in range(BURSTS)]
        own_ns = costs.cpu_ns(profiler.pid) - before_ns if profiler else 0
    return Slice(middle_mean([report["cpu_ns"] / report["switches"] / report["alone_ns"] for report in reports]),
                 statistics.median(report["alone_ns"] for report in reports),
                 own_ns / sum(report["switches"] for report in reports))


def compare(pingpong: Process, watchers: dict[str, Watcher], rounds: int) -> tuple[float, dict[str, Estimate]]:
    """The nanoseconds of a switch, and those that each watcher adds."""
    order, bare = random.Random(1), [measure(pingpong, contextlib.nullcontext)]
    added: dict[str, list[tuple[float, float]]] = {name: [] for name in watchers}
    for _ in range(rounds):
        for name in order.sample(list(watchers), len(watchers)):
            watched = measure(pingpong, watchers[name])
            bare.append(measure(pingpong, contextlib.nullcontext))
            added[name].append((watched.relative - (bare[-2].relative + bare[-1].relative) / 2, watched.profiler_ns))
    unit_ns = statistics.median(each.unit_ns for each in bare)
    return unit_ns * statistics.median(each.relative for each in bare), {
        name: Estimate.of([relative * unit_ns + own_ns for relative, own_ns in slices])
        for name, slices in added.items()}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--few", action="store_true", help="only the default kinds, the peer and the control")
    bench = Bench(__doc__, parser, rounds=ROUNDS)
    profilers.require(PEER)
    with Process(workload("pingpong"), ROUND_TRIPS) as pingpong, Process(workload("stay"), "sleep") as other:
        target, elsewhere = pingpong.ready().pid, other.ready().pid
        watchers: dict[str, Watcher] = {
            CONTROL: contextlib.nullcontext,
            "an empty program on sched_switch": partial(empty_hooks, "sched_switch"),
            "empty programs": partial(empty_hooks, "sched_switch", "sched_exit_tp"),
            "ebprofd": partial(profilers.ebprofd, "-p", target),
            PEER: partial(profilers.offcputime, target),
        }
        if not bench.arguments.few:
            watchers |= {
                "ebprofd, not a target": partial(profilers.ebprofd, "-p", elsewhere),
                "ebprofd --offcpu": partial(profilers.ebprofd, "--offcpu", "-p", target),
                "ebprofd --wakers": partial(profilers.ebprofd, "--wakers", "-p", target),
            }
        switch_ns, added = compare(pingpong, watchers, bench.rounds)

    bench.goal("ns of a switch with nothing watching", switch_ns)
    bench.control(added.pop(CONTROL))
    for name, estimate in added.items():
        bench.estimate(f"ns added by {name}", estimate)
    for name, peer, bound in [("ebprofd", PEER, 1 / 8), ("ebprofd --wakers", PEER, 1 / 3),
                              ("ebprofd, not a target", "empty programs", 1.5)]:
        if name in added:
            bench.estimate(f"{name}, against {peer}", added[name].over(added[peer]), at_most=bound)


if __name__ == "__main__":
    main()
