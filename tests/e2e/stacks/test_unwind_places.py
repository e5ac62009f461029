"""Stacks from the places that are hard to unwind from: whole and true, or marked."""

import platform
import re
import subprocess
from pathlib import Path

import pytest

from profiles import Folded
from support import IN_GUEST, ROOT, workload

pytestmark = pytest.mark.guest

TRUNCATED = "[truncated]"
# Holds all that a test copies, however long the daemon waits for a CPU.
AMPLE_RING = ("--ring-size", "256M")
HOST_COMPILERS = [("musl-gcc", "-static"), ("musl-gcc", "-pie"), ("gcc", "-m32")]
RATE_HZ = 499
NAP_US = 20_000
ANY = re.compile(".*")


@pytest.fixture
def record(watch):
    """Returns the window, and the stacks in `function` both on and off the CPU. Their weights mix samples with
    microseconds, so only a share of all or none means anything."""

    def run(*arguments, program=None, function="work", options=(), nap_is_whole=True, rate_hz=RATE_HZ):
        window = watch("-F", rate_hz, *options).run(program or workload("depths"), *arguments, stdin=subprocess.DEVNULL)
        on, off = (window.folded(kind).where(function) for kind in ("cpu", "offcpu"))
        assert on.total > 20 and (off.total or function != "work" or not nap_is_whole), window.folded()
        return window, on + off

    return run


def callers(stacks: Folded, function="work"):
    """The distinct ways into the function, without the process and the inlined frames."""
    return {tuple(frame for frame in stack[1:stack.index(function)] if not frame.endswith("_[i]"))
            for stack in stacks.stacks}


@pytest.mark.parametrize("depth", [100, 1024])
def test_deep_recursion_is_whole(record, depth):
    _, stacks = record("recursion", depth)
    [chain] = callers(stacks)
    assert chain[0] == "_start"
    assert chain[chain.index("main"):] == ("main", "recursion", *["recurse"] * depth)


def test_recursion_that_can_fill_the_ring_is_whole_or_marked(record):
    # An emulated CPU cannot unwind all of these in a process's share of the window, and the nap comes last.
    _, stacks = record("recursion", 5000, nap_is_whole=not IN_GUEST)
    [chain] = callers(stacks.without(TRUNCATED))
    assert chain[chain.index("main"):] == ("main", "recursion", *["recurse"] * 5000)
    assert {frame for chain in callers(stacks.where(TRUNCATED)) for frame in chain[1:]} <= {"recurse", *chain}


