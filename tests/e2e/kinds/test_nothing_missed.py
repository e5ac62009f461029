"""What is easily left out of a profile is in it, and a hole is noted."""

import os
import re

import pytest

from profiles import assert_accounted
from serving import Server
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
@pytest.mark.alone
@pytest.mark.parametrize("target", ["command", "pid", "cgroup"])
def test_threads_that_the_kernel_starts_are_present_and_accounted_for(profile_uring, target):
    daemon, truth = profile_uring(target, "--interval", "1s")
    assert_accounted(daemon.windows())

    cpu = daemon.folded()
    assert cpu.weight(WORKER) == pytest.approx(truth["worker_ns"] * RATE / 1e9, rel=0.1), cpu
    assert cpu.total == pytest.approx(truth["all_ns"] * RATE / 1e9, rel=0.03), cpu
    assert cpu_sum(daemon, "kernel_cpu_ns") == pytest.approx(truth["all_ns"], rel=0.02)
    assert cpu_sum(daemon, "accounted_cpu_ns") == pytest.approx(truth["all_ns"], rel=0.03)
    assert float(re.search(r"samples account for ([\d.]+)% of", daemon.log)[1]) == pytest.approx(100, abs=3)
    assert "CPU time than the kernel" not in daemon.log


def cpu_sum(daemon, key):
    return sum(window.kinds["cpu"].get(key, 0) for window in daemon.windows())


def test_the_kernels_count_for_one_thread_leaves_out_the_others(profile_uring):
    daemon, truth = profile_uring("tid")
    assert 0.3 * truth["all_ns"] < cpu_sum(daemon, "kernel_cpu_ns") < 0.45 * truth["all_ns"]
    assert "CPU time than the kernel" not in daemon.log


@pytest.mark.guest_only
def test_the_whole_hosts_cpu_time_is_accounted_for(profile_uring):
    daemon, truth = profile_uring("host", "--include-idle")
    assert cpu_sum(daemon, "kernel_cpu_ns") > truth["all_ns"]
    assert cpu_sum(daemon, "accounted_cpu_ns") == pytest.approx(cpu_sum(daemon, "kernel_cpu_ns"), rel=0.05)


@pytest.mark.parametrize("target", ["command", "pid", "cgroup"])
def test_a_hole_is_noted_and_reaches_the_metrics(profile_uring, withhold, cleanup, target):
    daemon, _ = profile_uring(target, "--interval", "1h", **withhold("on_fork"))
    window = daemon.windows()[-1]

    assert window.kinds["cpu"]["accounted_share"] == pytest.approx(1 / 3, abs=0.1)
    assert any("less CPU time than the kernel" in note for note in window.metadata["notes"])
    assert "less CPU time than the kernel" in daemon.log

    metrics = cleanup.enter_context(Server(daemon.directory)).metrics()
    assert metrics["ebprofd_accounted_cpu_ratio"] == pytest.approx(1 / 3, abs=0.1)
    assert metrics["ebprofd_target_cpu_seconds_total"] == pytest.approx(0.9, rel=0.2)
    assert metrics["ebprofd_accounted_cpu_seconds_total"] == pytest.approx(0.3, rel=0.3)


def test_a_process_that_joins_a_cgroup_brings_no_false_alarm(ebprofd, spawn, cgroup):
    program = spawn(workload("uring"), 100).ready()
    daemon = ebprofd("-F", RATE, "--cgroup", cgroup.path)
    program.go()
    (cgroup.path / "cgroup.procs").write_text(str(program.pid))
    assert "CPU time than the kernel" not in daemon.stop().log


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
    # Some kernels now and then skip the hook on a switch. With no resume hook, that whole wait is reported as lost.
    missed_us = sum(window.kinds["offcpu"]["lost"].get("hook_missed", 0) for window in daemon.windows())
    assert missed_us <= (0.2 * truth["asked_us"] if hook == "none" else slack_us)
    for state, true_us in ("[sleeping]", truth["asked_us"]), ("[runnable]", truth["overslept_us"]):
        assert true_us - missed_us - slack_us <= dozes.weight(state) <= true_us + slack_us, dozes
    assert wakers.total == dozes.total - dozes.weight("[runnable]"), wakers
    woken = wakers.without("[still waiting]")
    assert woken.share("--", "[unknown]" if withheld == "on_waking" else "[timer]") >= 0.9, wakers


@pytest.mark.parametrize("offset_s", [1000, -10])
def test_a_time_namespace_changes_no_wait_and_loses_no_message(ebprofd, spawn, offset_s):
    program = spawn(workload("oversleep")).ready()
    daemon = ebprofd("--offcpu", "--interval", "1s", "-p", program.pid,
                     prefix=["unshare", "--time", f"--monotonic={offset_s}", "--fork"])
    truth = program.go()
    program.close()
    assert_accounted(daemon.finish().windows())

    dozes = daemon.folded("offcpu").where("doze")
    assert dozes.weight("[sleeping]") == pytest.approx(truth["asked_us"], rel=0.03), dozes
    assert "offcpu: " in daemon.log
