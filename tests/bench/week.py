"""A week of a busy host within the default --max-size: what thinning keeps, and how quickly the week can be asked."""

import argparse
import collections
import functools
import json
import os
import random
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Bench, Figures
from serving import Server
from support import EBPROF, Daemon, daemon_command

MINUTE_BYTES = 1.2e6
MAX_BYTES = 1 << 30
HOUR_S = 3600
WEEK_HOURS = 168
TEMPLATES = 10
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


def record(folder: Path, count: int) -> list[Path]:
    """Three seconds at a high rate stand for a minute."""
    (folder / "load.cc").write_text(SOURCE)
    subprocess.run(daemon_command("--cpu", "--offcpu", "-F", 1999, "--interval", "3s", "-o", "real", "--",
                                  "bash", "-c", LOAD, "-", 3 * count + 3), cwd=folder, check=True, capture_output=True)
    return sorted(folder.glob("real/*/*.json"), key=lambda window: -size_of(files_of(window)))[:count]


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


def thin(directory: Path, max_bytes: int) -> None:
    with Daemon("-p", os.getpid(), "--max-size", max_bytes, directory=directory) as daemon:
        daemon.started()
        while True:
            try:
                if size_of(list(directory.glob("*/*"))) <= max_bytes:
                    break
            except FileNotFoundError:
                pass
            time.sleep(10)
        daemon.stop()


def top(directory: Path, *arguments: str) -> Figures:
    began = time.monotonic()
    child = subprocess.Popen([EBPROF, "top", directory, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return {"seconds": time.monotonic() - began, "CPU s": usage.ru_utime + usage.ru_stime}


def first_view(server: Server, since: str) -> Figures:
    began = time.monotonic()
    server.text("/api/summary")
    with ThreadPoolExecutor() as pool:
        list(pool.map(server.text, [f"/api/{part}?kind=cpu&since={since}" for part in ("flame", "timeline")]))
    return {"seconds": time.monotonic() - began}


def simulate(bench: Bench, folder: Path) -> None:
    templates, chance = record(folder, bench.size(TEMPLATES, 2)), random.Random(1)
    hours, minute_bytes = bench.size(WEEK_HOURS, 8), sum(size_of(files_of(path)) for path in templates) / len(templates)
    # Where the recording came out smaller, or the week is shorter, the limit shrinks with it.
    max_bytes = int(MAX_BYTES * min(minute_bytes / MINUTE_BYTES, 1) * (1 if hours == WEEK_HOURS else 0.3))
    now = int(time.time()) // 60 * 60
    starts = range((now // HOUR_S - hours + 1) * HOUR_S, now, 60)
    chosen = {start: chance.choice(templates) for start in starts}
    planted = {start: plant(folder / "week", start, template) for start, template in chosen.items()}
    print(f"   {len(starts):,} windows of {minute_bytes / 1e6:.2f} MB; --max-size {max_bytes / 1e6:.0f} MB", flush=True)
    thin(folder / "week", max_bytes)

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


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", type=Path, help="keep the week there, or only ask it if it is there already")
    bench = Bench(__doc__, parser)
    folder = bench.arguments.folder or folder
    if not (folder / "week").exists():
        simulate(bench, folder)

    conditions = ["host!=", "process=cc1plus", "thread~^python"]
    tops = bench.compare({name: functools.partial(top, folder / "week", "--where", name) for name in conditions})
    bench.goal("seconds for top with --where", max(tops.median("seconds", name) for name in conditions), at_most=2)
    with Server(folder / "week") as server:
        views = bench.compare({since: functools.partial(first_view, server, since) for since in ("15m", "7d")})
    bench.goal("seconds for the page's first view", views.median("seconds", "15m"), at_most=1)


with tempfile.TemporaryDirectory() as temporary:
    main(Path(temporary))
