"""The daemon's CPU time when one process makes many executable mappings, as a bystander and as a target."""

import time
from functools import partial

import profilers
from costs import MB, measure
from harness import Bench, Figures
from support import Process, workload

CPU, PEAK = "CPU s", "peak MB"
# Longer than the daemon's longest pause between two looks at its buffers.
SETTLE_S = 1.2


def run(count: int, forks: int, is_target: bool) -> Figures:
    with Process(workload("crowd"), count, forks) as crowd, Process("sleep", "infinity") as idle:
        crowd.ready()
        with profilers.ebprofd("--wall", "--interval", "1h", "-p", (crowd if is_target else idle).pid) as daemon:
            daemon.cut()
            before = measure(daemon.pid)
            crowd.go()
            crowd.go()
            time.sleep(SETTLE_S)
            daemon.cut()
            after = measure(daemon.pid)
    return {CPU: (after.cpu_ns - before.cpu_ns) / 1e9, PEAK: after.peak_bytes / MB}


def main() -> None:
    bench = Bench(__doc__)
    # Linux lets a process have 65,530 mappings by default, so the larger of the two sizes is 60,000.
    many, few = 60_000, 6_000
    for role, limit_s in (("bystander", 0.1), ("target", 0.5)):
        results = bench.compare({f"{count:,} mappings": partial(run, count, 0, role == "target")
                                 for count in (0, few, many)}, f"as a {role}")
        bench.goal(f"CPU s with {many:,} in a {role}", results.median(CPU, f"{many:,} mappings"), at_most=limit_s)
        bench.goal("against a tenth as many", results.ratio(CPU, f"{many:,} mappings", f"{few:,} mappings"), at_most=12)

    forks = bench.size(2_000, 100)
    bench.compare({f"{count:,} forks": partial(run, 1_500, count, True) for count in (0, forks)},
                  "a target with 1,500 mappings")


if __name__ == "__main__":
    main()
