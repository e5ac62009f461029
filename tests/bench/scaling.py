"""The cost of ten times the processes, sleeping threads or distinct stacks, with 1 s windows."""

import contextlib
import subprocess
from functools import partial
from typing import Callable

import costs
import profilers
from harness import Bench, Figures
from profiles import assert_accounted
from support import Cgroup, Process, wait_until, workload

CPU, LATE = "CPU, ms", "slowest window, ms"
WINDOWS = 2
# Sets the load up, and returns what to do once the daemon is watching.
Populate = Callable[[contextlib.ExitStack, Cgroup, int], Callable[[], object]]


def processes(stack: contextlib.ExitStack, cgroup: Cgroup, count: int) -> Callable[[], object]:
    script = f'for i in $(seq {count}); do "$0" sleep & done; wait'
    stack.enter_context(Process(*cgroup.wrap("sh", "-c", script, workload("stay")), stdout=subprocess.DEVNULL))
    wait_until(lambda: len((cgroup.path / "cgroup.procs").read_text().split()) > count, "the processes")
    return lambda: None


def threads(stack: contextlib.ExitStack, cgroup: Cgroup, count: int) -> Callable[[], object]:
    process = stack.enter_context(Process(*cgroup.wrap(workload("threads")))).ready()
    process.send(f"sleepers {count}")
    process.report()
    return lambda: None


def stacks(stack: contextlib.ExitStack, cgroup: Cgroup, count: int) -> Callable[[], object]:
    return stack.enter_context(Process(*cgroup.wrap(workload("paths"), "burn", count, 200))).ready().go


def watch(populate: Populate, count: int, options: list[object]) -> Figures:
    with contextlib.ExitStack() as stack:
        cgroup = stack.enter_context(Cgroup())
        act = populate(stack, cgroup, count)
        stack.enter_context(costs.bpf_time_counted())
        daemon = stack.enter_context(profilers.ebprofd(*options, "--interval", "1s", "--cgroup", cgroup.path))
        act()
        windows = daemon.wait_for_windows(len(daemon.windows()) + WINDOWS)
        cost = costs.measure(daemon.pid)
        assert_accounted(windows)
        late_ns = max(window.path.stat().st_mtime_ns - window.end_ns for window in windows)

    kinds = [figures for window in windows for figures in window.kinds.values()]
    lost = sum(sum(kind["lost"].values()) for kind in kinds)
    return {CPU: (cost.cpu_ns + cost.bpf_ns) / 1e6, LATE: late_ns / 1e6,
            "peak resident, MB": cost.peak_bytes / costs.MB, "maps, MB": cost.map_bytes / costs.MB,
            "lost, %": 100 * lost / sum(kind["total"] for kind in kinds)}


def main() -> None:
    bench = Bench(__doc__)
    cases: list[tuple[str, Populate, int, list[object]]] = [
        ("processes", processes, 100, []),
        ("threads", threads, 2000, []),
        ("stacks", stacks, 2000, ["--cpu", "-F", 4999]),
    ]
    for name, populate, count, options in cases:
        few, many = f"{count:,}", f"{10 * count:,}"
        results = bench.compare({few: partial(watch, populate, count, options),
                                 many: partial(watch, populate, 10 * count, options)}, name)
        bench.goal("times the CPU", results.ratio(CPU, many, few), at_most=10)
        bench.goal("ms from a window's end until it is on disk", results.median(LATE, many), at_most=1000)


if __name__ == "__main__":
    main()
