"""--children, the `cmdline` label, and the running time that --offcpu alone keeps."""

import os
import signal
from pathlib import Path

import pytest

from labelled import samples_of
from support import children, wait_until, workload

# A child and a grandchild from the start; after a line, a new child; after another, the shell itself ends.
FAMILY = "sleep 1001 & (sleep 1002; :) & echo ready; read _; sleep 0.1; echo '{}'; read _"
HINT = "--children"


@pytest.fixture
def family(spawn):
    shell = spawn("sh", "-c", FAMILY).ready()

    def sleepers():
        pids = children(shell.pid) + [pid for child in children(shell.pid) for pid in children(child)]
        found = [pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == "sleep\n"]
        return found if len(found) == 2 else None

    return shell, wait_until(sleepers, "both to start")


@pytest.mark.guest
def test_children_takes_present_and_future_descendants_until_the_last_has_ended(ebprofd, spawn, family):
    shell, sleepers = family
    spawn("sleep", 1003)
    daemon = ebprofd("--offcpu", "--children", "--interval", "1h", "-p", shell.pid)
    shell.go()
    shell.send()
    shell.wait()
    try:
        daemon.cut()
        orphans = samples_of([daemon.cut()])
    finally:
        for pid in sleepers:
            os.kill(pid, signal.SIGKILL)
    samples = samples_of(daemon.finish().windows())

    assert set(samples.where(reason="timer").by("cmdline")) == {("sleep 1001",), ("sleep 1002",), ("sleep 0.1",)}
    assert set(orphans.where(reason="timer").by("pid")) == {(str(pid),) for pid in sleepers}
    assert HINT not in daemon.log


def test_children_that_are_left_out_are_hinted_at(ebprofd, spawn, family):
    shell, sleepers = family
    present = ebprofd("--offcpu", "-p", shell.pid).stop()
    assert HINT in present.log and set(samples_of(present.windows()).by("pid")) == {(str(shell.pid),)}
    assert HINT not in ebprofd("--offcpu", "-p", sleepers[0]).stop().log

    forker = spawn("sh", "-c", "echo ready; read _; sleep 0; echo '{}'; read _").ready()
    future = ebprofd("--cpu", "-p", forker.pid)
    forker.go()
    assert HINT in future.stop().log


@pytest.mark.guest
@pytest.mark.parametrize("unwind", ["auto", "fp"])
def test_the_command_line_follows_a_process_that_retitles_itself(ebprofd, spawn, unwind):
    command = [workload("retitle"), "--name", "a;b <i>"]
    program = spawn(*command).ready()
    daemon = ebprofd("--cpu", "--offcpu", "--unwind", unwind, "-p", program.pid)
    size = program.go()["size"]
    wait_until(lambda: "pipe" in Path(f"/proc/{program.pid}/wchan").read_text(), "it to sleep")
    windows = daemon.stop().windows()

    titles = {"as_started": " ".join(map(str, command)), "as_short": "shop: idle", "as_long": "x" * size + "-on"}
    for function, title in titles.items():
        assert set(samples_of(windows, "cpu").where(function).by("cmdline")) == {(title,)}
    assert set(samples_of(windows).where(reason="timer").by("cmdline")) == {(title,) for title in titles.values()}
    assert samples_of(windows).where(reason="pipe", cmdline="shop: asleep").total


def test_a_cgroups_command_lines_are_kept_only_if_asked_for_and_a_long_one_is_cut(ebprofd, spawn, cgroup):
    spawn(*cgroup.wrap("sh", "-c", "echo ready; read _", "secret" * 200)).ready()
    unasked = ebprofd("--offcpu", "--cgroup", cgroup.path).stop()
    assert set(samples_of(unasked.windows()).by("cmdline")) == {(None,)}

    asked = ebprofd("--offcpu", "--cmdline", "--cgroup", cgroup.path).stop()
    whole = "sh -c echo ready; read _ " + "secret" * 200
    assert set(samples_of(asked.windows()).blocked().by("cmdline")) == {(whole[:512] + "...",)}


@pytest.mark.guest
def test_offcpu_alone_keeps_each_threads_running_time_in_a_file_of_its_own(ebprofd, spawn):
    program = spawn(workload("lifetimes")).ready()
    daemon = ebprofd("--offcpu", "--interval", "1s", "-p", program.pid)
    brief = [program.go(), program.report(), program.report()]
    program.report()
    windows = daemon.stop().windows()
    running, waiting = samples_of(windows, "running"), samples_of(windows)

    for thread in brief:
        assert running.where(tid=str(thread["tid"])).total == pytest.approx(thread["cpu_ns"] / 1000, rel=0.02, abs=2000)
    length_us = sum(window.length_us for window in windows)
    for name in ("rival1", "rival2"):
        assert running.where("rival", thread=name).total
        assert running.where(thread=name).total + waiting.where(thread=name).total == pytest.approx(length_us, rel=0.03)

    assert "Hz" not in daemon.log.splitlines()[0]
    for window in windows:
        assert set(window.kinds) == {"offcpu"}
        assert {path.name.split("Z")[1] for path in window.path.parent.glob(f"{window.path.stem}.*")} >= {
            ".json", ".offcpu.folded", ".offcpu.pb.gz", ".running.gz"}
        assert len(list(window.path.parent.glob(f"{window.path.stem}.*.pb.gz"))) == 1


def test_no_running_takes_no_samples(ebprofd):
    daemon = ebprofd("--offcpu", "--no-running", "--", "sleep", 0.05).finish()
    assert daemon.windows() and not list(daemon.directory.glob("*/*.running.gz"))
