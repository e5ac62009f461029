"""--faults."""

import pytest

from profiles import assert_accounted
from support import workload

MIB = 1 << 20


@pytest.mark.guest
@pytest.mark.alone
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
@pytest.mark.alone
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
@pytest.mark.alone
def test_faults_weigh_a_huge_page_in_full_after_a_free(ebprofd, spawn):
    program = spawn(workload("freeing")).ready()
    daemon = ebprofd("--faults", "-p", program.pid)
    grown = program.go()
    assert daemon.stop().folded("faults").weight("touch_huge") == pytest.approx(grown, rel=0.03)
