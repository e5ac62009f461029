"""A week of a busy host within the default --max-size: what thinning keeps, and how quickly the week can be asked."""

import argparse
import collections
import contextlib
import functools
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Bench, Figures
from serving import Server
from support import EBPROF, Daemon, daemon_command, stat_fields

MINUTE_BYTES = 1.2e6
MAX_BYTES = 1 << 30
HOUR_S = 3600
WEEK_HOURS = 168
TEMPLATES = 10
ATTEMPTS = 4
HEAVIEST = 20
KINDS = ["cpu", "offcpu"]
# A compiler and an interpreter have deep and varied stacks, and many short processes.
LOAD = """
(while [ $SECONDS -lt $1 ]; do g++ -O2 -c load.cc -o /dev/null; done) &
while [ $SECONDS -lt $1 ]; do
    python3 -c 'import argparse, ast, asyncio, inspect; ast.parse(inspect.getsource(ast))'
done
wait
"""
SOURCE = "#include <regex>\nint main(int, char **words) { return std::regex_match(words[0], std::regex(words[1])); }\n"

Weights = collections.Counter[tuple[str, str]]


def files_of(window: Path) -> list[Path]:
    return list(window.parent.glob(f"{window.stem}.*"))


def size_of(paths: list[Path]) -> int:
    return sum(max(status.st_size, status.st_blocks * 512) for status in map(os.stat, paths))