def test_recursion_past_the_limit_is_marked(record):
    # An emulated CPU can unwind only half as many of these in a process's share of the window.
    window, stacks = record("recursion", 20_000, rate_hz=RATE_HZ // 2 if IN_GUEST else RATE_HZ)
    assert {chain[0] for chain in callers(stacks)} == {TRUNCATED}
    assert {frame for chain in callers(stacks) for frame in chain[1:]} == {"recurse"}
    assert window.kinds["cpu"]["unwind_ends"]["too_deep"] > 0


def test_a_stack_larger_than_the_copy_is_marked_and_blamed(record):
    window, stacks = record("large_frame", 2_000_000)
    # On arm64 the return address lies at the near end of the frame.
    known = ("main",) if platform.machine() == "aarch64" else ()
    # Until work() takes the frame pointer for its own use, the kernel's chain leads to main() on x86-64 too.
    assert callers(stacks) | {(TRUNCATED, "main", "large_frame")} == {(TRUNCATED, *known, "large_frame"),
                                                                      (TRUNCATED, "main", "large_frame")}
    assert window.kinds["cpu"]["unwind_ends"]["past_copy"] > 20
    assert any(name.endswith("depths") for name in window.kinds["cpu"]["truncated_by"])


def test_a_signal_handler_has_the_interrupted_code_above_it(record):
    _, stacks = record("handler")
    assert stacks.share("_start", "main", "handler", "raise", ANY, "on_signal", "work") == 1


def test_a_handler_on_its_own_stack_has_the_interrupted_code_above_it(record):
    _, stacks = record("alternate_stack")
    assert stacks.share("_start", "main", "alternate_stack", "raise", ANY, "on_signal", "work") == 1


def test_a_call_that_never_returns_has_its_caller(record):
    _, stacks = record("no_return")
    assert {chain[-3:] for chain in callers(stacks)} == {("main", "no_return", "leave")}


def test_the_vdso_has_its_callers(record):
    window, stacks = record("vdso", function="vdso")
    assert stacks.share("_start", "main", "vdso") == 1
    assert window.folded("cpu").where("vdso").share("vdso", re.compile(".*clock_gettime"), ANY) > 0.3


def test_a_plt_stub_has_its_caller(record):
    _, stacks = record("stub", function="stub")
    in_stub = "pthread_getconcurrency@plt"
    assert {chain[-2:] for chain in callers(stacks.where(in_stub), in_stub)} == {("main", "stub")}, stacks
    assert stacks.share("_start", "main", "stub") == 1


def test_lazy_binding_has_its_caller(record):
    window, stacks = record("LD_BIND_NOT=1", workload("depths"), "stub", program="env", function="stub")
    assert {(chain[0], chain[-1]) for chain in callers(stacks, "stub")} == {("_start", "main")}, stacks
    assert not stacks.weight("stub", "stub"), stacks
    assert window.folded("cpu").weight("stub", re.compile(r"_dl_runtime_resolve.*|\[ld-linux.*")) > 10, stacks


def test_jit_code_has_its_caller_in_prologues_and_epilogues(watch, cleanup):
    recording = watch("-F", RATE_HZ)
    jit = recording.spawn(workload("jit_calls")).ready()
    names = Path(f"/tmp/perf-{jit.pid}.map")
    cleanup.callback(names.unlink)
    names.write_text("".join(f"{start:x} {size:x} {name}\n" for name, (start, size) in jit.report().items()))
    jit.go()

    stacks = recording.cut().folded().where("inner_[j]")
    assert stacks.total > 20
    assert {(chain[0], *chain[-2:]) for chain in callers(stacks, "inner_[j]")} == {("_start", "main", "outer_[j]")}


def test_a_wait_for_a_mutex_has_its_callers(watch):
    """On arm64 the C library's wait has made a call on some of the paths to it, and not on others."""
    window = watch("-F", RATE_HZ).run(workload("depths"), "mutex", stdin=subprocess.DEVNULL)
    waits = window.folded("offcpu").where(re.compile("futex_wait.*"), "[sleeping]")
    assert waits.share("_start", "main", "mutex", "pthread_mutex_lock") == 1, waits
    assert all(len(set(stack)) == len(stack) for stack in waits.stacks), waits


def test_a_coroutine_begins_at_its_own_root(record):
    _, stacks = record("coroutine")
    [(root,)] = callers(stacks)
    assert root != TRUNCATED


def test_a_corrupt_stack_is_marked_and_has_no_false_caller(record):
    window, stacks = record("corrupt")
    assert callers(stacks) == {(TRUNCATED, "corrupt")}
    assert window.kinds["cpu"]["unwind_ends"]["bad_stack"] > 20


@pytest.mark.parametrize("compiler, flags", [("gcc", "-static"), *([] if IN_GUEST else HOST_COMPILERS)])
def test_other_c_libraries_and_word_sizes(record, compile_c, compiler, flags):
    program = compile_c("depths", ROOT / "tests/workloads/depths.c", "-fno-optimize-sibling-calls", flags,
                        compiler=compiler)
    window, stacks = record("recursion", 3, program=program, nap_is_whole=flags != "-m32")
    if flags == "-m32":
        waits = window.folded("offcpu")
        assert waits.weight(TRUNCATED, re.compile(r"\[vdso.*"), "[sleeping]") >= 0.9 * NAP_US, waits
    [chain] = callers(stacks)
    assert TRUNCATED not in chain
    assert chain[-5:] == ("main", "recursion", "recurse", "recurse", "recurse")


def test_recursion_5000_deep_is_whole(record):
    _, stacks = record("recursion", 5000, options=AMPLE_RING)
    [chain] = callers(stacks)
    assert chain[chain.index("main"):] == ("main", "recursion", *["recurse"] * 5000)


def test_a_frame_with_untouched_pages_is_crossed(record):
    _, stacks = record("large_frame", 250_000, options=AMPLE_RING)
    [chain] = callers(stacks)
    assert chain[0] == "_start" and chain[-2:] == ("main", "large_frame")
