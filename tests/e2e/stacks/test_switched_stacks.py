"""Threads whose callers are on another stack, and fibers that begin a stack of their own."""

import platform
import re
import subprocess

import pytest

from naming import NAMED, PROGRAMS, run
from support import workload

TRUNCATED = "[truncated]"
ANY = re.compile(".*")
GUEST = ("host", "link_on_stack", "guest")
HANDLER = ("host", "raise", ANY, "on_signal", "work")
WAYS = {
    "guest": (*GUEST, "work"),
    "service": (*GUEST, "link_on_stack", "work"),
    "register": (*GUEST, "link_in_register", "work"),
    "signal": HANDLER,
    "disarmed": HANDLER,
}


def record(ebprofd, process, *options):
    return ebprofd("-F", 499, "--interval", "1h", "-p", process.pid, *options)


def take_turn(daemon, process):
    """The second cut sets aside whatever was sampled while the first window was being written."""
    process.go()
    window = daemon.cut()
    daemon.cut()
    return window


@pytest.mark.guest
@pytest.mark.parametrize("way, in_thread", [(way, index % 2) for index, way in enumerate(WAYS)] + [("guest", 1)])
def test_callers_on_another_stack_are_found(spawn, ebprofd, way, in_thread):
    process = spawn(workload("switcher"), way, *["thread"] * in_thread).ready()
    daemon = record(ebprofd, process)

    # It has not run since the daemon began, so this stack can only have been read from outside.
    asleep = daemon.cut().folded("offcpu").where("work")
    assert asleep.share(*WAYS[way]) == 1 and not asleep.weight(TRUNCATED), asleep

    # Only a signal stack is known beforehand. The others are learnt from the first samples, which are marked.
    first = take_turn(daemon, process).folded().where("work")
    assert first.without(TRUNCATED).weight(*WAYS[way]) == first.without(TRUNCATED).total, first
    assert way != "signal" or not first.weight(TRUNCATED), first

    window = take_turn(daemon, process)
    running, napping = window.folded().where("work"), window.folded("offcpu").where("nanosleep")
    assert running.total > 20
    for stacks in running, napping:
        assert stacks.share(*WAYS[way]) == 1 and not stacks.weight(TRUNCATED), stacks


def test_a_go_library_has_its_callers_in_c(spawn, ebprofd, tmp_path):
    source = PROGRAMS / "go_library"
    run("go", "build", "-buildmode=c-shared", "-o", tmp_path / "libwork.so", source / "library.go",
        env={"CGO_ENABLED": "1", "CC": "gcc", "GOCACHE": str(NAMED / "go-cache")})
    run("gcc", "-O2", "-fno-optimize-sibling-calls", source / "host.c", tmp_path / "libwork.so", "-o",
        tmp_path / "host")
    process = spawn(tmp_path / "host").ready()
    daemon = record(ebprofd, process, "--cpu")

    take_turn(daemon, process)
    stacks = take_turn(daemon, process).folded().where("main.grind")
    assert stacks.share("_start", "main", "call_go", "Work", "crosscall2", "main.grind") == 1, stacks


def test_a_boost_fiber_is_whole_from_its_start(ebprofd, tmp_path):
    run("g++", "-O1", PROGRAMS / "fiber.cc", "-lboost_context", "-o", tmp_path / "fiber")
    daemon = ebprofd("--cpu", "-F", 499, "--", tmp_path / "fiber", stdin=subprocess.DEVNULL)
    stacks = daemon.finish().folded().where("in_fiber")
    assert stacks.total > 20
    assert {stack[1] for stack in stacks.stacks} == {"make_fcontext"}, stacks


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere a handler returns into the vDSO")
def test_the_c_library_s_return_from_a_signal_is_named(spawn, ebprofd):
    process = spawn(workload("switcher"), "signal").ready()
    stacks = record(ebprofd, process).cut().folded("offcpu")
    assert {stack[stack.index("on_signal") - 1] for stack in stacks.stacks} == {"__restore_rt"}
