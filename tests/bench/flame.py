"""Flame graphs of large profiles: writing them, and how soon the page answers a click or a search."""

import os
import random
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from browser import chromium
from harness import Bench, Figures
from support import EBPROF

MB = 10**6
UNLIMITED = 10**12
SEARCHES = ["e", "cache", "^(read|write).*7$", "absent", ""]
WORDS = ("request buffer parse index handle query stream write read cache session encode decode lookup insert merge "
         "flush table cursor page").split()


def write_stacks(path: Path, max_bytes: int, max_frames: int, functions: int) -> int:
    """Stops at either limit. Returns how many frames the flame graph has."""
    chance = random.Random(1)
    names = [f"{'::'.join(chance.choices(WORDS, k=2))}_{chance.choice(WORDS)}{index}" for index in range(functions)]
    frames: set[tuple[int, str]] = set()
    # Each is a line so far, with its depth. A new stack branches off an earlier one.
    starts = [("server;_start;main", 3)]
    written = 0
    with path.open("w") as file:
        while written < max_bytes and len(frames) < max_frames:
            line, depth = chance.choice(starts)
            for name in chance.choices(names, k=chance.randint(1, 7)):
                frames.add((hash(line), name))
                line, depth = f"{line};{name}", depth + 1
                if depth < 60 and chance.random() < 0.3:
                    starts.append((line, depth))
            written += file.write(f"{line} {int(chance.paretovariate(1.2))}\n")
    return len(frames)


def generate(path: Path, max_bytes: int, max_frames: int, functions: int) -> int:
    """In another process, as a child's peak memory is never reported below its parent's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(write_stacks, path, max_bytes, max_frames, functions).result()


def run(source: Path, *command: str | Path) -> Figures:
    start = time.monotonic()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env={"LC_ALL": "C"})
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.monotonic() - start
    assert status == 0, command
    size = source.stat().st_size
    return {"seconds": seconds, "CPU seconds": usage.ru_utime + usage.ru_stime, "MB/s": size / MB / seconds,
            **({"peak memory / input": usage.ru_maxrss * 1024 / size} if source.stem == "large" else {})}


def measure_writing(bench: Bench, folder: Path) -> None:
    size = bench.size(100 * MB, 20 * MB)
    large, small = folder / "large.folded", folder / "small.folded"
    frames = generate(large, size, UNLIMITED, 50000)
    generate(small, size // 10, UNLIMITED, 5000)
    results = bench.compare({
        "sort": partial(run, large, "/usr/bin/sort", "--parallel=1", large),
        "SVG": partial(run, large, EBPROF, "flame", large, "-o", folder / "flame.svg"),
        "HTML": partial(run, large, EBPROF, "flame", large, "-o", folder / "flame.html"),
        "SVG of a tenth": partial(run, small, EBPROF, "flame", small, "-o", folder / "flame.svg"),
    }, f"{size // MB} MB of unsorted folded text with {frames:,} frames, beside sorting its lines")
    for output in "SVG", "HTML":
        bench.goal(f"{output}, MB/s", results.median("MB/s", output), at_least=100)
        bench.goal(f"{output}, peak memory against the input", results.median("peak memory / input", output), at_most=2)
    bench.goal("time for ten times the input", results.ratio("seconds", "SVG", "SVG of a tenth"), at_most=12)


# From the event until the browser has painted the frame after it.
TIME_ACTION = """
const [action, argument, done] = arguments;
const canvas = document.querySelector("canvas"), box = canvas.getBoundingClientRect(), link = location.hash;
const start = performance.now();
if (action === "search") {
  const field = document.querySelector("#search");
  field.value = argument;
  field.dispatchEvent(new Event("input"));
} else if (action === "key") {
  window.dispatchEvent(new KeyboardEvent("keydown", {key: argument}));
} else {
  canvas.dispatchEvent(new MouseEvent("click", {clientX: box.left + box.width * argument, clientY: box.bottom - 90}));
}
requestAnimationFrame(() => setTimeout(() => done(location.hash === link ? null : performance.now() - start)));
"""


def use_page(driver: Any, page: Path) -> Figures:
    def slowest(*steps: tuple[str, object]) -> float:
        times = [driver.execute_async_script(TIME_ACTION, *step) for step in steps]
        assert None not in times, f"a step changed nothing: {steps}, {times}"
        return float(max(times))

    driver.get("about:blank")
    driver.get(page.as_uri())
    opened = driver.execute_async_script(
        "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))")
    escape = ("key", "Escape")
    return {
        "open, ms": opened,
        "slowest zoom, ms": slowest(("click", 0.2), escape, ("click", 0.5), escape, ("click", 0.8), escape),
        "slowest search, ms": slowest(*(("search", query) for query in SEARCHES)),
        "reverse, ms": slowest(("key", "r")),
        "table, ms": slowest(("key", "2")),
    }


def measure_page(bench: Bench, folder: Path) -> None:
    pages = {}
    for limit in 5000, 500000:
        source, page = folder / "page.folded", folder / f"{limit}.html"
        frames = generate(source, UNLIMITED, limit, limit // 10)
        subprocess.run([EBPROF, "flame", source, "-o", page], check=True)
        pages[f"{frames:,} frames"] = page
    with chromium() as driver:
        results = bench.compare({name: partial(use_page, driver, page) for name, page in pages.items()},
                                "The page in headless Chromium without a GPU")
    for action in "zoom", "search":
        bench.goal(f"slowest {action}, ms", results.median(f"slowest {action}, ms", list(pages)[-1]), at_most=100)


def main() -> None:
    bench = Bench(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        measure_writing(bench, Path(folder))
        measure_page(bench, Path(folder))


if __name__ == "__main__":
    main()
