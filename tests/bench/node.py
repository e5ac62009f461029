"""Node with no flags: how many stacks are whole and named, and what that costs.

The TypeScript compiler is the one that `make lint` installs, or EBPROFD_TSC. Shares are taken at 999 Hz, and costs with
the default settings.
"""

import os
import subprocess
import time
from functools import partial

import costs
import profilers
from harness import Bench, Figures
from profiles import Folded
from support import BUILD, ROOT, Process

NODE = os.environ.get("EBPROFD_NODES", "node").split()[0]
TSC = os.environ.get("EBPROFD_TSC") or BUILD / "lint/node/node_modules/typescript/lib/tsc.js"
KITCHEN = ROOT / "tests/workloads/runtimes/kitchen.js"
MARKS = {"[truncated]", "[unknown]_[j]", "[missing JavaScript frames]", "[lost]"}
ON_CPU, OFF_CPU = "whole and named on the CPU, %", "and off it, %"
CPU, MEMORY = "the daemon, % of a core", "the daemon's memory, MB"
# Compiles the page's scripts again and again, each time with a new copy of the compiler.
COMPILE = """process.argv.splice(1, 9, "tsc", "--allowJs", "--checkJs", "--noEmit", "--target", "es2022", %r);
process.exit = () => {}; require("fs").writeSync(1, "ready\\n"); console.log = process.stdout.write = () => {};
for (;;) { require(%r); require.cache[%r] = undefined }"""


def clean_percent(folded: Folded) -> float:
    return 100 - 100 * folded.select(MARKS.intersection).total / folded.total


def watch(pid: int, seconds: float, at_high_rate: bool) -> Figures:
    with profilers.ebprofd(*(["-F", 999] if at_high_rate else []), "--interval", "24h", "-p", pid) as daemon:
        time.sleep(seconds / 2)
        # The first window pays for reading symbols, which a service does once.
        daemon.cut()
        before, start_s = costs.measure(daemon.pid), time.monotonic()
        time.sleep(seconds)
        after, spent_s = costs.measure(daemon.pid), time.monotonic() - start_s
        window = daemon.cut()
    if at_high_rate:
        waits = window.folded("offcpu").select(lambda stack: any(frame.endswith("_[j]") for frame in stack))
        return {ON_CPU: clean_percent(window.folded()), OFF_CPU: clean_percent(waits)}
    return {CPU: (after.cpu_ns - before.cpu_ns) / 1e7 / spent_s, MEMORY: after.peak_bytes / costs.MB}


def compile_scripts(seconds: float, at_high_rate: bool) -> Figures:
    with Process(NODE, "-e", COMPILE % (str(ROOT / "src/web/viewer.js"), str(TSC), str(TSC))) as node:
        return watch(node.ready().pid, seconds, at_high_rate)


def serve(seconds: float, at_high_rate: bool) -> Figures:
    with Process(NODE, KITCHEN, "serve") as node:
        url = f"http://127.0.0.1:{node.ready().go()}/file"
        with Process("wrk", "-t1", "-c16", "-d1h", url, stdout=subprocess.DEVNULL):
            return watch(node.pid, seconds, at_high_rate)


def churn(seconds: float, at_high_rate: bool) -> Figures:
    with Process(NODE, "--stress-compaction", KITCHEN, "churn", 3600) as node:
        node.ready().send()
        return watch(node.pid, seconds, at_high_rate)


def main() -> None:
    bench = Bench(__doc__)
    seconds = bench.size(20, 5)
    for name, run in {"tsc": compile_scripts, "an HTTP server": serve, "--stress-compaction": churn}.items():
        results = bench.compare({"999 Hz": partial(run, seconds, True), "defaults": partial(run, seconds, False)}, name)
        for share in (ON_CPU, OFF_CPU):
            bench.goal(share, results.median(share, "999 Hz"), at_least=None if run is churn else 99)
        bench.goal(CPU, results.median(CPU, "defaults"), at_most=1.5)
        bench.goal(MEMORY, results.median(MEMORY, "defaults"), at_most=100)


if __name__ == "__main__":
    main()
