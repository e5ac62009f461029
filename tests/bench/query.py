"""`ebprof top` over one hour, in a directory that holds a day of a busy host's windows."""

import collections
import functools
import gzip
import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from harness import Bench, Figures
from serving import NOON, RATE_HZ, write_window
from support import EBPROF

WINDOW_S = 60
HOUR_S = 3600
# Where a period is cut, the windows at both ends have to be read sample by sample.
SINCE = NOON + WINDOW_S // 2
CPUS = 16
PROCESSES = 40
FUNCTIONS = 20_000
CALL_PATHS = 60_000
DIFFERENT_WINDOWS = 6

Sample = tuple[int, dict[str, str], str, int]


def call_paths(chance: random.Random) -> list[tuple[str, str]]:
    """Grown as a tree, so that paths share their roots as real ones do."""
    names = [f"{chance.choice(['net', 'storage', 'query', 'runtime'])}::Class{i % 300}::method{i}"
             for i in range(FUNCTIONS)]
    roots: tuple[str, ...] = ("_start", "__libc_start_main", "main")
    grown = [(f"service{i}", roots) for i in range(PROCESSES)]
    while len(grown) < CALL_PATHS:
        process, stack = chance.choice(grown)
        grown.append((process, stack + tuple(chance.choices(names, k=chance.randint(1, 5)))))
    return [(process, ";".join(stack)) for process, stack in grown]


def draw_samples(chance: random.Random, paths: list[tuple[str, str]], start: int, cpus: int) -> list[Sample]:
    """Every CPU is busy all the time, and a path's share falls with its rank."""
    drawn = chance.choices(paths, [1 / rank for rank in range(1, len(paths) + 1)], k=cpus * RATE_HZ * WINDOW_S)
    counts = collections.Counter((process, stack, start + chance.randrange(WINDOW_S)) for process, stack in drawn)
    return [(second, {"process": process}, stack, count) for (process, stack, second), count in sorted(counts.items())]


def fold(samples: list[Sample]) -> bytes:
    lines: collections.Counter[str] = collections.Counter()
    for _, labels, stack, count in samples:
        lines[f"{labels['process']};{stack}"] += count
    return "".join(sorted(f"{stack} {count}\n" for stack, count in lines.items())).encode()


def stem(directory: Path, start: int) -> Path:
    return directory / time.strftime("%Y-%m-%d/%Y%m%dT%H%M%S.000Z", time.gmtime(start))


def fill(directory: Path, starts: range, templates: list[Path], edges: Path) -> None:
    """Hard links keep a day small on disk."""
    metadata = json.loads(next(edges.glob("*/*.json")).read_text())
    shutil.copytree(edges, directory, copy_function=os.link, ignore=shutil.ignore_patterns("*.folded"))
    for index, start in enumerate(starts):
        template = templates[index % len(templates)]
        os.link(template, f"{stem(directory, start)}.cpu{''.join(template.suffixes)}")
        times = {"start_ns": start * 10**9, "end_ns": (start + WINDOW_S) * 10**9}
        Path(f"{stem(directory, start)}.json").write_text(json.dumps(metadata | times))


def top(directory: Path, expected: int) -> Figures:
    began = time.monotonic()
    command = [str(EBPROF), "top", str(directory), "--since", str(SINCE), "--until", str(SINCE + HOUR_S)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        heading = child.stdout.readlines()[0]
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        read_bytes = int(Path(f"/proc/{child.pid}/io").read_text().split()[1])
        _, _, usage = os.wait4(child.pid, 0)
    assert abs(int(heading.split()[-2].replace(",", "")) / expected - 1) < 0.001, heading
    return {"seconds": time.monotonic() - began, "CPU s": usage.ru_utime + usage.ru_stime, "read MB": read_bytes / 1e6}


def main(folder: Path) -> None:
    bench, chance = Bench(__doc__), random.Random(1)
    cpus, paths = bench.size(CPUS, 2), call_paths(chance)
    for start in NOON, NOON + HOUR_S:
        write_window(folder / "edges", start, start + WINDOW_S, cpu=draw_samples(chance, paths, start, cpus))
        # Written again by our own encoder, as the daemon would.
        pprof = f"{stem(folder / 'edges', start)}.cpu.pb.gz"
        subprocess.run([EBPROF, "convert", "-", "-o", pprof], input=Path(pprof).read_bytes(), check=True)
    for index in range(DIFFERENT_WINDOWS):
        text = fold(draw_samples(chance, paths, NOON, cpus))
        (folder / f"{index}.folded").write_bytes(text)
        (folder / f"{index}.folded.gz").write_bytes(gzip.compress(text, 4))

    day = range(NOON - 12 * HOUR_S, NOON + 12 * HOUR_S, WINDOW_S)
    layouts = {"a day": (day, "*.folded"), "only that hour": (range(NOON, NOON + HOUR_S + 1, WINDOW_S), "*.folded"),
               "a day, with --gzip": (day, "*.gz")}
    for name, (starts, pattern) in layouts.items():
        fill(folder / name, starts, sorted(folder.glob(pattern)), folder / "edges")

    results = bench.compare(
        {name: functools.partial(top, folder / name, cpus * RATE_HZ * HOUR_S) for name in layouts},
        f"{cpus} busy CPUs at {RATE_HZ} Hz; {len(text.splitlines()):,} stacks and {len(text) / 1e6:.1f} MB a window")
    bench.goal("seconds for an hour", results.median("seconds", "a day"), at_most=1)
    bench.goal("seconds for an hour, with --gzip", results.median("seconds", "a day, with --gzip"), at_most=1)
    bench.goal("bytes read, against that hour alone", results.ratio("read MB", "a day", "only that hour"), at_most=1.01)


with tempfile.TemporaryDirectory() as temporary:
    main(Path(temporary))
