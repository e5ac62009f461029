"""--alloc."""

import glob
import os
import re
import subprocess
from pathlib import Path

import pytest

from naming import NAMED
from profiles import assert_accounted
from support import ROOT, wait_until, workload

MIB = 1 << 20
KEEPERS = ["keep_calloc", "keep_aligned", "keep_memalign", "keep_posix", "keep_new_by_realloc", "keep_grown",
           "keep_despite_failure", "keep_mapping"]
SMALL_CALLERS = ["allocate_much", "allocate_little", "leak"]
# At the least step that is 3,000 draws, whose shares have a standard error under one point.
ROUNDS = 16_000
NEW = """
#include <new>
#include "workload.h"
void *volatile sink;
FRAME void make_arrays() { for (int i = 0; i < 4000; i++) delete[] (char *)(sink = new char[1000]); }
FRAME void keep_one() { sink = new char[1 << 24]; }
int main() { await_start(); make_arrays(); keep_one(); write(1, "{}\\n", 3); await_line(); }
"""


def jemalloc():
    return {"env": os.environ | {"LD_PRELOAD": glob.glob("/usr/lib/*/libjemalloc.so.2")[0]}}


def is_probed(program):
    """The kernel gives a process its own copy of each page of code in which it sets a breakpoint."""
    mappings = Path(f"/proc/{program.pid}/smaps").read_text()
    return re.search(r"r-xp .*libc\.so.*\n(?:\w+: .*\n)*?Anonymous: +[1-9]", mappings)


@pytest.fixture(params=[pytest.param("glibc", marks=pytest.mark.guest), "musl", "jemalloc", "static"])
def with_allocator(request, spawn, compile_c):
    """with_allocator(WORKLOAD, ARGUMENT...) starts it with each allocator in turn."""

    def start(name, *arguments):
        if request.param in ("glibc", "jemalloc"):
            return spawn(workload(name), *arguments, **(jemalloc() if request.param == "jemalloc" else {})).ready()
        how = {"compiler": "musl-gcc"} if request.param == "musl" else {}
        flags = ["-fno-optimize-sibling-calls", *(["-static"] if request.param == "static" else [])]
        return spawn(compile_c(name, ROOT / f"tests/workloads/memory/{name}.c", *flags, **how), *arguments).ready()

    return start


@pytest.fixture
def allocating(with_allocator):
    return with_allocator("allocate", ROUNDS)


def test_allocations_count_once_for_the_function_that_asked(ebprofd, allocating):
    daemon = ebprofd("--alloc", "--stack-budget", 1_000_000, "-p", allocating.pid)
    truth = allocating.go()
    assert_accounted(daemon.stop().windows())

    alloc = daemon.folded("alloc")
    small = alloc.select(lambda stack: set(stack) & set(SMALL_CALLERS))
    small_bytes = sum(truth[function] for function in SMALL_CALLERS)
    assert small.total == pytest.approx(small_bytes, rel=0.02), alloc
    for function in SMALL_CALLERS:
        assert small.share("main", function) == pytest.approx(truth[function] / small_bytes, abs=0.05), alloc
    assert alloc.weight("allocate_huge") == truth["allocate_huge"] and alloc.weight("map") == truth["map"], alloc
    assert re.search(r"probe hits cost the target about [\d.]+ .?s", daemon.log)


def test_live_shows_the_leak_alone_in_every_later_window(ebprofd, allocating):
    daemon = ebprofd("--alloc=live", "--stack-budget", 1_000_000, "-p", allocating.pid)
    truth = allocating.go()
    for window in daemon.cut(), daemon.cut():
        live = window.folded("alloc")
        assert live.share("main", "leak") == 1, live
        # A third of the draws fall on the leak, with a standard error of 2.6% of it.
        assert live.total == pytest.approx(truth["leak"], rel=0.13), live
    assert_accounted(daemon.stop().windows())


