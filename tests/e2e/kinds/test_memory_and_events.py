"""--faults, --alloc and --event."""

import glob
import os
import re
import subprocess
from pathlib import Path

import pytest

from profiles import assert_accounted
from support import ROOT, wait_until, workload

MIB = 1 << 20
ALLOCATE = ROOT / "tests/workloads/allocate.c"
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


@pytest.fixture(params=[pytest.param("glibc", marks=pytest.mark.guest), "musl", "jemalloc", "static"])
def allocating(request, spawn, compile_c):
    if request.param in ("glibc", "jemalloc"):
        return spawn(workload("allocate"), ROUNDS, **(jemalloc() if request.param == "jemalloc" else {})).ready()
    how = {"compiler": "musl-gcc"} if request.param == "musl" else {}
    flags = ["-fno-optimize-sibling-calls", *(["-static"] if request.param == "static" else [])]
    return spawn(compile_c("allocate", ALLOCATE, *flags, **how), ROUNDS).ready()


@pytest.mark.guest
def test_faults_weigh_what_became_resident_whatever_the_page_size(ebprofd, spawn):
    program = spawn(workload("touch")).ready()
    daemon = ebprofd("--faults", "-p", program.pid)
    truth = program.go()
    assert_accounted(daemon.stop().windows())

    faults = daemon.folded("faults")
    assert truth["touch_small"] >= 32 * MIB and truth["read_zeroes"] < MIB
    for function, grown in truth.items():
        assert faults.weight("main", function) == pytest.approx(grown, rel=0.03, abs=MIB), faults


@pytest.mark.guest
@pytest.mark.parametrize("how", ["moved", "rival"])
def test_faults_weigh_their_own_pages_when_they_are_interrupted(ebprofd, spawn, how):
    program = spawn(workload("jostled"), how).ready()
    daemon = ebprofd("--faults", "-p", program.pid)
    truth = program.go()
    assert_accounted(daemon.stop().windows())

    faults = daemon.folded("faults")
    for function, grown in truth.items():
        assert faults.weight(function) == pytest.approx(grown, rel=0.03), faults


@pytest.mark.guest
def test_faults_weigh_a_huge_page_in_full_after_a_free(ebprofd, spawn):
    program = spawn(workload("freeing")).ready()
    daemon = ebprofd("--faults", "-p", program.pid)
    grown = program.go()
    assert daemon.stop().folded("faults").weight("touch_huge") == pytest.approx(grown, rel=0.03)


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
    daemon = ebprofd("--alloc=live", "--stack-budget", 1_000_000, "--interval", "1h", "-p", allocating.pid)
    truth = allocating.go()
    for window in daemon.cut(), daemon.cut():
        live = window.folded("alloc")
        assert live.share("main", "leak") == 1, live
        assert live.total == pytest.approx(truth["leak"], rel=0.3), live
    assert_accounted(daemon.stop().windows())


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


def test_a_command_is_probed_from_its_first_allocation(launch, bpf):
    daemon = launch("--alloc", "-f", "--", workload("allocate"), 10, stdin=subprocess.DEVNULL)
    assert daemon.finish().folded().weight("allocate", "main", "allocate_huge") == 64 * MIB
    assert "are missing" not in daemon.log


def test_a_commands_child_is_probed_once_it_is_seen_and_that_is_said(ebprofd):
    daemon = ebprofd("--alloc", "--interval", "1h", "--", "sh", "-c", f"{workload('allocate')} 10; true")
    wait_until(lambda: b"ready" in daemon.output, "the child")
    daemon.cut(), daemon.cut()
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


def test_go_gets_no_return_probe(ebprofd, spawn, tmp_path):
    (tmp_path / "main.go").write_text("""package main
// #include <stdlib.h>
import "C"
import "fmt"
func main() { fmt.Println("ready"); fmt.Scanln()
  for i := 0; i < 100; i++ { C.free(C.malloc(1 << 20)) }
  fmt.Println("{}"); fmt.Scanln() }""")
    subprocess.run(["go", "build", "-o", "cgo", "main.go"], cwd=tmp_path, check=True)
    program = spawn(tmp_path / "cgo").ready()
    daemon = ebprofd("--alloc", "-p", program.pid)
    program.go()
    windows = daemon.stop().windows()

    assert daemon.folded("alloc").total == pytest.approx(100 * MIB, rel=0.01)
    # Each call is one hit, where a return probe would make it two.
    assert 100 <= sum(window.kinds["alloc"]["probe_hits"] for window in windows) < 150
    assert "Go's own heap is not seen" in daemon.log


@pytest.mark.guest
@pytest.mark.parametrize("period", [1, 50])
def test_an_event_is_counted_at_its_period(ebprofd, spawn, period):
    program = spawn(workload("touch")).ready()
    daemon = ebprofd("--event", "page-faults", "-c", period, "--ring-size", "32M", "-p", program.pid)
    program.go()
    assert_accounted(daemon.stop().windows())

    event = daemon.folded("event")
    assert event.weight("main", "touch_small") == pytest.approx(32 * MIB / os.sysconf("SC_PAGESIZE"), rel=0.02), event
    assert daemon.windows()[0].kinds["event"]["event"] == "page-faults"


def test_an_event_at_a_rate_weighs_its_periods(ebprofd, spawn):
    program = spawn(workload("split"), 300).ready()
    daemon = ebprofd("--event", "cpu-clock", "-F", 997, "-f", "-p", program.pid)
    program.go()
    event = daemon.stop().folded()
    assert event.total % (10 ** 9 // 997) == 0 and event.share("main") > 0.95, event


@pytest.mark.parametrize("name, status, words", [("cylces", 2, "no event 'cylces'"),
                                                 ("iTLB-stores", 1, "cannot sample the event iTLB-stores")])
def test_an_event_that_is_not_there_is_refused(launch, spawn, bpf, name, status, words):
    daemon = launch("--event", name, "-f", "-p", spawn(workload("touch")).ready().pid).finish(status)
    assert words in daemon.log and "profiling" not in daemon.log and not daemon.output
