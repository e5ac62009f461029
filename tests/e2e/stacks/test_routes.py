"""Which stacks are counted in the kernel, and which are copied."""

import pytest

from answers import tell
from lifecycles import FAST
from support import workload

pytestmark = pytest.mark.guest


def routes(window):
    return window.kinds["cpu"]["routes"]


def test_auto_counts_in_the_kernel_only_while_frame_pointers_are_right(ebprofd, spawn):
    turncoat = spawn(workload("turncoat-fp")).ready()
    daemon = ebprofd(*FAST, "-p", turncoat.pid)

    def work(line):
        tell(turncoat, line)
        return daemon.cut()

    tell(turncoat, "plain 300")
    learning = daemon.catch_up()[0]
    proven = work("plain 300")
    for window in learning, proven:
        assert window.folded().share("_start", "main", "plain", "work") > 0.95, window.folded()
    assert routes(proven)["counted"] > routes(proven)["copied"], proven
    hidden = work("hidden 300").folded().where("work")
    assert hidden.share("_start", "main", "hidden", "frameless", "work") > 0.99, hidden


@pytest.mark.parametrize("program, unwind, route", [("split", "auto", "counted"), ("split-fp", "dwarf", "counted"),
                                                    ("split-fp", "fp", "copied")])
def test_a_route_that_is_wrong_or_not_wanted_is_never_taken(ebprofd, spawn, program, unwind, route):
    split = spawn(workload(program), 700).ready()
    daemon = ebprofd(*FAST, "--unwind", unwind, "-p", split.pid)
    split.go()

    assert daemon.stop().folded().share("main", "work") > 0.9
    assert sum(routes(window)[route] for window in daemon.windows()) == 0, daemon.windows()