def test_every_way_of_allocating_counts_once_and_a_failed_realloc_keeps_its_block(ebprofd, with_allocator):
    program = with_allocator("resize")
    everything, live = (ebprofd(flag, "-f", "-p", program.pid) for flag in ("--alloc", "--alloc=live"))
    kept = dict.fromkeys(KEEPERS, program.go())

    for daemon, expected in (live, kept), (everything, kept | {"make_half": MIB // 2, "make_and_free": MIB}):
        alloc = daemon.stop().folded()
        assert {name: alloc.weight(name) for name in expected} == expected, alloc
        assert alloc.total == sum(expected.values()) and "missing" not in daemon.log, alloc


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_new_counts_once(ebprofd, spawn, compile_c, allocator):
    binary = compile_c("new", NEW, "-fpermissive", "-w", compiler="g++")
    program = spawn(binary, **(jemalloc() if allocator == "jemalloc" else {})).ready()
    everything, live = (ebprofd(flag, "-f", "-p", program.pid) for flag in ("--alloc", "--alloc=live"))
    program.go()

    alloc = everything.stop().folded()
    assert alloc.weight("make_arrays", re.compile("operator new.*")) == pytest.approx(4000 * 1000, rel=0.02), alloc
    assert alloc.weight("keep_one") == 1 << 24, alloc
    assert live.stop().folded().share("keep_one") == 1


@pytest.mark.sanitized
def test_a_command_is_probed_from_its_first_allocation(launch, bpf):
    daemon = launch("--alloc", "-f", "--", workload("allocate"), 10, stdin=subprocess.DEVNULL)
    assert daemon.finish().folded().weight("allocate", "main", "allocate_huge") == 64 * MIB
    assert "are missing" not in daemon.log


def test_a_commands_child_is_probed_once_it_is_seen_and_that_is_said(ebprofd):
    daemon = ebprofd("--alloc", "--", "sh", "-c", f"{workload('allocate')} 10; true")
    wait_until(lambda: b"ready" in daemon.output, "the child")
    daemon.catch_up()
    daemon.popen.stdin.close()
    assert daemon.finish().folded("alloc").weight("allocate", "main", "allocate_huge") == 64 * MIB
    assert "the first allocations are missing" in daemon.log


@pytest.mark.guest
def test_samples_inside_a_probed_allocator_have_their_true_callers(ebprofd, spawn):
    program = spawn(workload("allocate"), 20000).ready()
    daemon = ebprofd("--alloc", "--cpu", "-F", 999, "-p", program.pid)
    program.go()
    cpu = daemon.stop().folded("cpu")
    assert cpu.share("_start", "main") >= 0.95, cpu


def test_a_process_that_is_no_target_has_no_probes(ebprofd, spawn):
    target, bystander = (spawn(workload("allocate")).ready() for _ in range(2))
    ebprofd("--alloc", "-f", "-p", target.pid)
    target.go(), bystander.go()
    assert ["[uprobes]" in Path(f"/proc/{each.pid}/maps").read_text() for each in (target, bystander)] == [True, False]


def test_a_probe_that_the_kernel_is_slow_to_attach_delays_no_window(ebprofd, spawn, cgroup, compile_c, tmp_path):
    shim = compile_c("slow.so", ROOT / "tests/workloads/programs/slow_probes.c", "-shared", "-fPIC")
    stall = tmp_path / "stall"
    daemon = ebprofd("--alloc", "--cpu", "-F", 999, "--cgroup", cgroup.path,
                     env=os.environ | {"LD_PRELOAD": str(shim), "STALL": str(stall)})
    stall.touch()
    program = spawn(*cgroup.wrap(workload("resize"))).ready()
    wait_until(stall.with_suffix(".waiting").exists, "the daemon to attach")

    spawn(*cgroup.wrap(workload("alpha"))).ready().go()
    assert daemon.cut().folded().weight("alpha", "_start", "main", "alpha_work") > 50
    wait_until(lambda: daemon.cut() and "has not finished probing" in daemon.log, "the note")

    stall.unlink()
    wait_until(lambda: is_probed(program), "the probes")
    daemon.catch_up()
    assert program.go() == daemon.stop().folded("alloc").weight("keep_calloc")


def test_go_has_its_calls_of_the_c_library_alone(ebprofd, spawn, tmp_path):
    (tmp_path / "main.go").write_text("""package main
// #include <stdlib.h>
import "C"
import "fmt"
func main() { fmt.Println("ready"); fmt.Scanln()
  for i := 0; i < 100; i++ { C.free(C.malloc(1 << 20)) }
  fmt.Println("{}"); fmt.Scanln() }""")
    subprocess.run(["go", "build", "-o", "cgo", "main.go"], cwd=tmp_path, check=True,
                   env=os.environ | {"GOCACHE": str(NAMED / "go-cache")})
    program = spawn(tmp_path / "cgo").ready()
    daemon = ebprofd("--alloc", "-p", program.pid)
    program.go()
    windows = daemon.stop().windows()

    assert daemon.folded("alloc").total == pytest.approx(100 * MIB, rel=0.01)
    assert 100 <= sum(window.kinds["alloc"]["probe_hits"] for window in windows) < 150
    assert "Go's own heap is not seen" in daemon.log
