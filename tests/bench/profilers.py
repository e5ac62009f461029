"""ebprofd and its peers, each watching only the given process while the `with` lasts."""

import contextlib
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator, Sequence

from profiles import Folded
from support import Daemon, Process, wait_until

# perf and bpftrace may mount tracefs.
OWN_MOUNTS = ["unshare", "--mount"]
PERF_MODES = {"perf -g": "fp", "perf dwarf": "dwarf"}


def require(*programs: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        sys.exit(f"this benchmark needs {' and '.join(missing)}; run `sudo ./quickstart install test bench`")


@contextlib.contextmanager
def ebprofd(*arguments: object, prefix: Sequence[object] = ()) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory() as folder:
        with Daemon(*arguments, directory=None if "-f" in arguments else Path(folder), prefix=prefix) as daemon:
            yield daemon.started()


def holds_a_link(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return any("link_type" in path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return False


@contextlib.contextmanager
def offcputime(pid: int) -> Iterator[Process]:
    require("offcputime")
    with Process("offcputime", "-p", pid, stdout=subprocess.DEVNULL) as peer:
        wait_until(lambda: holds_a_link(peer.pid), "offcputime to attach")
        yield peer


@contextlib.contextmanager
def bpftrace(pid: int, rate_hz: int) -> Iterator[Process]:
    """Returns after its first sample of the process, which must be busy."""
    require("bpftrace")
    program = f'profile:hz:{rate_hz} /pid == {pid}/ {{ @[ustack, kstack] = count(); ' \
              'if (!@seen) { @seen = 1; printf("ready\\n"); } }'
    with Process(*OWN_MOUNTS, "bpftrace", "-q", "-B", "none", "-e", program) as peer:
        yield peer.ready()


class Perf(Process):
    """Unless `is_plain`, without the work that only another machine or a later day would need."""

    def __init__(self, pid: int, mode: str, rate_hz: int, is_plain: bool = False) -> None:
        require("perf")
        self.folder = tempfile.TemporaryDirectory()
        self.data = Path(self.folder.name, "perf.data")
        self.perf = [*OWN_MOUNTS, "perf", "--buildid-dir", self.folder.name]
        savings = [] if is_plain else ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
        super().__init__(*self.perf, "record", "--quiet", *savings, "-e", "cpu-clock", "-F", rate_hz,
                         "--call-graph", mode, "-o", self.data, "-p", pid, "--", "sh", "-c", "echo ready; read end")
        self.ready()

    def stop(self) -> None:
        self.send()
        assert self.wait() == 0

    def script(self, *options: str) -> str:
        return subprocess.run([*self.perf, "script", *options, "-F", "comm,ip,sym,dso", "-i", self.data],
                              check=True, capture_output=True, text=True, errors="replace").stdout

    def close(self) -> None:
        super().close()
        self.folder.cleanup()


def fold_perf_script(text: str) -> Folded:
    """With frames as ebprofd writes them, so that one rule can judge both."""
    folded = Folded()
    for sample in filter(str.strip, text.split("\n\n")):
        name, _, lines = sample.strip().partition("\n")
        frames = []
        for address, symbol, file in re.findall(r"^\s*([0-9a-f]+) (.*) \((.*)\)$", lines, re.MULTILINE):
            if file.startswith("[kernel"):
                symbol += "_[k]"
            elif symbol == "[unknown]" and file != "[unknown]":
                symbol = f"[{Path(file).name}+0x{address}]"
            frames.append(symbol)
        folded.stacks[(name.strip(), *reversed(frames))] += 1
    return folded


def reaped_cpu_s() -> float:
    """Of all children that have been waited for, with theirs."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
