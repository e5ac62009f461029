"""What one costly process does to the rest: how late windows are, another's stacks, and how soon SIGTERM is obeyed."""

import os
import signal
import subprocess
import time
from functools import partial
from typing import Sequence

import profilers
from harness import Bench, Figures
from support import Cgroup, Process, workload

LATE, WHOLE, STOP = "latest window s", "the other's whole %", "SIGTERM s"


def run(command: Sequence[object], seconds: float) -> Figures:
    with Cgroup() as cgroup, \
            profilers.ebprofd("--interval", "1s", "--max-memory", "384M", "--cgroup", cgroup.path) as daemon, \
            Process(*cgroup.wrap(*command), stdout=subprocess.DEVNULL) as spoiler, \
            Process(*cgroup.wrap(workload("split"), 1000 * seconds // 2)) as other:
        end = time.monotonic() + seconds
        for _ in range(10):
            spoiler.send()
        other.ready().go()
        time.sleep(max(0, end - time.monotonic()))
        asked = time.monotonic()
        daemon.signal(signal.SIGTERM)
        daemon.finish()
        figures = {STOP: time.monotonic() - asked,
                   LATE: max(os.stat(window.path).st_mtime_ns - window.end_ns for window in daemon.windows()) / 1e9,
                   WHOLE: 100 - 100 * daemon.folded().where("split").share("[truncated]")}
    return figures


def main() -> None:
    bench = Bench(__doc__)
    loads: dict[str, list[object]] = {
        "nothing": ["sleep", "infinity"],
        "60,000 mappings": [workload("crowd"), 60_000, 0],
        "2,000 forks": [workload("crowd"), 1_500, 2_000],
        "200 threads, 1,000 deep": [workload("spoil"), "deep", 200],
        "29,000 remaps a second": [workload("spoil"), "remap", 29_000],
        "10,000 sleepers": [workload("spoil"), "sleepers", 10_000],
    }
    results = bench.compare({title: partial(run, command, bench.size(10, 4)) for title, command in loads.items()})
    bench.goal(LATE, max(max(results.values(LATE, title)) for title in loads), at_most=2)
    bench.goal(WHOLE, min(min(results.values(WHOLE, title)) for title in loads), at_least=99)
    bench.goal(STOP, max(max(results.values(STOP, title)) for title in loads), at_most=2)


if __name__ == "__main__":
    main()
