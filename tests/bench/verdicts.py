"""How much idle time is called idle, and how much stalled time stalled, by each program's own record.

A share is the time that got the right verdict over the time that the program recorded, thread by thread, and at most 1.
Redis and PostgreSQL keep no record of their waits. There a wait is idle if it is in a function in which their source
waits for work.
"""

import contextlib
import glob
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Callable

import planted
import profilers
from harness import Bench, Figures
from labelled import Samples
from support import Process, free_port, wait_until

IDLE, STALLED, FIRST = "idle called idle, %", "stalled called stalled, %", "the first finding is right, %"
IDLE_CLIENTS = 6


def percent(pairs: list[tuple[float, float]]) -> float:
    """Each pair is the time that got a verdict, and the time that should have."""
    return 100 * sum(min(pair) for pair in pairs) / sum(recorded for _, recorded in pairs)


def by_thread(run: planted.Run, threads: list[dict[str, int]], is_right: bool) -> Figures:
    return {figure: percent([(run.time_us(activity, [thread["tid"]]), thread[f"{activity}_us"]) for thread in threads])
            for figure, activity in [(IDLE, "idle"), (STALLED, "stalled")]} | {FIRST: 100 * is_right}


def pool(rounds: int, folder: Path) -> Figures:
    run = planted.pool(folder, rounds)
    return by_thread(run, run.record, run.explain()["findings"][0]["site"] == "beta")


def shop(cause: str, reason: str, requests: int, folder: Path) -> Figures:
    run = planted.shop(folder, cause, requests)
    threads = run.record["threads"]
    for thread in threads:
        # It cannot time its own wait for a CPU or the GIL between a request's arrival and its handler.
        held_up = sum(run.samples.where(tid=str(thread["tid"]), reason=each).total -
                      run.samples.where("Shop.do_GET (shop_server.py)", tid=str(thread["tid"]), reason=each).total
                      for each in ("cpu", "gil"))
        thread["idle_us"] = thread["off_cpu_us"] - thread["stalled_us"] - held_up
    return by_thread(run, threads, run.explain()["findings"][0]["reason"] == reason)


def by_source(run: planted.Run, waits: Samples, idle_frames: set[str], first_frame: str) -> Figures:
    parts = {"idle": Samples(), "stalled": Samples()}
    for wait in waits:
        has_no_work = wait.labels["state"] != "runnable" and idle_frames & set(wait.stack)
        parts["idle" if has_no_work else "stalled"].append(wait)
    return {figure: 100 * parts[activity].where(activity=activity).total / parts[activity].total
            for figure, activity in [(IDLE, "idle"), (STALLED, "stalled")]} | {
        FIRST: 100 * (first_frame in run.explain()["findings"][0]["stack"])}


def redis(requests: int, folder: Path) -> Figures:
    run = planted.redis(folder, requests)
    return by_source(run, run.samples, {"epoll_wait", "pthread_cond_wait", "pthread_cond_timedwait"}, "fdatasync")


@contextlib.contextmanager
def postgres_server(folder: Path) -> Iterator[tuple[int, str]]:
    """Gives its PID, and its address."""
    programs, port = Path(max(glob.glob("/usr/lib/postgresql/*/bin"))), free_port()
    as_owner = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
    shutil.chown(folder, "postgres")
    subprocess.run([*as_owner, programs / "initdb", "-NA", "trust", folder / "data"], check=True, capture_output=True)
    with Process(*as_owner, programs / "postgres", "-D", folder / "data", "-h", "127.0.0.1", "-p", port, "-k", "",
                 "-c", "log_min_messages=panic", cwd=folder) as server:
        address = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        try:
            wait_until(lambda: not subprocess.run(["pg_isready", "-qd", address]).returncode, "PostgreSQL to start")
            subprocess.run(["pgbench", "-i", address], check=True, capture_output=True)
            yield server.pid, address
        finally:
            # If it is killed, it leaves its shared memory behind.
            server.signal(signal.SIGINT)
            server.wait()


def postgres(options: list[str], frame: str, seconds: int, folder: Path) -> Figures:
    with postgres_server(folder) as (pid, address), contextlib.ExitStack() as clients:
        for _ in range(IDLE_CLIENTS):
            clients.enter_context(Process("psql", address))
        with planted.watch(folder, pid, "--children"):
            subprocess.run(["pgbench", "-n", "-T", str(seconds), *options, address], check=True, capture_output=True)
    run = planted.Run.of(folder, None)
    return by_source(run, run.samples.where("PostgresMain"), {"secure_read"}, frame)


def in_a_folder(measure: Callable[[Path], Figures]) -> Figures:
    # Not in /tmp, which may be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        return measure(Path(folder))


def main() -> None:
    bench = Bench(__doc__)
    profilers.require("pgbench", "redis-benchmark")
    scale = bench.size(2, 1)
    programs: dict[str, Callable[[Path], Figures]] = {
        "a C pool": partial(pool, 10 * scale),
        "Python, a dependency": partial(shop, "dependency", "network", 20 * scale),
        "Python, the GIL": partial(shop, "gil", "gil", 6 * scale),
        "Redis": partial(redis, 3000 * scale),
        "PostgreSQL, a row lock": partial(postgres, ["-c", "8"], "ProcSleep", scale),
        "PostgreSQL, commits": partial(postgres, ["-N", "-c", "1"], "fdatasync", scale),
    }
    results = bench.compare({name: partial(in_a_folder, measure) for name, measure in programs.items()})
    for figure in IDLE, STALLED:
        bench.goal(f"{figure}, at worst", min(results.median(figure, name) for name in programs), at_least=95)


if __name__ == "__main__":
    main()
