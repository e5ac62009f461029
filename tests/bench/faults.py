"""CPU added to each page fault by --faults, for a program that does nothing else.

The hooks run for every fault on the machine, so a target's cost is what each process pays on a whole host.
"""

import contextlib
import subprocess
import sys
from functools import partial
from typing import Callable, ContextManager, Iterator

import costs
import profilers
from harness import Bench, Figures
from support import Daemon, Process, wait_until

FIGURE = "ns per fault"
PAGES = 50_000
BURSTS = 10
# Huge pages would leave few faults.
TOUCHER = f"""import mmap, sys
print("ready", flush=True)
for _ in sys.stdin:
    with mmap.mmap(-1, {PAGES} * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        memory[::mmap.PAGESIZE] = bytes({PAGES})
    print({PAGES}, flush=True)
"""
Watcher = Callable[[], ContextManager[Process | None]]


@contextlib.contextmanager
def bpftrace(pid: int) -> Iterator[Process]:
    program = f"software:page-faults:1 /pid == {pid}/ {{ @[ustack] = count(); }}"
    with Process(*profilers.OWN_MOUNTS, "bpftrace", "-e", program, stdout=subprocess.DEVNULL) as peer:
        wait_until(lambda: costs.measure(peer.pid).bpf_ns, "bpftrace to attach")
        yield peer


def per_fault(toucher: Process, watcher: Watcher) -> Figures:
    with contextlib.ExitStack() as stack:
        with costs.bpf_time_counted():
            profiler = stack.enter_context(watcher())
        toucher.go()
        if isinstance(profiler, Daemon):
            profiler.cut()

        def spent_ns() -> int:
            return costs.process_cpu_ns(toucher.pid) + (costs.measure(profiler.pid).cpu_ns if profiler else 0)

        before_ns = spent_ns()
        faults = sum(toucher.go() for _ in range(BURSTS))
        cpu_ns = spent_ns() - before_ns
    return {FIGURE: cpu_ns / faults}


def main() -> None:
    bench = Bench(__doc__)
    with Process(sys.executable, "-c", TOUCHER) as toucher:
        watchers: dict[str, Watcher] = {
            "nothing": contextlib.nullcontext,
            "ebprofd": partial(profilers.ebprofd, "--faults", "-p", toucher.ready().pid),
            "bpftrace": partial(bpftrace, toucher.pid),
        }
        results = bench.compare({name: partial(per_fault, toucher, watcher) for name, watcher in watchers.items()})

    bench.goal("ns added by ebprofd", results.added(FIGURE, "ebprofd", "nothing"))
    bench.goal("against bpftrace", results.ratio(FIGURE, "ebprofd", "bpftrace", "nothing"))


if __name__ == "__main__":
    main()
