"""The daemon's steady cost for 200 mixed processes in one cgroup, with default settings.

Each round is one window of the default length, with its writing. Resident memory is the mean of a reading each second.
"""

import contextlib
import statistics
import time
from functools import partial

import costs
import loads
import profilers
from harness import Bench, Figures
from support import Cgroup, Daemon

CPU, BPF, RESIDENT, MAPS = "daemon, % of a core", "BPF, % of a core", "resident, MB", "maps, MB"
LOAD = "the load, % of a core"
WINDOW_S = 60


def one_window(daemon: Daemon, cgroup: Cgroup, seconds: int) -> Figures:
    before, load_before_ns, start_ns = costs.measure(daemon.pid), cgroup.cpu_ns(), time.monotonic_ns()
    resident_bytes = []
    for _ in range(seconds):
        time.sleep(1)
        resident_bytes.append(costs.measure(daemon.pid).resident_bytes)
    daemon.cut()
    after, percent_ns = costs.measure(daemon.pid), (time.monotonic_ns() - start_ns) / 100
    return {CPU: (after.cpu_ns - before.cpu_ns) / percent_ns, BPF: (after.bpf_ns - before.bpf_ns) / percent_ns,
            LOAD: (cgroup.cpu_ns() - load_before_ns) / percent_ns,
            RESIDENT: statistics.mean(resident_bytes) / costs.MB, MAPS: after.map_bytes / costs.MB}


def main() -> None:
    bench = Bench(__doc__)
    with contextlib.ExitStack() as stack:
        cgroup = stack.enter_context(loads.mixed_processes())
        stack.enter_context(costs.bpf_time_counted())
        daemon = stack.enter_context(profilers.ebprofd("--interval", "24h", "--cgroup", cgroup.path))
        one_window(daemon, cgroup, 3)
        results = bench.compare({"ebprofd": partial(one_window, daemon, cgroup, bench.size(WINDOW_S, 30))})

    median = partial(results.median, rival="ebprofd")
    bench.goal("the daemon and BPF, % of the load's CPU time",
               100 * (median(CPU) + median(BPF)) / median(LOAD), at_most=3)
    bench.goal("resident memory and maps, MB", median(RESIDENT) + median(MAPS), at_most=40)


if __name__ == "__main__":
    main()
