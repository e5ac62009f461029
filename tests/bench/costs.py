"""What a profiler costs: its processes' CPU time and memory, and its BPF programs' time and maps' memory."""

import contextlib
import ctypes
import os
import platform
import struct
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

MB = 1e6
BPF_SYSCALL = {"x86_64": 321, "aarch64": 280}
BPF_ENABLE_STATS = 32
BPF_STATS_RUN_TIME = 0


@contextlib.contextmanager
def bpf_time_counted() -> Iterator[None]:
    """The kernel times BPF programs only while this descriptor is open. That adds two clock reads to each run."""
    libc = ctypes.CDLL(None, use_errno=True)
    attributes = struct.pack("I", BPF_STATS_RUN_TIME)
    descriptor = libc.syscall(BPF_SYSCALL[platform.machine()], BPF_ENABLE_STATS, attributes, len(attributes))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "cannot time BPF programs; run as root")
    try:
        yield
    finally:
        os.close(descriptor)


def read_fields(path: Path) -> dict[str, str]:
    pairs = (line.partition(":") for line in path.read_text(errors="replace").splitlines())
    return {name: value.strip() for name, _, value in pairs}


def family(pid: int) -> list[int]:
    """The process and its descendants. A search of /proc takes seconds beside thousands of forks."""
    found = [pid]
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            found += [member for child in (task / "children").read_text().split() for member in family(int(child))]
    return found


def process_cpu_ns(pid: int) -> int:
    """Of all its threads, living or not."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError(pid)
    return time.clock_gettime_ns(clock.value)


def cpu_ns(pid: int) -> int:
    """Of the process and its descendants."""
    return sum(map(process_cpu_ns, family(pid)))


class Programs:
    """A process's BPF programs."""

    def __init__(self, pid: int) -> None:
        self.paths = []
        for path in Path(f"/proc/{pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if "run_time_ns" in read_fields(path):
                    self.paths.append(path)

    def run_ns(self) -> int:
        return sum(int(read_fields(path)["run_time_ns"]) for path in self.paths)


@dataclass
class Cost:
    cpu_ns: int = 0
    bpf_ns: int = 0
    resident_bytes: int = 0
    peak_bytes: int = 0
    map_bytes: int = 0
    descriptors: int = 0


def measure(pid: int) -> Cost:
    """Sums over the process and its descendants, so give the profiler a target that is not its own child."""
    cost = Cost()
    programs: dict[str, int] = {}
    maps: dict[str, int] = {}
    for member in family(pid):
        with contextlib.suppress(OSError, KeyError):
            cost.cpu_ns += process_cpu_ns(member)
            status = read_fields(Path(f"/proc/{member}/status"))
            cost.resident_bytes += int(status["VmRSS"].split()[0]) * 1024
            cost.peak_bytes += int(status["VmHWM"].split()[0]) * 1024
            for path in Path(f"/proc/{member}/fdinfo").iterdir():
                cost.descriptors += 1
                with contextlib.suppress(OSError):
                    fields = read_fields(path)
                    if "run_time_ns" in fields:
                        programs[fields["prog_id"]] = int(fields["run_time_ns"])
                    if "map_type" in fields:
                        maps[fields["map_id"]] = int(fields["memlock"])
    cost.bpf_ns = sum(programs.values())
    cost.map_bytes = sum(maps.values())
    return cost
