"""--wall, --wakers and --locks."""

import re
from pathlib import Path

import pytest

from profiles import assert_accounted
from support import workload

STATES = {"[runnable]", "[sleeping]", "[uninterruptible]", "[stopped]"}


def waker_part(stack):
    return stack[stack.index("--") + 1:]


@pytest.mark.guest
def test_wall_time_adds_up_to_each_threads_lifetime_in_every_window(ebprofd, spawn):
    program = spawn(workload("lifetimes")).ready()
    lasting = {task.name: (task / "comm").read_text().strip() for task in Path(f"/proc/{program.pid}/task").iterdir()}
    daemon = ebprofd("--wall", "--interval", "1s", "--group-by", "tid", "-p", program.pid)
    brief = [program.go(), program.report(), program.report()]
    program.report()
    windows = daemon.stop().windows()

    assert_accounted(windows)
    assert len(lasting) == 5 and len(windows) >= 2
    for window in windows:
        wall, step_us = window.folded("wall"), window.kinds["wall"]["step_us"]
        for tid in lasting:
            assert wall.weight(tid) == pytest.approx(window.length_us, rel=0.02, abs=step_us), (lasting[tid], wall)

    wall = daemon.folded("wall")
    for thread in brief:
        own = wall.where(str(thread["tid"]))
        # After its last look at the clock it may be preempted, and its own time says nothing of that.
        exiting = own.without("live_briefly").weight("[runnable]") + own.weight("live_briefly", "dprintf")
        lifetime_us = (thread["died_ns"] - thread["born_ns"]) / 1000
        assert lifetime_us * 0.98 <= own.total <= lifetime_us * 1.02 + exiting, own
        assert own.select(lambda stack: stack[-1] not in STATES).total >= 0.98 * thread["cpu_ns"] / 1000, own
    for tid, name in lasting.items():
        if name.startswith("rival"):
            on_cpu = wall.where(tid).select(lambda stack: stack[-1] not in STATES)
            assert on_cpu.weight("rival") and wall.weight(tid, "rival", "[runnable]"), wall.where(tid)


def test_time_on_a_cpu_without_a_sample_is_unsampled(ebprofd, spawn):
    program = spawn(workload("contend"), "pipe", 20).ready()
    daemon = ebprofd("--wall", "-c", 10 ** 12, "-f", "-p", program.pid)
    program.go()
    on_cpu = daemon.stop().folded().select(lambda stack: stack[-1] not in STATES)
    assert set(on_cpu.stacks) == {("contend", "[unsampled]")}


@pytest.mark.guest
def test_a_mutex_wait_names_the_holder_and_a_nap_the_timer(ebprofd, spawn):
    program = spawn(workload("contend"), "locks").ready()
    daemon = ebprofd("--wakers", "--locks", "-p", program.pid)
    program.go()
    assert_accounted(daemon.stop().windows())

    wakers = daemon.folded("wakers")
    assert wakers.where("take_lock").share("take_lock", "--", "hold_lock", "holder") >= 0.95, wakers
    naps = wakers.where("hold_lock", re.compile(".*nanosleep"), "--")
    by_timer = naps.select(lambda stack: stack[-1] == "[timer]")
    assert by_timer.total >= 0.95 * naps.total > 0, naps
    assert all(frame.endswith("_[k]") for stack in by_timer.stacks for frame in waker_part(stack)[:-1])
    assert wakers.where("idle").share("--", "[still waiting]") >= 0.95, wakers
    assert daemon.folded("locks").where("[futex hot_lock]").share("--", "hold_lock", "holder") >= 0.95


@pytest.mark.guest
def test_a_pipe_wait_names_the_writer_in_a_process_that_is_no_target(ebprofd, spawn):
    program = spawn(workload("contend"), "pipe").ready()
    daemon = ebprofd("--wakers", "-f", "-p", program.pid)
    program.go()
    wakers = daemon.stop().folded()
    assert wakers.roots == {"contend"}
    assert wakers.where("read_pipe").share("main", "read_pipe", "--", "write_slowly", "main", "writer") >= 0.95, wakers


@pytest.mark.guest
def test_two_locks_get_their_shares_and_idle_waits_none(ebprofd, spawn):
    program = spawn(workload("contend"), "locks", 200).ready()
    daemon = ebprofd("--locks", "--interval", "1s", "-p", program.pid)
    truth = program.go()
    assert_accounted(daemon.stop().windows())

    futexes = daemon.folded("locks").select(lambda stack: stack[-1].startswith("[futex"))
    for lock, waited_us in truth.items():
        share = futexes.share("want_lock", "take_lock", f"[futex {lock}]")
        assert share == pytest.approx(waited_us / sum(truth.values()), abs=0.05), futexes
    assert not futexes.weight("idle") and not futexes.weight("hold_lock", re.compile(".*sem_wait.*")), futexes


@pytest.mark.guest
def test_a_kernel_lock_is_named_and_its_address_is_not_given(ebprofd, spawn):
    program = spawn(workload("contend"), "kernel", 40).ready()
    daemon = ebprofd("--locks", "-p", program.pid)
    program.go()
    assert_accounted(daemon.stop().windows())

    locks = daemon.folded("locks")
    assert locks.weight("remap", "[rwsem mmap_lock]"), locks
    assert not any(re.search("ffff[0-9a-f]{12}", frame) for frame in locks.frames)