def cpu_seconds(pid: int) -> float:
    return sum(map(int, stat_fields(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def mean_size(windows: list[Path]) -> float:
    return sum(size_of(files_of(window)) for window in windows) / len(windows)


def record(folder: Path, count: int) -> list[Path]:
    """Three seconds at a high rate stand for a minute. The rate is adjusted until they are as large as one."""
    (folder / "load.cc").write_text(SOURCE)
    windows: list[Path] = []
    rate_hz = 999.0
    for attempt in range(ATTEMPTS):
        subprocess.run(daemon_command("--cpu", "--offcpu", "-F", round(rate_hz), "--interval", "3s", "-o",
                                      f"real{attempt}", "--", "bash", "-c", LOAD, "-", 3 * count + 6),
                       cwd=folder, check=True, capture_output=True)
        windows = sorted(folder.glob(f"real{attempt}/*/*.json"))[1:count + 1]
        if 1 <= mean_size(windows) / MINUTE_BYTES < 1.1:
            break
        rate_hz *= (1.05 * MINUTE_BYTES / mean_size(windows)) ** 1.25
    return windows


def plant(directory: Path, start: int, template: Path) -> Path:
    """Hard links keep the week small on disk. The daemon counts each of them."""
    stem = directory / time.strftime("%Y-%m-%d/%Y%m%dT%H%M%S.000Z", time.gmtime(start))
    stem.parent.mkdir(parents=True, exist_ok=True)
    for path in files_of(template):
        if path != template:
            os.link(path, f"{stem}{path.name.removeprefix(template.stem)}")
    times = {"start_ns": start * 10**9, "end_ns": (start + 60) * 10**9}
    Path(f"{stem}.json").write_text(json.dumps(json.loads(template.read_text()) | times))
    return Path(f"{stem}.json")


def weigh(folded: str) -> Weights:
    weights: Weights = collections.Counter()
    for line in folded.splitlines():
        stack, _, count = line.rpartition(" ")
        frames = [re.sub(r"_\[i\]$", "", frame) for frame in stack.split(";")[1:]]
        for key in [("all", ""), *(("self", frame) for frame in frames[-1:]), *(("total", f) for f in set(frames))]:
            weights[key] += int(count)
    return weights


def compare_hour(directory: Path, kind: str, start: int, expected: Weights) -> tuple[bool, float]:
    """Whether the total is exact, and the largest error of a heavy function's share, in points."""
    found = weigh(subprocess.run([EBPROF, "convert", directory, "--kind", kind, "--since", str(start), "--until",
                                  str(start + HOUR_S)], capture_output=True, text=True, check=True).stdout)
    heavy = [key for measure in ("self", "total")
             for key in [key for key, _ in expected.most_common() if key[0] == measure][:HEAVIEST]]
    return found["all", ""] == expected["all", ""], \
        max(abs(found[key] - expected[key]) for key in heavy) * 100 / expected["all", ""]


def thin(directory: Path, max_bytes: int) -> tuple[float, float]:
    """The daemon's CPU seconds, and its peak memory in MB."""
    with Daemon("-p", os.getpid(), "--max-size", max_bytes, directory=directory) as daemon:
        daemon.started()
        while True:
            assert daemon.popen.poll() is None, daemon.log
            with contextlib.suppress(FileNotFoundError):
                if size_of(list(directory.glob("*/*"))) <= max_bytes:
                    break
            time.sleep(10)
        cpu_s = cpu_seconds(daemon.pid)
        peak_kb = int(Path(f"/proc/{daemon.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
        daemon.stop()
    return cpu_s, peak_kb * 1024 / 1e6


def top(directory: Path, *arguments: str) -> Figures:
    began = time.monotonic()
    child = subprocess.Popen([EBPROF, "top", directory, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return {"seconds": time.monotonic() - began, "CPU s": usage.ru_utime + usage.ru_stime}


def view(server: Server, since_s: int, is_long: bool) -> Figures:
    """As the page asks: the picture and the timeline at once, and then the rest in turn. It stacks a long timeline
    last."""
    began, figures = time.monotonic(), {}
    flame, totals = (f"/api/{part}?kind=cpu&since={since_s}" for part in ("flame", "timeline"))
    stacked = f"{totals}&stack_by=service"
    server.text("/api/summary")
    with ThreadPoolExecutor() as pool:
        list(pool.map(server.text, [flame, totals if is_long else stacked]))
    figures["seconds to the first view"] = time.monotonic() - began
    later = {"findings": f"/api/explain?since={since_s}", "stalls": f"/api/stalls?since={since_s}"}
    for name, path in (later | {"services": stacked} if is_long else later).items():
        began = time.monotonic()
        server.text(path)
        figures[f"seconds more for the {name}"] = time.monotonic() - began
    return figures


def simulate(bench: Bench, folder: Path) -> None:
    templates, chance = record(folder, bench.size(TEMPLATES, 2)), random.Random(1)
    hours, minute_bytes = bench.size(WEEK_HOURS, 8), mean_size(templates)
    # Where the recording came out smaller, or the week is shorter, the limit shrinks with it.
    max_bytes = int(MAX_BYTES * min(minute_bytes / MINUTE_BYTES, 1) * (1 if hours == WEEK_HOURS else 0.3))
    now = int(time.time()) // 60 * 60
    starts = range((now // HOUR_S - hours + 1) * HOUR_S, now, 60)
    chosen = {start: chance.choice(templates) for start in starts}
    planted = {start: plant(folder / "week", start, template) for start, template in chosen.items()}
    print(f"   {len(starts):,} windows of {minute_bytes / 1e6:.2f} MB; --max-size {max_bytes / 1e6:.0f} MB", flush=True)
    cpu_s, peak_mb = thin(folder / "week", max_bytes)
    thinned = [window for path in folder.glob("week/*/*.json") if "thinned" in (window := json.loads(path.read_text()))]

    results = []
    for kind in KINDS:
        weights = {path: weigh(path.with_suffix(f".{kind}.folded").read_text()) for path in templates}
        for start in range(starts[0], now - HOUR_S, HOUR_S):
            expected: Weights = collections.Counter()
            for path, count in collections.Counter(chosen[start + 60 * minute] for minute in range(60)).items():
                expected.update({key: weight * count for key, weight in weights[path].items()})
            results.append(compare_hour(folder / "week", kind, start, expected))
    bench.goal("MB on disk", size_of(list(folder.glob("week/*/*"))) / 1e6)
    bench.goal("hours, of either kind, whose total is not exact", sum(not exact for exact, _ in results), at_most=0)
    bench.goal(f"largest error of an hour's {HEAVIEST} heaviest functions, in points",
               max(error for _, error in results), at_most=1)
    bench.goal("hours untouched", sum(path.exists() for path in planted.values()) / 60, at_least=2)
    bench.goal("hours thinned", len(thinned))
    for kind in KINDS:
        bench.goal(f"percent of {kind} weight in thinned stacks that lost frames",
                   100 * statistics.fmean(window["kinds"][kind].get("thinned_share", 0) for window in thinned))
    bench.goal("the daemon's CPU seconds to thin an hour", cpu_s / len(thinned))
    bench.goal("the daemon's peak MB", peak_mb)


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", type=Path, help="keep the week there, or only ask it if it is there already")
    bench = Bench(__doc__, parser)
    folder = bench.arguments.folder or folder
    folder.mkdir(exist_ok=True)
    if not (folder / "week").exists():
        simulate(bench, folder)

    conditions = ["host!=", "process=cc1plus", "thread~^python"]
    tops = bench.compare({name: functools.partial(top, folder / "week", "--where", name) for name in conditions})
    bench.goal("seconds for top with --where", max(tops.median("seconds", name) for name in conditions), at_most=2)
    with Server(folder / "week") as server:
        # The recording of the daemon that thinned the week comes after it, and is nearly empty.
        end_s = max(window["end_ns"] for path in folder.glob("week/*/*.json")
                    if (window := json.loads(path.read_text()))["target"]["type"] == "command") // 10**9
        views = bench.compare({"15m": functools.partial(view, server, end_s - 900, False),
                               "7d": functools.partial(view, server, end_s - WEEK_HOURS * HOUR_S, True)})
    bench.goal("seconds for the page's first view", views.median("seconds to the first view", "15m"), at_most=1)


with tempfile.TemporaryDirectory() as temporary:
    main(Path(temporary))
