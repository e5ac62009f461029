"""--wall."""

from pathlib import Path

import pytest

from profiles import assert_accounted
from support import workload

STATES = {"[runnable]", "[sleeping]", "[uninterruptible]", "[stopped]"}


@pytest.mark.alone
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


@pytest.mark.sanitized
def test_time_on_a_cpu_without_a_sample_is_unsampled(ebprofd, spawn):
    program = spawn(workload("contend"), "pipe", 20).ready()
    daemon = ebprofd("--wall", "-c", 10 ** 12, "-f", "-p", program.pid)
    program.go()
    on_cpu = daemon.stop().folded().select(lambda stack: stack[-1] not in STATES)
    assert set(on_cpu.stacks) == {("contend", "[unsampled]")}
