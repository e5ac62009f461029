"""Memory and descriptors over a long run with churn and 1 s windows.

Each runtime runs twice: one process lasts, and the other is replaced every 20 s. EBPROFD_DOTNETS adds .NET. The run is
split into six parts, and the third is compared with the last.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import costs
import profilers
from harness import Bench, Figures
from profiles import assert_accounted
from support import BUILD, ROOT, Cgroup, Daemon, Process, workload

RESIDENT, MAPS, DESCRIPTORS = "resident, MB", "maps, MB", "descriptors"
PARTS = 6
REPLACED_AFTER_S = 20
# Each turn brings new files, processes, threads, mappings and libraries.
CHURN = """cd "$1"; while :; do
    i=$((i + 1)); cp "$2"/alpha "p$i"; echo $i >>"p$i"; "./p$i" 30 "$2"/omega 10; rm "p$i"
    echo | "$2"/loader 2 10 "$2"/alpha.so "$2"/omega.so
    for storm in fork thread map; do echo | "$2"/storm $storm 20; done
    /usr/bin/python3 -S -c 'sum(range(300000))'; sleep 0.1
done"""
# Each makes new code and runs it, twice a second.
SCRIPTS: list[list[object]] = [
    ["/usr/bin/python3", "-c", "import time\nwhile True: exec('sum(range(90000))'); time.sleep(0.5)"],
    ["node", "-e", "setInterval(() => Function(`let s = ${Date.now()}; for (let i = 0; i < 1e6; i++) s += i`)(), 500)"],
    ["php", "-r", "for (;;) { eval('for ($i = 0; $i < 200000; $i++);'); usleep(500000); }"],
    ["ruby", "-e", "loop { eval('50_000.times { |i| i * i }'); sleep 0.5 }"],
    ["perl", "-e", "while (1) { eval 'my $s; $s += $_ for 1..50000'; select(undef, undef, undef, 0.5) }"],
    ["erl", "-noshell", "-eval", "(fun Loop() -> lists:sum(lists:seq(1, 200000)), timer:sleep(500), Loop() end)()."],
]
JAVA_SOURCE = """class Ticker { public static void main(String[] arguments) throws Exception {
    for (;; Thread.sleep(500)) java.util.stream.IntStream.range(0, 20000).mapToObj(String::valueOf).sorted().toArray();
} }"""


def runtime_commands(folder: str) -> list[list[object]]:
    Path(folder, "Ticker.java").write_text(JAVA_SOURCE)
    subprocess.check_call(["javac", "Ticker.java"], cwd=folder)
    subprocess.check_call(["go", "build", "-o", "depot", ROOT / "tests/workloads/runtimes/depot/depot.go"], cwd=folder)
    return [*SCRIPTS, ["java", "-cp", folder, "Ticker"], [f"{folder}/depot", "channel"],
            *([host, BUILD / "workloads/dotnet/Taproom.dll", 0, 0]
              for host in os.environ.get("EBPROFD_DOTNETS", "").split()[:1])]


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
    seconds = bench.size(bench.arguments.minutes * 60, 15)

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        cgroup = stack.enter_context(Cgroup())
        stack.enter_context(Process(*cgroup.wrap(workload("tick"), 10, 200)))
        churn = stack.enter_context(Process(*cgroup.wrap("sh", "-ec", CHURN, "sh", folder, workload("alpha").parent),
                                            stdout=subprocess.DEVNULL))
        again = ["sh", "-c", f'while :; do timeout --foreground -s KILL {REPLACED_AFTER_S} "$@"; done', "sh"]
        runtimes = [stack.enter_context(Process(*cgroup.wrap(*prefix, *command), stdout=subprocess.DEVNULL,
                                                stderr=subprocess.DEVNULL))
                    for command in runtime_commands(folder) for prefix in (again[:0], again)]
        daemon = stack.enter_context(profilers.ebprofd("--interval", "1s", "--cgroup", cgroup.path))
        names = [f"until {(part + 1) * seconds / PARTS:.0f} s" for part in range(PARTS)]
        results = bench.report({name: [sample(daemon, seconds / PARTS)] for name in names}, "")
        assert all(process.popen.poll() is None for process in [churn, *runtimes])
        assert_accounted(daemon.stop().windows())

    for figure in (RESIDENT, MAPS, DESCRIPTORS):
        bench.goal(f"{figure}, last against third", results.ratio(figure, names[-1], names[2]), at_most=1.05)


if __name__ == "__main__":
    main()
