"""Whether --max-memory and --max-overhead hold under loads that cost a profiler much, measured from outside."""

import contextlib
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Sequence

import profilers
from costs import family, measure, read_fields
from harness import Bench, Figures
from support import ROOT, Cgroup, Daemon, Process, workload

MIB = 1 << 20
PEAK, USED, NOTED, WHOLE = "peak MiB", "% of a core", "says it was not kept", "whole %"
SETTLE_S = 10
LOOK_S = 0.05
SPOILERS = {"200 threads, 1,000 deep": ("deep", 200), "29,000 remaps a second": ("remap", 29_000),
            "10,000 sleepers": ("sleepers", 10_000)}


def was_not_kept(daemon: Daemon, flag: str, since: int = 0) -> bool:
    return any(f"{flag} was not kept" in note for window in daemon.windows()[since:]
               for note in window.metadata["notes"])


def held_bytes(pid: int) -> int:
    """The resident memory of the daemon and its helpers. Libraries count in each, and the ring twice."""
    total = 0
    for member in family(pid):
        with contextlib.suppress(OSError, KeyError):
            total += int(read_fields(Path(f"/proc/{member}/status"))["VmRSS"].split()[0]) * 1024
    return total


def memory(budget_mib: int, commands: Sequence[Sequence[object]], seconds: float) -> Figures:
    with Cgroup() as cgroup, contextlib.ExitStack() as running, \
            profilers.ebprofd("--max-memory", f"{budget_mib}M", "--interval", "2s", "--cgroup", cgroup.path) as daemon:
        map_bytes = measure(daemon.pid).map_bytes
        for command in commands:
            running.enter_context(Process(*cgroup.wrap(*command), stdout=subprocess.DEVNULL)).send()
        peak, end = 0, time.monotonic() + seconds
        while time.monotonic() < end:
            peak = max(peak, held_bytes(daemon.pid))
            time.sleep(LOOK_S)
        daemon.stop()
        figures = {PEAK: (peak + map_bytes) / MIB, NOTED: was_not_kept(daemon, "--max-memory"),
                   WHOLE: 100 - 100 * daemon.folded("offcpu").share("[truncated]")}
    return figures


def overhead(load: Sequence[object], seconds: float) -> Figures:
    with Process(workload("spoil"), *load) as spoiler:
        spoiler.ready().go()
        with profilers.ebprofd("--max-overhead", 1, "--interval", "24h", "-p", spoiler.pid) as daemon:
            time.sleep(SETTLE_S)
            daemon.cut()
            before_ns, start_ns = measure(daemon.pid).cpu_ns, time.monotonic_ns()
            time.sleep(seconds)
            daemon.cut()
            return {USED: 100 * (measure(daemon.pid).cpu_ns - before_ns) / (time.monotonic_ns() - start_ns),
                    NOTED: was_not_kept(daemon, "--max-overhead", since=1)}


def loads(folder: Path) -> dict[str, list[list[object]]]:
    def again_and_again(*command: object) -> list[object]:
        return ["sh", "-c", 'cd "$0"; while "$@"; do :; done', folder, *command]

    (folder / "a.rs").write_text('fn main() { println!("{:?}", std::env::args().collect::<Vec<_>>()) }')
    (folder / "A.java").write_text("class A { public static void main(String[] words) { System.exit(0); } }")
    found: dict[str, list[list[object]]] = {
        "60,000 mappings": [[workload("crowd"), 60_000, 0]],
        "2,000 forks of 1,500 mappings": [[workload("crowd"), 1_500, 2_000]],
        "compilers, Node and Java": [
            again_and_again("clang", "-O2", "-D_GNU_SOURCE", "-c", ROOT / "tests/workloads/split.c"),
            again_and_again("javac", "A.java"), ["node", "-e", "for (;;) JSON.stringify(process.versions)"]],
    }
    return found | ({"rustc": [again_and_again("rustc", "-O", "a.rs")]} if shutil.which("rustc") else {})


def main() -> None:
    bench = Bench(__doc__)
    profilers.require("clang", "javac", "node")
    with tempfile.TemporaryDirectory() as folder:
        for title, commands in loads(Path(folder)).items():
            budgets = (32, 64, 384)
            results = bench.compare({f"{mib}M": partial(memory, mib, commands, bench.size(10, 4)) for mib in budgets},
                                    title)
            for mib in budgets:
                bench.goal(f"the highest peak with {mib}M", max(results.values(PEAK, f"{mib}M")), at_most=mib)
    bench.compare({title: partial(overhead, load, bench.size(20, 6)) for title, load in SPOILERS.items()},
                  "--max-overhead 1: at most 1.2%, or the window says that it was not kept")


if __name__ == "__main__":
    main()
