"""`ebprof serve` beside a running daemon: recordings of the next seconds, read by Go's own pprof."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pictures import Slice, read_slices
from serving import Server
from support import wait_until, workload

SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1}


def duration_and_total(top):
    figures = re.search(r"Duration: ([\d.]+)(\w+), Total samples = +([\d.]+)(\w+)", top).groups()
    return float(figures[0]) * SECONDS[figures[1]], float(figures[2]) * SECONDS[figures[3]]


@pytest.fixture
def live(spawn, ebprofd, cleanup):
    """A shell that has been busy and now sleeps, and a program that goes on spinning in sixty()."""
    shell = spawn("sh", "-c", "read x; while [ $((i += 1)) -lt 50000 ]; do :; done; echo ready; read x")
    spinner = spawn(workload("split"), 3600000).ready()
    daemon = ebprofd("--cpu", "--offcpu", "-F", 499, "--interval", "1d", "-p", f"{shell.pid},{spinner.pid}")
    shell.send()
    shell.ready()
    spinner.send()
    return daemon, cleanup.enter_context(Server(daemon.directory))


def test_go_tool_pprof_gets_exactly_the_next_seconds(live, tmp_path):
    daemon, server = live

    def pprof(report, path):
        return subprocess.check_output(["go", "tool", "pprof", report, f"{server.url}/debug/pprof/{path}"], text=True,
                                       env=os.environ | {"PPROF_TMPDIR": str(tmp_path)})

    with ThreadPoolExecutor() as pool:
        cpu, labels, waits = pool.map(pprof, ["-top", "-tags", "-top"],
                                      ["profile?seconds=2", "profile?seconds=1", "offcpu?seconds=1&where=process=sh"])

    duration, total = duration_and_total(cpu)
    assert duration == pytest.approx(2, abs=0.03) and 0 < total <= 2.05 and re.search(r"\d% +sixty", cpu)
    assert duration_and_total(waits) == pytest.approx((1, 1), abs=0.03) and "[sleeping]" in waits
    assert daemon.folded("cpu").roots == {"sh", "split"}
    assert {"sh", "split"} & set(labels.split()) == {"split"}

    subprocess.run(["promtool", "check", "metrics"], input=server.text("/metrics"), text=True, check=True)
    metrics, windows = server.metrics(), daemon.windows()
    assert metrics["ebprofd_windows_total"] == len(windows)
    assert metrics['ebprofd_weight_total{kind="cpu"}'] == daemon.folded("cpu").total
    assert metrics["ebprofd_cpu_seconds_total"] > 0 and metrics["ebprofd_resident_memory_bytes"] > 1 << 20


def test_a_kind_that_is_not_recorded_fails_at_once_and_recordings_are_rate_limited(live):
    daemon, server = live
    start = time.monotonic()
    with ThreadPoolExecutor(20) as pool:
        responses = list(pool.map(server.ask, ["/debug/pprof/locks?seconds=600"] * 20))

    admitted = [response for response in responses if response.status != 429]
    assert 4 <= len(admitted) <= 4 + time.monotonic() - start
    assert {(response.status, response.body) for response in admitted} == \
        {(404, b"ebprofd does not record locks; start it with --locks\n")}
    assert len(daemon.windows()) <= len(admitted)


def test_a_recording_ends_with_its_client_or_the_server(live):
    daemon, server = live

    def record():
        count = len(daemon.windows())
        client = socket.create_connection(("127.0.0.1", server.port))
        client.sendall(b"GET /debug/pprof/profile?seconds=600 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        daemon.wait_for_windows(count + 1)
        return client

    record().close()
    wait_until(lambda: len(os.listdir(f"/proc/{server.pid}/task")) == 2, "the recording's thread to end")
    with record():
        server.signal(signal.SIGTERM)
        assert server.wait() == 0


def test_the_page_learns_of_a_real_stall_and_of_the_daemon_s_end(spawn, ebprofd, cleanup):
    service = spawn(workload("hiccups")).ready()
    daemon = ebprofd("--offcpu", "--wakers", "-p", service.pid)
    server = cleanup.enter_context(Server(daemon.directory))

    def ask(path):
        return json.loads(server.text(f"/api/{path}"))

    assert (ask("summary")["hasDaemon"], ask("summary")["end"]) == (True, 0)
    service.send("lock 100")
    logged = service.report()
    daemon.stop()
    assert not ask("summary")["hasDaemon"]

    stall = ask("stalls?where=object=ledger")["stalls"][0]
    blocked_us = stall["duration_us"] - stall["queued_us"]
    assert Slice(stall["tid"], 0, stall["start_ns"] // 1000, blocked_us, blocked_us, logged["auditor"]) in \
        read_slices(ask("threads"))
    assert "write_ledger" in [finding["site"] for finding in ask("explain?where=reason=lock")["findings"]]
