"""--event."""

import os

import pytest

from profiles import assert_accounted
from support import workload

MIB = 1 << 20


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
