"""--locks."""

import re

import pytest

from profiles import assert_accounted
from support import workload


@pytest.mark.guest
def test_two_locks_get_their_shares_and_idle_waits_none(ebprofd, spawn):
    program = spawn(workload("contend"), "locks", 200).ready()
    daemon = ebprofd("--locks", "--interval", "1s", "-p", program.pid)
    truth = program.go()
    assert_accounted(daemon.stop().windows())

    futexes = daemon.folded("locks").select(lambda stack: stack[-1].startswith("[futex"))
    assert futexes.weight("take_lock") == pytest.approx(sum(truth.values()), rel=0.1), futexes
    for lock, waited_us in truth.items():
        share = futexes.share("want_lock", "take_lock", f"[futex {lock}]")
        assert share == pytest.approx(waited_us / sum(truth.values()), abs=0.05), futexes
    assert not futexes.weight("idle") and not futexes.weight("hold_lock", re.compile(".*sem_wait.*")), futexes


@pytest.mark.sanitized
@pytest.mark.guest
def test_a_kernel_lock_is_named_and_its_address_is_not_given(ebprofd, spawn):
    program = spawn(workload("contend"), "kernel", 40).ready()
    daemon = ebprofd("--locks", "-p", program.pid)
    program.go()
    assert_accounted(daemon.stop().windows())

    locks = daemon.folded("locks")
    assert locks.weight("remap", "[rwsem mmap_lock]"), locks
    assert not any(re.search("ffff[0-9a-f]{12}", frame) for frame in locks.frames)
