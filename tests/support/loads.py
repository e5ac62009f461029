"""Real programs at work, each in a cgroup of its own."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, ContextManager, Iterator

from support import BUILD, IN_GUEST, ROOT, Cgroup, Process, free_port, redis_server, wait_for_port, workload

NGINX_CONFIG = """daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{ access_log off; keepalive_requests 1000000000; server {{ listen 127.0.0.1:{port}; root {folder}; }} }}
"""
CXX_SOURCE = '#include <regex>\nbool f(const char *text) { return std::regex_match(text, std::regex("a+b")); }\n'
PYTHON_SERVICE = "import json, time\nwhile True: json.dumps(list(range(2000))); time.sleep(0.5)"
PERL_SERVICE = "while (1) { my @sorted = sort map { rand } 1..300; select(undef, undef, undef, 0.5) }"
PERL_LOOP = "while (1) { my %h = map { $_ => sqrt } 1..9999; my @k = sort keys %h }"
REDIS_COUNT = 5
REQUESTS_PER_BATCH = 20_000
# No rustc builds for the guests, so they run a release build of Debian's.
RUST = "while :; do rg -c '[a-z]+_t' /usr/include; done" if IN_GUEST else f"exec '{BUILD}/bench/words'"


@dataclass
class Load:
    """`work` keeps it busy for about that many seconds, and returns the requests served, if it is a server.
    A server's `client` is a command that keeps it busy until that is ended. Its `steady_client` does so over
    the same connections, with requests whose replies have one size."""
    pid: int
    cgroup: Cgroup
    work: Callable[[float], int]
    client: list[object] = field(default_factory=list)
    steady_client: list[object] = field(default_factory=list)


# Takes the parent of the load's cgroup, or nothing.
Start = Callable[..., ContextManager[Load]]


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True).stdout


@contextlib.contextmanager
def redis(parent: Cgroup | None = None) -> Iterator[Load]:
    def work(seconds: float) -> int:
        served, end = 0, time.monotonic() + seconds
        while time.monotonic() < end:
            output_of(*client, "-n", REQUESTS_PER_BATCH)
            served += 2 * REQUESTS_PER_BATCH
        return served

    with Cgroup(parent) as cgroup, redis_server(cgroup) as (server, port):
        client = ["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q", "-t", "set,get", "-r", 10000]
        yield Load(server.pid, cgroup, work, [*client, "-n", 1000, "-l"], [*client, "-t", "set", "-n", 2_000_000_000])


@contextlib.contextmanager
def mixed_processes() -> Iterator[Cgroup]:
    """200 of them, mostly asleep."""
    mix: list[tuple[int, list[object]]] = [
        (100, [workload("stay"), "sleep"]),
        (55, [workload("tick"), 1000, 500]),
        (10, [workload("tick"), 100, 500]),
        (10, ["/usr/bin/python3", "-c", PYTHON_SERVICE]),
        (10, ["perl", "-e", PERL_SERVICE]),
        (5, ["sh", "-c", "while :; do sleep 2; done"]),
    ]
    with contextlib.ExitStack() as stack:
        cgroup = stack.enter_context(Cgroup())
        for _ in range(REDIS_COUNT):
            stack.enter_context(redis_server(cgroup))
        for count, command in mix:
            for _ in range(count):
                stack.enter_context(Process(*cgroup.wrap(*command), stdout=subprocess.DEVNULL))
        yield cgroup


@contextlib.contextmanager
def nginx(parent: Cgroup | None = None) -> Iterator[Load]:
    def work(seconds: float) -> int:
        report = output_of(*client, f"-d{max(1, round(seconds))}s")
        assert "Non-2xx" not in report, report
        return int(re.findall(r"(\d+) requests in", report)[0])

    port = free_port()
    client = ["wrk", "-t1", "-c32", f"http://127.0.0.1:{port}/page"]
    with tempfile.TemporaryDirectory() as folder, Cgroup(parent) as cgroup:
        Path(folder, "page").write_text("x" * 1000)
        Path(folder, "nginx.conf").write_text(NGINX_CONFIG.format(port=port, folder=folder))
        with Process(*cgroup.wrap("nginx", "-p", folder, "-e", "stderr", "-c", "nginx.conf")) as server:
            wait_for_port(port)
            yield Load(server.pid, cgroup, work, [*client, "-d1h"], [*client, "-d1h"])


def script(text: str) -> Start:
    """A shell script that never ends by itself. It starts only once the profilers are watching."""

    @contextlib.contextmanager
    def load(parent: Cgroup | None = None) -> Iterator[Load]:
        def work(seconds: float) -> int:
            shell.send()
            time.sleep(seconds)
            assert shell.popen.poll() is None, f"it ended early: {text}"
            return 0

        with tempfile.TemporaryDirectory() as folder, Cgroup(parent) as cgroup:
            Path(folder, "regex.cc").write_text(CXX_SOURCE)
            with Process(*cgroup.wrap("sh", "-ec", f"echo ready; read go; exec >/dev/null; {text}"), cwd=folder,
                         env={"PATH": os.environ["PATH"], "TMPDIR": folder}) as shell:
                yield Load(shell.ready().pid, cgroup, work)

    return load


SERVERS: dict[str, Start] = {"redis-server": redis, "nginx": nginx}
PROGRAMS = SERVERS | {
    "xz": script("exec xz -1 </dev/urandom"),
    "perl": script(f"exec perl -e '{PERL_LOOP}'"),
    "python3": script("exec /usr/bin/python3 -c 'import json\nwhile True: json.loads(json.dumps(list(range(999))))'"),
    "openssl": script("exec openssl speed -seconds 60 rsa2048 2>&1"),
    "cc1plus": script("while :; do g++ -O2 -S regex.cc; done"),
    "Rust": script(RUST),
}
SHORT_LIVED = {
    "30 ms processes": script(f"while :; do '{workload('alpha')}' 30; '{workload('omega')}' 30; done"),
    "a loop of gcc": script(f"while :; do gcc -O2 -D_GNU_SOURCE -c '{ROOT}/tests/workloads/split.c'; done"),
}
