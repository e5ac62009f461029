"""Memory and descriptors over a long run with churn and 1 s windows.

The run is split into rounds; the first is a warm-up, and the second is compared with the last.
"""

import argparse
import contextlib
import statistics
import subprocess
import tempfile
import time

import costs
import profilers
from harness import Bench, Figures
from profiles import assert_accounted
from support import Cgroup, Daemon, Process, workload

RESIDENT, MAPS, DESCRIPTORS = "resident, MB", "maps, MB", "descriptors"
LEAST_PARTS = 3
# Each turn brings new files, processes, threads, mappings and libraries.
CHURN = """cd "$1"; while :; do
    i=$((i + 1)); cp "$2"/alpha "p$i"; echo $i >>"p$i"; "./p$i" 30 "$2"/omega 10; rm "p$i"
    echo | "$2"/loader 2 10 "$2"/alpha.so "$2"/omega.so
    for storm in fork thread map; do echo | "$2"/storm $storm 20; done
    /usr/bin/python3 -S -c 'sum(range(300000))'; sleep 0.1
done"""


def sample(daemon: Daemon, seconds: float) -> Figures:
    readings, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        time.sleep(0.5)
        readings.append(costs.measure(daemon.pid))
    return {RESIDENT: statistics.median(cost.resident_bytes for cost in readings) / costs.MB,
            MAPS: statistics.median(cost.map_bytes for cost in readings) / costs.MB,
            DESCRIPTORS: statistics.median(cost.descriptors for cost in readings)}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--minutes", type=float, default=2, help="30 for the full soak")
    bench = Bench(__doc__, parser)
    parts = max(bench.rounds, LEAST_PARTS)
    seconds = bench.size(bench.arguments.minutes * 60, 15)

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        cgroup = stack.enter_context(Cgroup())
        stack.enter_context(Process(*cgroup.wrap(workload("tick"), 10, 200)))
        churn = stack.enter_context(Process(*cgroup.wrap("sh", "-ec", CHURN, "sh", folder, workload("alpha").parent),
                                            stdout=subprocess.DEVNULL))
        daemon = stack.enter_context(profilers.ebprofd("--interval", "1s", "--cgroup", cgroup.path))
        names = [f"until {(part + 1) * seconds / parts:.0f} s" for part in range(parts)]
        results = bench.report({name: [sample(daemon, seconds / parts)] for name in names}, "")
        assert churn.popen.poll() is None
        assert_accounted(daemon.stop().windows())

    for figure in (RESIDENT, MAPS, DESCRIPTORS):
        bench.goal(f"{figure}, last against second", results.ratio(figure, names[-1], names[1]), at_most=1.1)


if __name__ == "__main__":
    main()
