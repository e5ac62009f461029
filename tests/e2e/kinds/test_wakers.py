"""--wakers."""

import re

import pytest

from profiles import assert_accounted
from support import workload


def waker_part(stack):
    return stack[stack.index("--") + 1:]


@pytest.mark.guest
def test_a_mutex_wait_names_the_holder_and_a_nap_the_timer(ebprofd, spawn):
    program = spawn(workload("contend"), "locks").ready()
    daemon = ebprofd("--wakers", "--locks", "-p", program.pid)
    truth = program.go()
    assert_accounted(daemon.stop().windows())

    wakers = daemon.folded("wakers")
    assert wakers.weight("take_lock") == pytest.approx(sum(truth.values()), rel=0.1), wakers
    assert wakers.where("take_lock").share("take_lock", "--", "hold_lock", "holder") >= 0.95, wakers
    naps = wakers.where("hold_lock", re.compile(".*nanosleep"), "--")
    by_timer = naps.select(lambda stack: stack[-1] == "[timer]")
    assert by_timer.total >= 0.95 * naps.total > 0, naps
    assert all(frame.endswith("_[k]") for stack in by_timer.stacks for frame in waker_part(stack)[:-1])
    assert wakers.where("idle").share("--", "[still waiting]") >= 0.95, wakers
    assert daemon.folded("locks").where("[futex hot_lock]").share("--", "hold_lock", "holder") >= 0.95


@pytest.mark.sanitized
@pytest.mark.guest
def test_a_pipe_wait_names_the_writer_in_a_process_that_is_no_target(ebprofd, spawn):
    program = spawn(workload("contend"), "pipe").ready()
    daemon = ebprofd("--wakers", "-f", "-p", program.pid)
    program.go()
    wakers = daemon.stop().folded()
    assert wakers.roots == {"contend"}
    assert wakers.where("read_pipe").share("main", "read_pipe", "--", "write_slowly", "main", "writer") >= 0.95, wakers
