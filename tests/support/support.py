"""Starts the daemon and the programs that it profiles. Shared by the end-to-end tests and the benchmarks."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence, TypeVar

from profiles import Folded, Window, read_windows

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EBPROFD_BUILD") or ROOT / "build").resolve()
EBPROFD = BUILD / "ebprofd"
EBPROF = BUILD / "ebprof"
IN_GUEST = bool(os.environ.get("EBPROFD_GUEST"))
# Only a failing test waits this long.
PATIENCE_S = 180 if IN_GUEST else 60
POLL_S = 0.01
CAP_SYS_ADMIN = 21
TARGET_FLAG = re.compile(r"--|--(pid|tid|cgroup|cgroup-root)(=.*)?|-[UKukdaIfv]*[pLt][0-9,]*")
TARGET_KEY = re.compile(r"^\W*(pid|tid|cgroup)\s*=", re.IGNORECASE | re.MULTILINE)

Result = TypeVar("Result")


def why_no_bpf() -> str | None:
    status = dict(line.split(":\t", 1) for line in Path("/proc/self/status").read_text().splitlines() if ":\t" in line)
    if not int(status["CapEff"], 16) >> CAP_SYS_ADMIN & 1:
        return "BPF is not allowed here: run the tests as root"
    if not Path("/sys/kernel/btf/vmlinux").exists():
        return "BPF cannot be used here: the kernel has no BTF"
    return None


def workload(name: str) -> Path:
    path = BUILD / "workloads" / name
    assert path.exists(), f"{path} is not built: run `make e2e-programs`"
    return path


def wait_until(condition: Callable[[], Result | None], what: str) -> Result:
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {PATIENCE_S} s in vain for {what}"
        time.sleep(POLL_S)
    return result


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def wait_for_port(port: int) -> None:
    def answers() -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    wait_until(answers, f"a server on port {port}")


def long_interval() -> tuple[str, str]:
    """Flags under which a window ends only when it is cut. Windows end on multiples of the interval, so any fixed one
    would now and then end a window in the middle of a test."""
    hours = max(range(20, 25), key=lambda hours: -time.time() % (hours * 3600))
    return "--interval", f"{hours}h"


def stat_fields(pid: int | str) -> list[str]:
    """The fields of /proc/PID/stat from the state on."""
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()


def children(pid: int) -> list[int]:
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if int(stat_fields(entry)[1]) == pid:
                found.append(int(entry))
    return found


class Cgroup:
    """A new cgroup (v2) below the caller's own. Leaving the `with` ends whatever is still in it."""

    def __init__(self, parent: "Cgroup | None" = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="ebprofd-test-", dir=parent.path if parent else self.own()))

    @staticmethod
    def own() -> Path:
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        root = next(fields[1] for fields in mounts if fields[2] == "cgroup2")
        return Path(root + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())

    def wrap(self, *command: object) -> list[object]:
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self.path / "cgroup.procs", *command]

    def cpu_ns(self) -> int:
        return int((self.path / "cpu.stat").read_text().split()[1]) * 1000

    def __enter__(self) -> "Cgroup":
        return self

    def __exit__(self, *_: object) -> None:
        (self.path / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (self.path / "cgroup.events").read_text(), "the cgroup to empty")
        self.path.rmdir()


class Process:
    """A program in a process group of its own, which leaving the `with` ends.

    Workloads print a line when they are ready, wait for one on stdin, and report what they did as lines of JSON."""

    def __init__(self, *command: object, **options: Any) -> None:
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True} | options
        self.popen = subprocess.Popen([str(word) for word in command], bufsize=0, **options)
        self.pid = self.popen.pid
        self.unread = b""

    def read_line(self) -> str:
        assert self.popen.stdout
        while b"\n" not in self.unread:
            assert select.select([self.popen.stdout], [], [], PATIENCE_S)[0], f"{self.popen.args!r} is silent"
            more = self.popen.stdout.read(1 << 16)
            assert more, f"{self.popen.args!r} ended with status {self.wait()}"
            self.unread += more
        line, _, self.unread = self.unread.partition(b"\n")
        return line.decode()

    def report(self) -> Any:
        return json.loads(self.read_line())

    def ready(self) -> "Process":
        assert self.read_line() == "ready"
        return self

    def send(self, line: str = "") -> None:
        assert self.popen.stdin
        self.popen.stdin.write(line.encode() + b"\n")

    def go(self) -> Any:
        self.send()
        return self.report()

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def wait(self) -> int:
        return self.popen.wait(PATIENCE_S)

    def close(self) -> None:
        # Once it is reaped, its number may be another's.
        if self.popen.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.wait()
        for stream in filter(None, [self.popen.stdin, self.popen.stdout, self.popen.stderr]):
            stream.close()

    def __enter__(self: Result) -> Result:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def daemon_command(*arguments: object) -> list[str]:
    """Refuses a run on the whole host outside a guest: the machine may be someone else's too."""
    words = [str(word) for word in arguments]
    configs = [Path(path).read_text(errors="replace") for flag, path in zip(words, words[1:])
               if flag == "--config" and Path(path).is_file()]
    has_target = any(map(TARGET_FLAG.fullmatch, words)) or any(map(TARGET_KEY.search, configs))
    assert IN_GUEST or has_target or {"--check", "--help", "--version"} & set(words), \
        "a run on the whole host belongs in a guest: give a target, or mark the test guest_only"
    hook = os.environ.get("EBPROFD_RESUME_HOOK")
    return [str(EBPROFD), *(["--resume-hook", hook] if hook else []), *words]


