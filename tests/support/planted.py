"""Programs with one planted cause of delay beside idle threads, profiled as a user would: --offcpu and nothing else."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from labelled import Samples, samples_of
from profiles import read_windows
from support import EBPROF, ROOT, Daemon, Process, free_port, long_interval, wait_for_port, workload

SHOP = ROOT / "tests/workloads/programs/shop_server.py"


class Run(NamedTuple):
    folder: Path
    samples: Samples
    # The program's own record.
    record: Any

    @classmethod
    def of(cls, folder: Path, record: Any) -> "Run":
        return cls(folder, samples_of(read_windows(folder / "profiles")), record)

    @property
    def directory(self) -> Path:
        return self.folder / "profiles"

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    def explain(self, *options: object) -> Any:
        return explain(self.directory, *options)

    def first_cause(self) -> Any:
        """The first finding, but for the waits for a CPU that a busy machine adds."""
        return next(finding for finding in self.explain()["findings"] if finding["reason"] != "cpu")

    def time_us(self, activity: str, tids: list[int]) -> int:
        return sum(self.samples.where(tid=str(tid), activity=activity).total for tid in tids)


def explain(*arguments: object) -> Any:
    return json.loads(subprocess.check_output([EBPROF, "explain", "--json", *map(str, arguments)]))


@contextlib.contextmanager
def watch(folder: Path, pid: int, *options: str) -> Iterator[None]:
    with Daemon("--offcpu", *long_interval(), *options, "-p", pid, directory=folder / "profiles") as daemon:
        daemon.started()
        yield
        (folder / "log").write_text(daemon.stop().log)


def pool(folder: Path, rounds: int, *options: str, job_us: int = 1000, program: Path | None = None) -> Run:
    with Process(program or workload("pool"), rounds, job_us) as process:
        with watch(folder, process.ready().pid, *options):
            record = process.go()
    return Run.of(folder, record)


def shop(folder: Path, cause: str, requests: int) -> Run:
    """The record has the backend's port, and each request thread's figures."""
    with Process(sys.executable, SHOP, "backend") as backend:
        peer = backend.report()
        with Process(sys.executable, SHOP, cause, peer) as server:
            port = server.report()
            with watch(folder, server.pid):
                subprocess.run([sys.executable, SHOP, "clients", str(port), str(requests)], check=True)
                threads = server.go()
    return Run.of(folder, {"peer": peer, "threads": threads})


def redis(folder: Path, requests: int) -> Run:
    port = free_port()
    with Process("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder, "--appendonly",
                 "yes", "--appendfsync", "always", stdout=subprocess.DEVNULL) as server:
        wait_for_port(port)
        with watch(folder, server.pid):
            subprocess.run(["redis-benchmark", "-p", str(port), "-t", "set", "-c", "1", "-n", str(requests)],
                           check=True, capture_output=True)
    return Run.of(folder, None)
