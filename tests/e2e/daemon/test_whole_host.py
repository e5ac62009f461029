"""The daemon on a whole machine, which is a guest."""

import os
import re

import pytest

from answers import KERNEL_FRAME, STATES
from profiles import assert_accounted
from support import workload

pytestmark = pytest.mark.guest_only

IDLE_TASK = re.compile(r"swapper.*")


def test_everyone_is_profiled_except_the_idle(ebprofd, spawn):
    alpha = spawn(workload("alpha")).ready()
    spawn(workload("stay"), "sleep").ready()
    daemon = ebprofd("-F", 499, "--interval", "1s")
    alpha.go()
    daemon.wait_for_windows(2)
    cpu, waits = daemon.stop().folded("cpu"), daemon.folded("offcpu")

    assert cpu.weight("alpha", "_start", "main", "alpha_work") > 25, cpu
    elapsed_us = sum(window.length_us for window in daemon.windows())
    assert waits.weight("sleep", "main", "stay_asleep", "[sleeping]") == pytest.approx(elapsed_us, rel=0.02)
    assert not cpu.weight(IDLE_TASK) and not waits.weight(IDLE_TASK)
    assert waits.weight("worker_thread_[k]", "[sleeping]") < 0.1 * elapsed_us, waits.where("worker_thread_[k]")
    assert waits.share("[truncated]") < 0.01, waits.where("[truncated]")
    assert daemon.windows()[0].metadata["resume_hook"] == os.environ.get("EBPROFD_RESUME_HOOK", "") \
        or "EBPROFD_RESUME_HOOK" not in os.environ
    assert_accounted(daemon.windows())


def test_kernel_threads_and_the_idle_can_be_asked_for(ebprofd):
    daemon = ebprofd("-k", "-I", 1).finish()
    cpu, waits = daemon.folded("cpu"), daemon.folded("offcpu")

    assert cpu.weight(IDLE_TASK, "do_idle_[k]"), cpu
    assert waits.weight("kthread_[k]", "worker_thread_[k]"), waits
    # With no resume hook, a wait that began before recording has no stack at all, and says so.
    if daemon.windows()[0].metadata["resume_hook"] == "none":
        waits = waits.select(lambda stack: stack[1:-1] != ("[truncated]",))
    for stack in (cpu + waits).without("[lost]").stacks:
        assert all(KERNEL_FRAME.fullmatch(frame) or frame in STATES for frame in stack[1:]), stack


def test_user_threads_only_leaves_kernel_threads_out(ebprofd):
    waits = ebprofd("--offcpu", "-f", "-u", "-I", 1).finish().folded()
    assert waits.total and not waits.weight("kthread_[k]"), waits
