"""What single events cost on disk and in the daemon, and how fast `ebprof stalls` reads an hour of them."""

import argparse
import contextlib
import json
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import costs
import loads
import profilers
from event_files import count_events
from harness import Bench, Figures
from serving import NOON
from support import BUILD, EBPROF, Cgroup, Daemon, Process

CPU, BYTES = "daemon, % of a core", "bytes for each event"
WINDOW_S = 60
BUSY_CPUS, RATE_HZ, WAITS_A_SECOND = 16, 99, 2000
THREADS, STACKS_IN_THREAD, FUNCTIONS = 400, 40, 10_000


@contextlib.contextmanager
def saturated_redis() -> Iterator[Cgroup]:
    with loads.redis() as load, Process(*load.steady_client, stdout=subprocess.DEVNULL):
        yield load.cgroup


def one_window(daemons: dict[str, Daemon], seconds: float) -> dict[str, dict[str, float]]:
    """Both daemons watch the same load at the same time."""
    before, start_ns = {name: costs.measure(daemon.pid) for name, daemon in daemons.items()}, time.monotonic_ns()
    time.sleep(seconds)
    windows = {name: daemon.cut() for name, daemon in daemons.items()}
    percent_ns, results = (time.monotonic_ns() - start_ns) / 100, {}
    for name, daemon in daemons.items():
        after, path = costs.measure(daemon.pid), windows[name].path.with_suffix(".events")
        figures = {CPU: (after.cpu_ns - before[name].cpu_ns) / percent_ns,
                   "peak, MB": after.peak_bytes / costs.MB}
        if path.exists():
            count = count_events(path.read_bytes())
            figures |= {"events a second": count / seconds, BYTES: path.stat().st_size / count}
        results[name] = figures
    return results


def measure_recording(bench: Bench, name: str, cgroup: Cgroup) -> None:
    with contextlib.ExitStack() as stack:
        daemons = {flag: stack.enter_context(profilers.ebprofd(flag, "--interval", "24h", "--cgroup", cgroup.path))
                   for flag in ["--no-events", "--events"]}
        one_window(daemons, 2)
        seconds = bench.arguments.seconds or bench.size(WINDOW_S, 10)
        results = bench.together(partial(one_window, daemons, seconds), name)
    bench.goal(f"{name}: {BYTES}", results.median(BYTES, "--events"), at_most=8)
    bench.goal(f"{name}: the daemon's CPU against none", results.ratio(CPU, "--events", "--no-events"), at_most=1.1)


def draw_window(chance: random.Random) -> tuple[str, list[tuple[int, int, int, int]]]:
    """The contexts, as lines for write_events; and each event's type, start, length and context."""
    contexts, events = [], []
    for tid in range(1, THREADS + 1):
        trunk = [f"service{tid % 40}::layer{depth}" for depth in range(20)]
        for index in range(STACKS_IN_THREAD):
            leaves = [f"Class::method{chance.randrange(FUNCTIONS)}" for _ in range(4)]
            labels = "activity=running" if index > 3 else \
                f"state=sleeping\treason=lock\tactivity={'stalled' if index else 'idle'}"
            stack = ";".join(trunk + leaves)
            contexts.append(f"X {tid} {tid}\t{stack}\tprocess=service{tid % 40}\ttid={tid}\t{labels}\n")
        first, waits = (tid - 1) * STACKS_IN_THREAD, WAITS_A_SECOND * WINDOW_S // THREADS
        slot_us = WINDOW_S * 10**6 // waits
        events += [(0, slot * slot_us + chance.randrange(1000), min(int(1000 * chance.paretovariate(2)), slot_us // 2),
                    first + chance.randrange(4)) for slot in range(waits)]
        events += [(4, chance.randrange(WINDOW_S * 10**6), 0, first + chance.randrange(4, STACKS_IN_THREAD))
                   for _ in range(BUSY_CPUS * RATE_HZ * WINDOW_S // THREADS)]
    return "".join(contexts), events


def write_hour(directory: Path, windows: int) -> int:
    contexts, events = draw_window(random.Random(1))
    for start in range(NOON, NOON + windows * WINDOW_S, WINDOW_S):
        stem, us = directory / time.strftime("%Y-%m-%d/%Y%m%dT%H%M%S.000Z", time.gmtime(start)), start * 10**6
        stem.parent.mkdir(exist_ok=True)
        lines = "".join(f"E {kind} 0 {us + at} {us + at + length} {us + at + length} {context} -1 -1 {kind // 4}\n"
                        for kind, at, length, context in events)
        Path(f"{stem}.events").write_bytes(subprocess.check_output(
            [BUILD / "tools/write_events", "host"],
            input=f"C {us} {us + WINDOW_S * 10**6} 3 10101 1000 0\n{contexts}{lines}".encode()))
        Path(f"{stem}.json").write_text(json.dumps(
            {"format": 1, "host": "host", "start_ns": us * 1000, "end_ns": (start + WINDOW_S) * 10**9}))
    return len(events) * windows


def time_stalls(directory: Path, *options: str) -> Figures:
    began = time.monotonic()
    answer = json.loads(subprocess.check_output([EBPROF, "stalls", directory, "--json", "--limit", "10", *options]))
    assert len(answer["stalls"]) == 10
    return {"seconds": time.monotonic() - began}


def measure_reading(bench: Bench, directory: Path) -> None:
    count = write_hour(directory, bench.size(3600 // WINDOW_S, 3))
    site = json.loads(subprocess.check_output([EBPROF, "stalls", directory, "--json"]))["stalls"][0]["site"]
    results = bench.compare({"the longest": partial(time_stalls, directory),
                             "of one service": partial(time_stalls, directory, "--where", "process=service7"),
                             "of one site": partial(time_stalls, directory, "--site", site)},
                            f"stalls over {count:,} events of {BUSY_CPUS} busy CPUs")
    for question in results.rounds:
        bench.goal(f"seconds for {question}", results.median("seconds", question), at_most=1)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", choices=["redis", "mixed", "stalls"])
    parser.add_argument("--seconds", type=float, help=f"the length of a window; default {WINDOW_S}")
    bench = Bench(__doc__, parser)
    for name, load in [("redis", saturated_redis), ("mixed", loads.mixed_processes)]:
        if bench.arguments.only in (None, name):
            with load() as cgroup:
                measure_recording(bench, name, cgroup)
    if bench.arguments.only in (None, "stalls"):
        with tempfile.TemporaryDirectory() as folder:
            measure_reading(bench, Path(folder))


if __name__ == "__main__":
    main()
