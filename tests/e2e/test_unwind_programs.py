"""Debian's own programs, with no frame pointers and no debug files."""

import contextlib
import gzip
import json
import os
import signal
import subprocess
import sys
import time

import pytest

from pyroscope import decode, last, numbers
from support import PATIENCE_S, ROOT, Cgroup, stat_fields, wait_until

sys.path.append(str(ROOT / "tests/bench"))

import loads  # noqa: E402
import stacks  # noqa: E402

IN_GUESTS_TOO = {"xz", "perl", "openssl", "python3"}
WAITS = {"redis-server": ("aeMain", "epoll_wait"), "nginx": ("ngx_process_events_and_timers", "epoll_wait")}
STOPS = 250
LEAST_CPU_NS = 150_000_000


def pause_all(cgroup):
    """So that even a program that only computes has waits."""
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for pid in (cgroup.path / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), number)
        time.sleep(0.02)


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.guest] * (name in IN_GUESTS_TOO))
                                  for name in loads.PROGRAMS])
def test_stacks_reach_the_root(ebprofd, name, monkeypatch):
    # Debug files are also looked for in the target's own root.
    monkeypatch.setattr(Cgroup, "wrap", lambda cgroup, *command, wrap=Cgroup.wrap:
                        [*stacks.NO_DEBUG_FILES, *wrap(cgroup, *command)])
    with loads.PROGRAMS[name]() as load:
        daemon = ebprofd("-F", 999, "--cgroup", load.cgroup.path, prefix=stacks.NO_DEBUG_FILES)
        # By the end of a window it has read the mappings of the shell, which is about to be replaced.
        daemon.cut()
        enough_ns = load.cgroup.cpu_ns() + LEAST_CPU_NS
        load.work(1)
        while name in loads.SERVERS and load.cgroup.cpu_ns() < enough_ns:
            load.work(1)
        wait_until(lambda: load.cgroup.cpu_ns() >= enough_ns, "enough CPU time")
        pause_all(load.cgroup)
        daemon.stop()

    on, off = daemon.folded("cpu"), daemon.folded("offcpu")
    assert on.total >= 50 and "__libc_start_call_main" not in on.frames
    assert stacks.whole_percent(on, stacks.unmarked) >= 99, on.where("[truncated]")
    assert stacks.whole_percent(off, stacks.unmarked) >= 99, off.where("[truncated]")
    if name in WAITS:
        assert off.where("[sleeping]").weight(*WAITS[name]) > 0, off


def test_threads_that_never_wake_have_the_function_that_waits(ebprofd):
    with loads.redis() as load:
        wait_until(lambda: len(os.listdir(f"/proc/{load.pid}/task")) > 3, "redis's background threads")
        daemon = ebprofd("--offcpu", "-p", load.pid, "--group-by", "thread", prefix=stacks.NO_DEBUG_FILES)
        idle = daemon.stop().folded("offcpu").select(lambda stack: stack[0].startswith("bio_"))
    assert idle.without("[truncated]").share("bioProcessBackgroundJobs", "pthread_cond_wait", "[sleeping]") >= 0.99


def stopped_stacks(window):
    """The user frames of each [stopped] stack, as file names and offsets, from the leaf."""
    fields = decode(gzip.decompress(window.path.with_suffix(".offcpu.pb.gz").read_bytes()))
    strings = [text.decode() for text in fields[6]]
    names = {last(item[1]): strings[last(item[2])] for item in map(decode, fields[5])}
    mappings = {last(item[1]): item for item in map(decode, fields[3])}
    locations = {last(item[1]): item for item in map(decode, fields[4])}

    for sample in map(decode, fields[2]):
        frames = [locations[number] for number in numbers(sample[1])]
        if names[last(decode(frames[0][4][0])[1])] == "[stopped]":
            held = [(mappings[last(frame[2])], last(frame[3])) for frame in frames if last(frame[3])]
            yield tuple((os.path.basename(strings[last(mapping[5])]), address - last(mapping[2]) + last(mapping[4]))
                        for mapping, address in held)


@pytest.mark.parametrize("name", ["perl", "xz", "openssl"])
def test_frames_are_those_of_gdb(ebprofd, name, tmp_path):
    with loads.PROGRAMS[name]() as load:
        load.work(0)
        wait_until(lambda: int(stat_fields(load.pid)[11]) >= 10, "the program to be at work")
        daemon = ebprofd("--offcpu", "-p", load.pid, prefix=stacks.NO_DEBUG_FILES)
        subprocess.run(["gdb", "-nx", "-batch", "-iex", "set debug-file-directory /nonexistent", "-iex",
                        "set debuginfod enabled off", "-p", str(load.pid), "-x",
                        ROOT / "tests/e2e/programs/random_stops.py"], check=True, timeout=PATIENCE_S,
                       stdout=subprocess.DEVNULL, env=os.environ | {"STOPS": str(STOPS), "OUT": tmp_path / "gdb.json"})
        daemon.stop()

    theirs = {tuple(map(tuple, stack)) for stack in json.loads((tmp_path / "gdb.json").read_text())}
    ours = {stack for window in daemon.windows() for stack in stopped_stacks(window)}
    assert len(theirs) > STOPS / 10
    assert ours == theirs
