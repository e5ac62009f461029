"""The lanes of `ebprof threads` with a million events: writing the page, and how soon it answers a pan or a zoom."""

import random
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from browser import chromium
from harness import Bench, Figures
from incident import SAMPLE, US, WAIT, Recording, Thread
from support import EBPROF

HOUR_S = 3600
THREADS_IN_PROCESS = 20
REASONS = ["lock", "disk", "network", "event"]


def write_page(folder: Path, lanes: int, events: int) -> tuple[Path, float]:
    """Of each thread's events, half are samples, and the waits have wakers. Returns the seconds that ebprof took."""
    chance, recording = random.Random(1), Recording(0, HOUR_S)
    gap = HOUR_S * US // (events // lanes // 2)
    waker = -1
    for tid in range(1, lanes + 1):
        pid = tid - (tid - 1) % THREADS_IN_PROCESS
        thread = Thread(f"service{pid}", pid, f"worker{tid}", tid, None)
        callers = ";".join(f"caller{pid}_{depth}" for depth in range(20))
        work = recording.context(thread, f"{callers};work", activity="running")[0]
        waits = [recording.context(thread, f"{callers};await_{reason};[sleeping]", reason=reason,
                                   activity="idle" if reason == "event" else "stalled")[0] for reason in REASONS]
        for start in range(0, events // lanes // 2 * gap, gap):
            recording.event(SAMPLE, start + 1, start + 1, work, weight=1)
            end = start + chance.randrange(gap // 5, gap)
            recording.event(WAIT, start + gap // 10, end, chance.choice(waits), waker)
        waker = work

    directory, page = folder / f"{lanes}-{events}", folder / f"{lanes}-{events}.html"
    recording.write(directory)
    began = time.monotonic()
    subprocess.run([EBPROF, "threads", directory, "-o", page], check=True)
    return page, time.monotonic() - began


# From the event until the browser has painted the frame after it; null if the picture is as it was.
TIME_ACTION = """
const [key, done] = arguments;
const lanes = document.querySelector(".lanes"), picture = () => lanes.querySelector("canvas").toDataURL();
const before = picture(), start = performance.now();
if (key === "scroll") lanes.scrollTop += lanes.scrollTop ? -lanes.scrollTop : 700;
else lanes.dispatchEvent(new KeyboardEvent("keydown", {key}));
requestAnimationFrame(() => setTimeout(() => {
  const ms = performance.now() - start;
  done(picture() === before ? null : ms);
}));
"""


def use_page(driver: Any, page: Path) -> Figures:
    def slowest(*keys: str) -> float:
        times = [driver.execute_async_script(TIME_ACTION, key) for key in keys]
        assert None not in times, f"a step changed nothing: {keys}, {times}"
        return float(max(times))

    driver.get("about:blank")
    driver.get(page.as_uri())
    opened = driver.execute_async_script(
        "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))")
    return {
        "open, ms": opened,
        "slowest zoom, ms": slowest("+", "+", "0", "+"),
        "slowest pan, ms": slowest("ArrowRight", "ArrowLeft", "scroll"),
    }


def main() -> None:
    bench = Bench(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        pages = {}
        for lanes, events in (40, 10**4), (2000, 10**6), (40, 10**6):
            name = f"{lanes:,} lanes, {events:,} events"
            pages[name], seconds = write_page(Path(folder), lanes, events)
            bench.goal(f"{name}: seconds to write", seconds)
            bench.goal(f"{name}: MB", pages[name].stat().st_size / 10**6)
        with chromium() as driver:
            results = bench.compare({name: partial(use_page, driver, page) for name, page in pages.items()},
                                    "The lanes in headless Chromium without a GPU")
    for name in list(pages)[1:]:
        for action in "zoom", "pan":
            bench.goal(f"{name}: slowest {action}, ms", results.median(f"slowest {action}, ms", name), at_most=100)


if __name__ == "__main__":
    main()
