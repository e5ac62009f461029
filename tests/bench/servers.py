"""CPU added to each request of a saturated Redis and nginx.

The cost is counted directly: the daemon's CPU time and the time in its BPF programs, which run for the whole machine,
as a share of the server's. That leaves out timer interrupts, the kernel's calls to the hooks and effects on caches, and
includes the reading of a clock by which the kernel times each program.

The count is then checked from end to end. Two equal servers take turns of 50 ms on one CPU, with their clients on
another. In each round one is profiled, and then the other, so that neither the machine's drift nor a difference between
the two counts. What the hooks cost every process falls on both, so this gives the cost of being a target. The same
turns are counted directly too.
"""

import argparse
import contextlib
import math
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import costs
import loads
import profilers
from harness import Bench, Estimate
from support import Daemon, Process

TURN_S = 0.05
WARM_UP_TURNS = 6
# A young daemon looks for records more often.
SETTLING_TURNS = 60
# Short waits are sampled more densely early in a window, so the rounds together give the server one whole window.
WINDOW_S = 60
KINDS = ["--cpu", "--offcpu", "--wall", "--wakers", "--locks", "--faults", "--event=context-switches", "--alloc"]


@dataclass
class Tally:
    """Of one server's turns. Its replies all have one size, so the bytes that it wrote count its requests."""
    cpu_ns: int = 0
    written: int = 0
    bpf_ns: int = 0
    switches: int = 0


class Server:
    def __init__(self, load: loads.Load, client: Process) -> None:
        self.pid, self.client = load.pid, client
        cpus = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(load.pid, cpus[:1])
        time.sleep(WARM_UP_TURNS * TURN_S)
        for thread in Path(f"/proc/{client.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), cpus[-1:])
        client.signal(signal.SIGSTOP)

    def read(self) -> tuple[int, int]:
        return costs.process_cpu_ns(self.pid), int(costs.read_fields(Path(f"/proc/{self.pid}/io"))["wchar"])

    def take_turn(self) -> None:
        self.client.signal(signal.SIGCONT)
        time.sleep(TURN_S)
        self.client.signal(signal.SIGSTOP)


@contextlib.contextmanager
def server(start: loads.Start) -> Iterator[Server]:
    with start() as load, Process(*load.steady_client, stdout=subprocess.DEVNULL) as client:
        yield Server(load, client)


def count_switches() -> int:
    return int(re.findall(r"^ctxt (\d+)", Path("/proc/stat").read_text(), re.MULTILINE)[0])


def alternate(servers: list[Server], turns: int, programs: costs.Programs | None = None) -> list[Tally]:
    tallies, before = [Tally() for _ in servers], [each.read() for each in servers]
    for _ in range(turns):
        for each, tally in zip(servers, tallies):
            bpf_ns, switches = (programs.run_ns(), count_switches()) if programs else (0, 0)
            each.take_turn()
            if programs:
                tally.bpf_ns += programs.run_ns() - bpf_ns
                tally.switches += count_switches() - switches
    for each, tally, (cpu_ns, written) in zip(servers, tallies, before):
        now = each.read()
        tally.cpu_ns, tally.written = now[0] - cpu_ns, now[1] - written
    return tallies


@contextlib.contextmanager
def warm_daemon(target: Server, options: list[str]) -> Iterator[Daemon]:
    with profilers.ebprofd(*options, "--interval", "24h", "-p", target.pid) as daemon:
        alternate([target], SETTLING_TURNS)
        # The first window pays for reading symbols, which a service does once.
        daemon.cut()
        yield daemon


def share(spent_ns: int, tally: Tally) -> float:
    return 100 * spent_ns / tally.cpu_ns


def against_twin(target: Server, twin: Server, turns: int, options: list[str] | None) -> tuple[float, float]:
    """The logarithm of the target's CPU time for a request, with the daemon's, over its twin's; and the same excess by
    the direct count, in percent. With no options there is no daemon."""
    with contextlib.nullcontext() if options is None else warm_daemon(target, options) as daemon:
        programs = costs.Programs(daemon.pid) if daemon else None
        before_ns = costs.cpu_ns(daemon.pid) if daemon else 0
        own, other = alternate([target, twin], turns, programs)
        daemon_ns = costs.cpu_ns(daemon.pid) - before_ns if daemon else 0
    return (math.log((own.cpu_ns + daemon_ns) / own.written / (other.cpu_ns / other.written)),
            share(daemon_ns + own.bpf_ns, own) - share(other.bpf_ns, other))


def both_ways(one: Server, other: Server, turns: int, options: list[str] | None) -> tuple[float, float]:
    """The cost of being a target, in percent: from end to end, and counted directly."""
    first, second = against_twin(one, other, turns, options), against_twin(other, one, turns, options)
    return 100 * math.expm1((first[0] + second[0]) / 2), (first[1] + second[1]) / 2


def count_directly(daemon: Daemon, target: Server, turns: int) -> dict[str, float]:
    programs, before_ns = costs.Programs(daemon.pid), costs.cpu_ns(daemon.pid)
    own, = alternate([target], turns, programs)
    daemon_ns = costs.cpu_ns(daemon.pid) - before_ns
    return {"counted directly, %": share(daemon_ns + own.bpf_ns, own), "  of that, the daemon": share(daemon_ns, own),
            "the machine's switches a second": own.switches / own.cpu_ns * 1e9}


def compare(bench: Bench, one: Server, other: Server, options: list[str]) -> None:
    turns = bench.size(round(WINDOW_S / TURN_S / bench.rounds), 4)
    with warm_daemon(one, options) as daemon:
        counts = [count_directly(daemon, one, turns) for _ in range(bench.rounds)]
    for figure in counts[0]:
        is_goal = figure.startswith("counted") and not options
        bench.estimate(figure, Estimate.of([count[figure] for count in counts]), at_most=1 if is_goal else None)
    if bench.arguments.directly:
        return

    rounds = [(*both_ways(one, other, turns // 4, options), both_ways(one, other, turns // 4, None)[0])
              for _ in range(bench.rounds)]
    end_to_end, counted, control = map(Estimate.of, zip(*rounds))
    bench.estimate("for being the target of a new daemon, end to end, %", end_to_end)
    bench.estimate("the same turns, counted directly, %", counted)
    bench.control(control)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--kinds", action="store_true", help="each kind in turn")
    parser.add_argument("--directly", action="store_true", help="only count directly, which is quicker")
    parser.add_argument("--server", choices=loads.SERVERS, help="only this one")
    bench = Bench(__doc__, parser, rounds=20)
    profilers.require("redis-benchmark", "nginx", "wrk")

    for name, start in loads.SERVERS.items():
        if bench.arguments.server in (None, name):
            with server(start) as one, server(start) as other, costs.bpf_time_counted():
                for options in [[kind] for kind in KINDS] if bench.arguments.kinds else [[]]:
                    print(f"\n{name} {' '.join(options)}")
                    compare(bench, one, other, options)


if __name__ == "__main__":
    main()
