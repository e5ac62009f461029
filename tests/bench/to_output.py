"""CPU from start to named output, for a saturated Redis sampled at 999 Hz.

All watch the same run. perf's time in the kernel falls on Redis and is not counted; time in BPF programs is.
perf runs both as people type it, and pared down: with no build IDs, no BPF events and no inlines.
"""

import contextlib
from functools import partial
from typing import Callable

import costs
import loads
import profilers
from harness import Bench, Figures
from support import Process

RATE_HZ = 999
FIGURE = "CPU, s"
PLAIN_PERF = "perf dwarf"


def whole_cost_s(profiler: Process, finish: Callable[[], object]) -> float:
    so_far = costs.measure(profiler.pid)
    before_s = profilers.reaped_cpu_s()
    finish()
    return max(profilers.reaped_cpu_s() - before_s, so_far.cpu_ns / 1e9) + so_far.bpf_ns / 1e9


def watch(seconds: float) -> dict[str, Figures]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(costs.bpf_time_counted())
        load = stack.enter_context(loads.redis())
        daemon = stack.enter_context(profilers.ebprofd("-f", "-F", RATE_HZ, "-p", load.pid))
        perfs = {PLAIN_PERF: stack.enter_context(profilers.Perf(load.pid, "dwarf", RATE_HZ, is_plain=True)),
                 "perf dwarf, pared down": stack.enter_context(profilers.Perf(load.pid, "dwarf", RATE_HZ))}
        load.work(seconds)

        spent_s = {"ebprofd": whole_cost_s(daemon, daemon.stop)}
        for name, perf in perfs.items():
            recording_s, before_s = whole_cost_s(perf, perf.stop), profilers.reaped_cpu_s()
            perf.script(*([] if name == PLAIN_PERF else ["--no-inline"]))
            spent_s[name] = recording_s + profilers.reaped_cpu_s() - before_s
        assert daemon.folded().share("main", "aeMain") > 0.95
    return {name: {FIGURE: value} for name, value in spent_s.items()}


def main() -> None:
    bench = Bench(__doc__)
    results = bench.together(partial(watch, bench.size(15, 3)))
    bench.goal("against perf record and perf script", results.ratio(FIGURE, "ebprofd", PLAIN_PERF), at_most=1 / 5)
    bench.goal("against perf pared down", results.ratio(FIGURE, "ebprofd", "perf dwarf, pared down"))


if __name__ == "__main__":
    main()
