"""Greenlets, which take turns on one thread's stack."""

from support import ROOT

TASK = "task (greenlets.py)_[j]"


def test_a_greenlet_is_whole_from_its_start_with_nothing_stale(spawn, ebprofd):
    process = spawn("/usr/bin/python3", ROOT / "tests/workloads/runtimes/greenlets.py").ready()
    daemon = ebprofd("--cpu", "-F", 499, "--interval", "1h", "-p", process.pid)
    process.go()
    stacks = daemon.stop().folded().where("grind (greenlets.py)_[j]")

    [above] = {stack[1:stack.index(TASK)] for stack in stacks.where(TASK).stacks}
    assert "greenlet" in above[0] and not any(frame.endswith("_[j]") for frame in above), above
    assert stacks.without(TASK).share("_start", "<module> (greenlets.py)_[j]", "in_main (greenlets.py)_[j]") == 1
