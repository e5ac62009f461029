"""Debian's own programs, with no frame pointers and no debug files."""

import contextlib
import gzip
import json
import os
import platform
import re
import signal
import subprocess
import time

import pytest

import loads
import wholeness
from pyroscope import decode, last, numbers
from support import IN_GUEST, PATIENCE_S, ROOT, Cgroup, stat_fields, wait_until

pytestmark = pytest.mark.guest

# On arm64 the one is a jump to the other.
EPOLL = re.compile("epoll_p?wait")
WAITS = {"redis-server": ("aeMain", EPOLL), "nginx": ("ngx_process_events_and_timers", EPOLL)}
# In a guest, busy time is expensive and samples are cheap.
RATE_HZ, SAMPLES, STOPS = (3999, 400, 200) if IN_GUEST else (999, 800, 250)


def pause_all(cgroup):
    """So that even a program that only computes has waits: one that ends, and one that does not."""
    for number in (signal.SIGSTOP, signal.SIGCONT, signal.SIGSTOP):
        time.sleep(0.01)
        for pid in (cgroup.path / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), number)


@pytest.mark.parametrize("name", loads.PROGRAMS)
def test_stacks_reach_the_root(watch, spawn, name, monkeypatch):
    recording = watch("-F", RATE_HZ, prefix=wholeness.NO_DEBUG_FILES)
    # Debug files are also looked for in the target's own root.
    monkeypatch.setattr(Cgroup, "wrap", lambda cgroup, *command, wrap=Cgroup.wrap:
                        [*wholeness.NO_DEBUG_FILES, *wrap(cgroup, *command)])
    with loads.PROGRAMS[name](recording.cgroup) as load:
        enough_ns = load.cgroup.cpu_ns() + SAMPLES * 10**9 // RATE_HZ
        with spawn(*load.client, stdout=subprocess.DEVNULL) if load.client else contextlib.nullcontext(load.work(0)):
            wait_until(lambda: load.cgroup.cpu_ns() >= enough_ns, "enough CPU time")
        if name in WAITS:
            wait_until(lambda: stat_fields(load.pid)[0] == "S", "the server to be idle")
        pause_all(load.cgroup)
        window = recording.cut()

    on, off = window.folded("cpu"), window.folded("offcpu")
    assert on.total >= SAMPLES / 2 and "__libc_start_call_main" not in on.frames
    assert wholeness.whole_percent(on, wholeness.unmarked) >= 99, on.where("[truncated]")
    assert wholeness.whole_percent(off, wholeness.unmarked) >= 99, off.where("[truncated]")
    if name in WAITS:
        assert off.where("[sleeping]").weight(*WAITS[name]) > 0, off


def test_threads_that_never_wake_have_the_function_that_waits(ebprofd):
    with loads.redis() as load:
        wait_until(lambda: len(os.listdir(f"/proc/{load.pid}/task")) > 3, "redis's background threads")
        daemon = ebprofd("--offcpu", "-p", load.pid, "--group-by", "thread", prefix=wholeness.NO_DEBUG_FILES)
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


def perl_evaluator():
    """The places whose frame gives way to Perl's own. Its file has its code at the offsets that are its addresses."""
    symbols = subprocess.check_output(["nm", "-DS", "/usr/bin/perl"], text=True)
    start, size = (int(number, 16) for number in re.findall(r"(\w+) (\w+) T Perl_runops_standard\b", symbols)[0])
    return {("perl", offset) for offset in range(start, start + size)}


# On arm64, gdb itself loses its way in OpenSSL's assembly.
@pytest.mark.parametrize("name", ["perl", "xz"] + ["openssl"] * (platform.machine() == "x86_64"))
def test_frames_are_those_of_gdb(watch, name, tmp_path):
    recording = watch("--offcpu", prefix=wholeness.NO_DEBUG_FILES)
    with loads.PROGRAMS[name](recording.cgroup) as load:
        load.work(0)
        wait_until(lambda: int(stat_fields(load.pid)[11]) >= 10, "the program to be at work")
        subprocess.run(["gdb", "-nx", "-batch", "-iex", "set debug-file-directory /nonexistent", "-iex",
                        "set debuginfod enabled off", "-p", str(load.pid), "-x",
                        ROOT / "tests/workloads/programs/random_stops.py"], check=True, timeout=PATIENCE_S,
                       stdout=subprocess.DEVNULL, env=os.environ | {"STOPS": str(STOPS), "OUT": tmp_path / "gdb.json"})
        window = recording.cut()

    replaced = perl_evaluator() if name == "perl" else set()
    theirs = {tuple(frame for frame in map(tuple, stack) if frame not in replaced)
              for stack in json.loads((tmp_path / "gdb.json").read_text())}
    ours = set(stopped_stacks(window))
    # Where gdb has gone on to an address that is not code, it has no answer to compare with.
    astray = {stack[0] for stack in theirs if not all(file for file, _ in stack)}
    assert len(theirs) > STOPS / 10 and len(astray) <= 2 * (name == "openssl")
    assert {stack for stack in ours if stack[0] not in astray} == {stack for stack in theirs if stack[0] not in astray}
