"""CPU from start to named output, for a saturated Redis and a loop in Perl, sampled at 999 Hz.

All watch the same run. perf's time in the kernel falls on the program and is not counted; time in BPF programs is.
perf runs both as people type it, and pared down: with no build IDs, no BPF events and no inlines.
"""

import contextlib
import os
import signal
import time
from functools import partial
from typing import Callable, Iterator

import costs
import loads
import profilers
from harness import Bench, Figures
from support import Cgroup, Process

RATE_HZ = 999
FIGURE = "CPU, s"
PLAIN_PERF = "perf dwarf"


def whole_cost_s(profiler: Process, finish: Callable[[], object]) -> float:
    so_far = costs.measure(profiler.pid)
    before_s = profilers.reaped_cpu_s()
    finish()
    return max(profilers.reaped_cpu_s() - before_s, so_far.cpu_ns / 1e9) + so_far.bpf_ns / 1e9


@contextlib.contextmanager
def perl() -> Iterator[loads.Load]:
    def work(seconds: float) -> int:
        process.send()
        time.sleep(seconds)
        return 0

    with Cgroup() as cgroup, Process("perl", "-e", f'$| = 1; print "ready\\n"; <STDIN>; {loads.PERL_LOOP}') as process:
        yield loads.Load(process.ready().pid, cgroup, work)


def watch(start: loads.Start, seconds: float) -> dict[str, Figures]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(costs.bpf_time_counted())
        load = stack.enter_context(start())
        daemon = stack.enter_context(profilers.ebprofd("-f", "-F", RATE_HZ, "-p", load.pid))
        perfs = {PLAIN_PERF: stack.enter_context(profilers.Perf(load.pid, "dwarf", RATE_HZ, is_plain=True)),
                 "perf dwarf, pared down": stack.enter_context(profilers.Perf(load.pid, "dwarf", RATE_HZ))}
        load.work(seconds)
        # So that the later ones to stop have no more to show than the first.
        os.kill(load.pid, signal.SIGSTOP)

        spent_s = {"ebprofd": whole_cost_s(daemon, daemon.stop)}
        for name, perf in perfs.items():
            recording_s, before_s = whole_cost_s(perf, perf.stop), profilers.reaped_cpu_s()
            perf.script(*([] if name == PLAIN_PERF else ["--no-inline"]))
            spent_s[name] = recording_s + profilers.reaped_cpu_s() - before_s
        os.kill(load.pid, signal.SIGCONT)
        assert daemon.folded().share("main") > 0.95
    return {name: {FIGURE: value} for name, value in spent_s.items()}


def main() -> None:
    bench = Bench(__doc__)
    programs: list[tuple[str, loads.Start, float]] = [("Redis", loads.redis, 1 / 5), ("Perl", perl, 1 / 10)]
    for name, start, bound in programs:
        results = bench.together(partial(watch, start, bench.size(15, 3)), name)
        bench.goal("against perf record and perf script", results.ratio(FIGURE, "ebprofd", PLAIN_PERF), at_most=bound)
        bench.goal("against perf pared down", results.ratio(FIGURE, "ebprofd", "perf dwarf, pared down"))


if __name__ == "__main__":
    main()
