"""The labels `reason`, `object` and `socket`, and the number of waits, on planted causes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from interpreters import each_python
from labelled import samples_of
from support import Cgroup, stat_fields, wait_until, workload

CAUSE = ("reason", "object", "socket")
# Counted in the kernel; and with no resume hook, when the waiting thread is not the current one.
ROUTES = {"copied": [], "counted": ["--unwind", "fp"], "parked": ["--resume-hook", "none"]}


def planted_causes(folder, report):
    peer, own_port = f"tcp 127.0.0.1:{report['port']}", f"tcp :{report['port']}"
    return {
        "tcp client": ("network", peer, "dialled"),
        "tcp server": ("network", own_port, "accepted"),
        "unix client": ("network", "unix shop.sock", "dialled"),
        "unix server": ("network", "unix shop.sock", "accepted"),
        "poll one": ("network", peer, "dialled"),
        "poll two": ("network", peer, "dialled"),
        "select one": ("network", own_port, "accepted"),
        "epoll one": ("network", peer, "dialled"),
        "epoll two": ("network", own_port, "accepted"),
        "accept": ("network", own_port, "listening"),
        "socketpair": ("network", f"unix socket:[{report['pair']}]", "paired"),
        "pipe": ("pipe", f"pipe:[{report['pipe']}]", None),
        "poll pipes": ("pipe", f"pipe:[{report['polled']}]", None),
        "fifo": ("pipe", f"{folder}/queue", None),
        "open fifo": ("pipe", "door", None),
        "eventfd": ("event", "eventfd", None),
        "flock": ("lock", f"{folder}/ledger", None),
        "mutex": ("lock", "ledger_lock", None),
        "condition": ("event", "work_ready", None),
        "sleep": ("timer", None, None),
        "child": ("child", "errand", None),
    }


def main_causes(samples):
    """For each thread, the cause of most of its blocked time."""
    threads = {thread for thread, in samples.by("thread")} - {"causes", None}
    return {thread: samples.where(thread=thread).by(*CAUSE).most_common(1)[0][0] for thread in threads}


@pytest.mark.guest
@pytest.mark.parametrize("route", ROUTES)
def test_each_wait_has_its_cause_while_it_lasts_and_when_it_has_ended(ebprofd, spawn, tmp_path, route):
    # A name that must stay text, and folders enough to cross a mount point.
    folder = tmp_path.resolve() / "a;b <i>é"
    folder.mkdir()
    program = spawn(workload("causes"), folder).ready()
    daemon = ebprofd("--offcpu", "--interval", "1h", *ROUTES[route], "-p", program.pid)
    before = daemon.cut()
    report = program.go()
    during = daemon.stop().windows()[1:]

    planted = planted_causes(folder, report)
    # Of several descriptors, none is ready while the wait lasts.
    undecided = dict.fromkeys(["poll two", "epoll two", "poll pipes"], ("event", None, None))
    assert main_causes(samples_of([before]).blocked()) == planted | undecided

    ended = samples_of(during).blocked()
    if route == "parked":
        # A path that a call was given is in the thread's own memory.
        assert ended.where(thread="open fifo", reason="pipe").waits >= report["rounds"]
        del planted["open fifo"]
    # With no resume hook, a wait whose switch the kernel did not report is lost.
    has_lost = route == "parked" and any(window.kinds["offcpu"]["lost"].get("hook_missed") for window in during)
    for thread, cause in planted.items():
        own = ended.where(thread=thread, **{key: value for key, value in zip(CAUSE, cause) if value})
        # The first wait began, and was counted, in the window before. The last is still going on.
        missing = report["rounds"] - (thread in undecided) - own.waits
        assert 0 <= missing <= 2 * has_lost, (thread, ended.where(thread=thread).by(*CAUSE))
        assert main_causes(ended)[thread] == cause
    assert set(samples_of(during).where(state="runnable").by(*CAUSE)) == {("cpu", None, None)}
    if route == "counted":
        assert sum(window.kinds["offcpu"]["routes"]["counted"] for window in during) > len(planted)


def test_objects_can_be_turned_off_and_no_label_adds_a_frame(ebprofd, spawn, tmp_path):
    program = spawn(workload("causes"), tmp_path).ready()
    daemon = ebprofd("--offcpu", "--no-objects", "--no-cmdline", "-p", program.pid)
    report = program.go()
    samples = samples_of(daemon.stop().windows())

    assert set(samples.by("object", "cmdline")) == {(None, None)}
    assert main_causes(samples.blocked()) == {
        thread: (reason, None, socket) for thread, (reason, _, socket) in planted_causes(tmp_path, report).items()}
    assert {stack[-1] for stack in daemon.folded("offcpu").stacks} <= {"[sleeping]", "[runnable]", "[uninterruptible]"}
    assert not daemon.folded("offcpu").frames & {"network", "lock", "pipe"}


@pytest.mark.guest
def test_a_sync_and_a_page_fault_name_their_files(ebprofd, spawn, disk_folder):
    program = spawn(workload("causes"), disk_folder, "disk").ready()
    daemon = ebprofd("--offcpu", "--offcpu-step", "10us", "--stack-budget", 100000, "-p", program.pid)
    program.go()
    samples = samples_of(daemon.stop().windows()).blocked()

    assert samples.where("sync_journal").by(*CAUSE).most_common(1)[0][0] == ("disk", f"{disk_folder}/journal", None)
    assert samples.where("touch_pages").by(*CAUSE).most_common(1)[0][0] == ("disk", f"{disk_folder}/index", None)


def test_a_stopped_process_and_a_sleep_that_the_kernel_restarted(ebprofd, spawn):
    program = spawn("sleep", 1000)
    wait_until(lambda: "nanosleep" in Path(f"/proc/{program.pid}/wchan").read_text(), "it to sleep")
    daemon = ebprofd("--offcpu", "--interval", "1h", "-p", program.pid)
    for number, state in [(signal.SIGSTOP, "T"), (signal.SIGCONT, "S")]:
        program.signal(number)
        wait_until(lambda: stat_fields(program.pid)[0] == state, "the signal to arrive")
        daemon.cut()
    windows = daemon.stop().windows()

    assert set(samples_of(windows).where(state="stopped").by(*CAUSE)) == {("stopped", None, None)}
    assert set(samples_of(windows[-1:]).by(*CAUSE)) == {("timer", None, None)}


def test_short_waits_are_counted_by_estimate_and_the_longest_is_exact(ebprofd, spawn):
    program = spawn(sys.executable, "-c", """if True:
        import json, select, sys, time
        print("ready", flush=True)
        input()
        for _ in range(2000):
            time.sleep(0.0002)
        start = time.monotonic()
        select.select([sys.stdin], [], [], 0.3)
        print(json.dumps((time.monotonic() - start) * 1e6), flush=True)
        input()""").ready()
    daemon = ebprofd("--offcpu", "--interval", "1h", "-p", program.pid)
    longest_us = program.go()
    samples = samples_of(daemon.stop().windows()).blocked()

    assert samples.where(reason="timer").waits == pytest.approx(2000, rel=0.15)
    long_wait = samples.where("core_sys_select")
    assert long_wait.waits == 1 and 300000 <= long_wait.longest_us <= longest_us


def test_a_process_has_only_so_many_objects_and_a_rare_long_wait_keeps_its_own(ebprofd, spawn):
    program = spawn(sys.executable, "-c", """if True:
        import json, os, select
        print("ready", flush=True)
        input()
        for timeout in [0.003] * 300 + [0.1]:
            ends = os.pipe()
            select.select(ends[:1], [], [], timeout)
            inode = os.fstat(ends[0]).st_ino
            os.close(ends[0]), os.close(ends[1])
        print(json.dumps(inode), flush=True)
        input()""").ready()
    daemon = ebprofd("--offcpu", "--interval", "1h", "-p", program.pid)
    inode = program.go()
    pipes = samples_of(daemon.stop().windows()).where("core_sys_select", reason="pipe")

    assert pipes.waits == 301 and len(pipes.by("object")) <= 2 * 64 + 1
    assert pipes.where(object="[other]").waits and pipes.where(object=f"pipe:[{inode}]").total >= 100000


@each_python
def test_the_gil_a_lock_and_a_queue_are_told_apart(ebprofd, spawn, python):
    program = spawn(python.path, "-c", """if True:
        import queue, threading, time
        lock = threading.Lock()
        def compute():
            until = time.monotonic() + 0.5
            while time.monotonic() < until:
                pass
        def take_lock():
            lock.acquire()
        def take_job():
            queue.Queue().get()
        def take_simple_job():
            queue.SimpleQueue().get()
        lock.acquire()
        for idle in take_lock, take_job, take_simple_job:
            threading.Thread(target=idle, daemon=True).start()
        print("ready", flush=True)
        input()
        rivals = [threading.Thread(target=compute) for _ in range(2)]
        [rival.start() for rival in rivals], [rival.join() for rival in rivals]
        print("{}", flush=True)
        input()""").ready()
    daemon = ebprofd("--offcpu", "-p", program.pid)
    program.go()
    samples = samples_of(daemon.stop().windows()).blocked()

    def main_reason(function):
        return samples.where(f"{function} (<string>)").by("reason").most_common(1)[0][0][0]

    assert [main_reason(function) for function in ("take_lock", "take_job", "take_simple_job")] == [
        "lock", "event", "event"]
    if not python.free_threaded:
        computing = samples.where("compute (<string>)")
        assert set(computing.by("reason", "object")) == {("gil", None)} and computing.total > 100000


@pytest.fixture
def limited(bpf, setting, cleanup):
    """limited(FILE=VALUE...) is a cgroup with those limits; an underscore stands for the dot."""
    (Cgroup.own() / "cgroup.subtree_control").write_text("+cpu +memory +io")

    def make(**limits):
        group = cleanup.enter_context(Cgroup())
        for name, value in limits.items():
            (group.path / name.replace("_", ".", 1)).write_text(str(value))
        return group

    return make


@pytest.mark.guest_only
def test_a_cpu_limit_is_told_from_a_busy_cpu(ebprofd, spawn, limited):
    spin = ["sh", "-c", "echo ready; while :; do :; done"]
    tight, ample, last_cpu = limited(cpu_max="5000 100000"), limited(cpu_max="200000 100000"), os.cpu_count() - 1
    held_back = spawn(*tight.wrap("taskset", "-c", 0, *spin)).ready()
    rivals = [spawn(*ample.wrap("taskset", "-c", last_cpu, *spin)).ready() for _ in range(2)]
    pids = ",".join(str(process.pid) for process in [held_back, *rivals])
    windows = ebprofd("--offcpu", "--no-running", "--interval", "1s", "-p", pids, 1.5).finish().windows()
    samples = samples_of(windows)

    own = samples.where(pid=str(held_back.pid))
    assert own.where(reason="throttled").total >= 0.9 * own.total > 1000000, own.by("reason")
    for rival in rivals:
        assert set(samples.where(pid=str(rival.pid)).by("reason")) == {("cpu",)}


@pytest.mark.guest_only
def test_reclaim_is_a_wait_for_memory(ebprofd, spawn, limited, tmp_path):
    group = limited(memory_high="8M")
    program = spawn(*group.wrap(workload("causes"), tmp_path, "memory", 32)).ready()
    daemon = ebprofd("--offcpu", "-p", program.pid, 1)
    program.send()
    assert set(samples_of(daemon.finish().windows()).where("touch_pages").blocked().by(*CAUSE)) == {
        ("memory", None, None)}


@pytest.mark.guest_only
def test_swapping_in_is_a_wait_for_memory(ebprofd, spawn, limited, disk_folder, cleanup):
    swap = disk_folder / "swap"
    swap.write_bytes(bytes(8 << 20))
    swap.chmod(0o600)
    subprocess.run(f"mkswap -q {swap} && swapon {swap}", shell=True, check=True)
    cleanup.callback(subprocess.run, ["swapoff", swap], check=True)
    # A disk in memory can have read a page before its thread would block.
    disk = swap.stat().st_dev
    group = limited(io_max=f"{os.major(disk)}:{os.minor(disk)} riops=200")
    program = spawn(*group.wrap(workload("causes"), disk_folder, "memory", 2)).ready()
    program.go()
    (group.path / "memory.reclaim").write_text("1M")

    daemon = ebprofd("--offcpu", "--offcpu-step", "10us", "-p", program.pid)
    program.go()
    assert set(samples_of(daemon.stop().windows()).where("touch_pages").blocked().by(*CAUSE)) == {
        ("memory", None, None)}
