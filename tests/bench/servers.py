"""CPU added to each request of a saturated Redis and nginx.

One percent is within the noise of most machines, so the cost is also counted directly: the daemon's CPU time and
the time in its BPF programs, which run for the whole machine, as a share of the server's. That leaves out
timer interrupts, the kernel's calls to the hooks and effects on caches, so it is an estimate and not a bound.
"""

import argparse
import contextlib
import re
from functools import partial
from pathlib import Path

import costs
import loads
import profilers
from harness import Bench, Figures

PER_REQUEST, DIRECT, SWITCHES = "CPU per request, us", "counted directly, %", "machine's switches a second"
DAEMON = "of that, the daemon, %"
KINDS = ["--cpu", "--offcpu", "--wall", "--wakers", "--locks", "--faults", "--event=context-switches", "--alloc"]


def count_switches() -> int:
    return int(re.findall(r"^ctxt (\d+)", Path("/proc/stat").read_text(), re.MULTILINE)[0])


def serve(load: loads.Load, seconds: float, options: list[str] | None, timed: bool = False) -> Figures:
    with contextlib.ExitStack() as stack:
        daemon = None if options is None else stack.enter_context(
            profilers.ebprofd(*options, "--interval", "24h", "-p", load.pid))
        if timed:
            stack.enter_context(costs.bpf_time_counted())
        load.work(seconds * 3 / 4)
        # The first window pays for reading symbols, which a service does once.
        if daemon:
            daemon.cut()

        def read() -> tuple[costs.Cost, int, int]:
            cost = costs.measure(daemon.pid) if daemon else costs.Cost()
            return cost, costs.process_cpu_ns(load.pid), count_switches()

        before, requests, after = read(), load.work(seconds), read()

    daemon_ns, bpf_ns = after[0].cpu_ns - before[0].cpu_ns, after[0].bpf_ns - before[0].bpf_ns
    server_ns = after[1] - before[1]
    if timed:
        return {DIRECT: 100 * (daemon_ns + bpf_ns) / server_ns, DAEMON: 100 * daemon_ns / server_ns,
                SWITCHES: (after[2] - before[2]) / server_ns * 1e9}
    return {PER_REQUEST: (server_ns + daemon_ns) / requests / 1000}


def compare_defaults(bench: Bench, name: str, load: loads.Load, seconds: float) -> None:
    results = bench.compare({"nothing": partial(serve, load, seconds, None),
                             "ebprofd": partial(serve, load, seconds, []),
                             "ebprofd, timed": partial(serve, load, seconds, [], timed=True)}, name)
    added = results.added(PER_REQUEST, "ebprofd", "nothing") / results.median(PER_REQUEST, "nothing")
    direct = results.median(DIRECT, "ebprofd, timed")
    bench.goal("more CPU per request, %", 100 * added, at_most=1)
    bench.goal(DIRECT, direct, at_most=1)
    if direct > 1:
        bench.goal("switches a second at which 1% is passed, about",
                   results.median(SWITCHES, "ebprofd, timed") / direct)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--kinds", action="store_true", help="Redis with each kind in turn")
    bench = Bench(__doc__, parser)
    seconds = bench.size(2 if bench.arguments.kinds else 4, 1)

    if bench.arguments.kinds:
        with loads.redis() as load:
            # Counting directly misses the traps of uprobes, which are most of what --alloc costs.
            bench.compare({kind: partial(serve, load, seconds, [kind], timed=True) for kind in KINDS[:-1]}
                          | {"nothing": partial(serve, load, seconds, None),
                             KINDS[-1]: partial(serve, load, seconds, KINDS[-1:])}, "redis-server")
        return
    for name, start in loads.SERVERS.items():
        with start() as load:
            compare_defaults(bench, name, load, seconds)


if __name__ == "__main__":
    main()