class Daemon(Process):
    """ebprofd, writing to `directory`, or with -f to `output`. `prefix` is a command that runs it, like prlimit."""

    def __init__(self, *arguments: object, directory: Path | None = None, prefix: Sequence[object] = (),
                 **options: Any) -> None:
        self.directory = directory
        self.stdout_file = tempfile.NamedTemporaryFile()
        self.stderr_file = tempfile.NamedTemporaryFile()
        command = daemon_command(*(["-o", directory] if directory else []), *arguments)
        super().__init__(*prefix, *command, **({"stdout": self.stdout_file, "stderr": self.stderr_file} | options))

    @property
    def log(self) -> str:
        return Path(self.stderr_file.name).read_text(errors="replace")

    @property
    def output(self) -> bytes:
        return Path(self.stdout_file.name).read_bytes()

    def wait_for_log(self, text: str) -> "Daemon":
        wait_until(lambda: self.popen.poll() is not None or text in self.log, f"'{text}' from the daemon")
        assert text in self.log, f"the daemon ended with status {self.popen.returncode}:\n{self.log}"
        return self

    def started(self) -> "Daemon":
        return self.wait_for_log("profiling")

    def finish(self, status: int = 0) -> "Daemon":
        """Waits for it to end by itself."""
        assert self.wait() == status, f"exit status {self.popen.returncode}:\n{self.log}"
        return self

    def stop(self, status: int = 0) -> "Daemon":
        self.signal(signal.SIGINT)
        return self.finish(status)

    def windows(self) -> list[Window]:
        assert self.directory
        return read_windows(self.directory)

    def wait_for_windows(self, count: int) -> list[Window]:
        wait_until(lambda: self.popen.poll() is not None or len(self.windows()) >= count, f"{count} windows")
        assert len(self.windows()) >= count, f"the daemon ended with status {self.popen.returncode}:\n{self.log}"
        return self.windows()

    def cut(self) -> Window:
        """Ends the window and returns it, passing over any that had ended already and was not yet written."""
        count, asked_ns = len(self.windows()), time.time_ns()
        self.signal(signal.SIGUSR1)
        while (window := self.wait_for_windows(count + 1)[count]).end_ns < asked_ns:
            count += 1
        return window

    def catch_up(self) -> list[Window]:
        """Begins a window in which the daemon has acted on all that happened before this call. Returns the two that
        end meanwhile: it has acted when the first is written, and the second holds the time until then."""
        return [self.cut(), self.cut()]

    def folded(self, kind: str = "cpu") -> Folded:
        """The sum of all windows, or what -f printed."""
        if not self.directory:
            return Folded.parse(self.output)
        return sum((window.folded(kind) for window in self.windows()), Folded())

    def reports(self) -> list[Any]:
        """The JSON lines that a workload run as `-- COMMAND` printed."""
        text = self.output.decode() if self.directory else self.log
        return [json.loads(line) for line in text.splitlines() if line.startswith("{")]

    def close(self) -> None:
        super().close()
        self.stdout_file.close()
        self.stderr_file.close()


@contextlib.contextmanager
def redis_server(cgroup: Cgroup | None = None) -> Iterator[tuple[Process, int]]:
    port = free_port()
    command: list[object] = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with Process(*(cgroup.wrap(*command) if cgroup else command), stdout=subprocess.DEVNULL) as server:
        wait_for_port(port)
        yield server, port
