"""The share of stacks that reach their root, on ordinary binaries and short processes, and the memory it takes.

All three profilers watch the same run. None of them has debug files.
"""

import argparse
import contextlib
import os
import re
import sys
from functools import partial
from typing import Callable, ContextManager

import costs
import loads
import profilers
from harness import Bench, Figures
from profiles import Stack
from wholeness import NO_DEBUG_FILES, unmarked, whole_percent

RATE_HZ = 499
WHOLE, WHOLE_WAITS, RESIDENT = "whole, %", "whole off the CPU, %", "peak resident, MB"
# perf has no mark for a stack that is cut short, so its stacks are judged by reaching one of these.
ROOT_FRAME = re.compile(r"_start|__libc_start_(call_)?main.*|start_thread|_*clone3?|_dl_start.*|_dl_init")


def reaches_root(stack: Stack) -> bool:
    return any(map(ROOT_FRAME.fullmatch, stack[1:]))


def watch(start: Callable[[], ContextManager[loads.Load]], seconds: float) -> dict[str, Figures]:
    with contextlib.ExitStack() as stack:
        load = stack.enter_context(start())
        daemon = stack.enter_context(profilers.ebprofd("-F", RATE_HZ, "--cgroup", load.cgroup.path))
        peers = {name: stack.enter_context(profilers.Perf(load.pid, mode, RATE_HZ))
                 for name, mode in profilers.PERF_MODES.items()}
        load.work(seconds)
        for peer in peers.values():
            peer.stop()
        daemon.cut()
        peak_bytes = costs.measure(daemon.pid).peak_bytes
        daemon.stop()
        (load.cgroup.path / "cgroup.kill").write_text("1")

        figures: dict[str, Figures] = {"ebprofd": {
            WHOLE: whole_percent(daemon.folded("cpu"), unmarked),
            WHOLE_WAITS: whole_percent(daemon.folded("offcpu"), unmarked),
            RESIDENT: peak_bytes / costs.MB,
        }}
        for name, peer in peers.items():
            folded = profilers.fold_perf_script(peer.script("--no-inline"))
            figures[name] = {WHOLE: whole_percent(folded, reaches_root)}
    return figures


def main() -> None:
    # Debug files are looked for in the target's root too, so they are hidden from everything.
    if os.path.isdir("/usr/lib/debug") and os.listdir("/usr/lib/debug"):
        os.execvp("unshare", [*NO_DEBUG_FILES, sys.executable, *sys.argv])

    programs = loads.PROGRAMS | loads.SHORT_LIVED
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", choices=programs, action="append")
    bench = Bench(__doc__, parser)

    for name in bench.arguments.only or programs:
        results = bench.together(partial(watch, programs[name], 1.0), name)
        for figure in (WHOLE, WHOLE_WAITS):
            bench.goal(figure, results.median(figure, "ebprofd"), at_least=95 if name in loads.SHORT_LIVED else 99)
        bench.goal(RESIDENT, results.median(RESIDENT, "ebprofd"), at_most=50)


if __name__ == "__main__":
    main()
