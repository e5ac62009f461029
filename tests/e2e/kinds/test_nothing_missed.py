"""What is easily left out of a profile is in it, and a hole is noted."""

import os
import re

import pytest

from profiles import assert_accounted
from support import ROOT, workload

RATE = 1999
WORKER = re.compile(r"iou-wrk-\d+")


@pytest.fixture
def withhold(compile_c):
    """withhold(PROGRAM) gives the options of a daemon in which that BPF program never runs."""
    shim = compile_c("withhold.so", ROOT / "tests/workloads/programs/withhold.c", "-shared", "-fPIC", "-lbpf")
    return lambda program: {"env": os.environ | {"LD_PRELOAD": str(shim), "WITHHOLD": program}}


@pytest.fixture
def profile_uring(ebprofd, spawn, request):
    """profile_uring(TARGET, FLAG...) returns the stopped daemon, and what the workload says that it did."""

    def run(target, *flags, **options):
        flags = ("-F", RATE, "--group-by", "thread", *flags)
        if target == "command":
            daemon = ebprofd(*flags, "--", workload("uring"), **options)
            daemon.popen.stdin.close()
            return daemon.finish(), daemon.reports()[0]
        cgroup = request.getfixturevalue("cgroup")
        program = spawn(*cgroup.wrap(workload("uring"))).ready()
        choice = {"pid": ("-p", program.pid), "tid": ("-t", program.pid), "cgroup": ("--cgroup", cgroup.path),
                  "host": ()}
        daemon = ebprofd(*flags, *choice[target], **options)
        truth = program.go()
        return daemon.stop(), truth

    return run


@pytest.mark.guest
@pytest.mark.parametrize("target", ["command", "pid", "cgroup"])
def test_threads_that_the_kernel_starts_are_present(profile_uring, target):
    daemon, truth = profile_uring(target)
    assert_accounted(daemon.windows())

    cpu = daemon.folded()
    assert cpu.weight(WORKER) == pytest.approx(truth["worker_ns"] * RATE / 1e9, rel=0.1), cpu
    assert cpu.total == pytest.approx(truth["all_ns"] * RATE / 1e9, rel=0.03), cpu


@pytest.mark.parametrize("withheld", ["on_waking", "nothing"])
@pytest.mark.parametrize("hook", ["auto", "none"])
def test_a_sleep_stays_a_sleep_when_its_wake_up_is_not_seen(ebprofd, spawn, withhold, withheld, hook):
    program = spawn(workload("oversleep")).ready()
    daemon = ebprofd("--offcpu", "--wakers", "--interval", "1s", "--resume-hook", hook, "-p", program.pid,
                     **withhold(withheld))
    truth = program.go()
    assert_accounted(daemon.stop().windows())

    dozes, wakers = daemon.folded("offcpu").where("doze"), daemon.folded("wakers").where("doze")
    slack_us = 0.02 * truth["asked_us"]
    assert dozes.weight("[sleeping]") == pytest.approx(truth["asked_us"], abs=slack_us), dozes
    assert dozes.weight("[runnable]") == pytest.approx(truth["overslept_us"], abs=slack_us), dozes
    assert wakers.total == dozes.total - dozes.weight("[runnable]"), wakers
    woken = wakers.without("[still waiting]")
    assert woken.share("--", "[unknown]" if withheld == "on_waking" else "[timer]") >= 0.9, wakers
