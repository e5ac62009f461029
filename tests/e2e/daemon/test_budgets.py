"""Under a budget the daemon takes fewer stacks, keeps the weights unbiased, and says that it did."""

from pathlib import Path

import pytest

from profiles import assert_accounted
from support import children, workload

MIB = 1 << 20


def peak_bytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def notes(windows):
    return " ".join(note for window in windows for note in window.metadata["notes"])


def test_max_overhead_samples_less_and_keeps_the_shares(ebprofd, spawn):
    split = spawn(workload("split"), 2500).ready()
    daemon = ebprofd("--cpu", "-F", 4999, "--max-overhead", 1, "-p", split.pid)
    split.go()
    daemon.cut()
    spent_s = sum(split.go().values()) / 1e9
    window = daemon.cut()

    # A stack costs at least 4 microseconds in the kernel alone, so 1% of a core pays for no more than these.
    stacks = sum(window.kinds["cpu"]["routes"].values())
    assert 20 < stacks < min(0.5 * spent_s * 4999, window.length_us / 100 / 4), window
    margin = 4 * (window.kinds["cpu"]["step_samples"] / (spent_s * 4999)) ** 0.5
    assert window.folded().total == pytest.approx(spent_s * 4999, rel=0.05 + margin), window
    assert window.folded().share("main", "sixty") == pytest.approx(0.6, abs=0.02 + margin / 2), window
    assert "because of --max-overhead" in notes(daemon.windows())
    assert_accounted(daemon.stop().windows())


@pytest.mark.alone
def test_an_overhead_that_cannot_be_kept_is_noted_with_its_cause(ebprofd, spawn):
    storm = spawn(workload("storm"), "map", 30000).ready()
    daemon = ebprofd("--cpu", "--max-overhead", 0.1, "-p", spawn("sleep", "infinity").pid)
    daemon.catch_up()
    storm.go()

    assert "not kept: most of the time went to following the machine's new" in notes(daemon.catch_up())


def test_names_are_given_up_before_max_memory_is_passed(ebprofd, spawn, compile_c):
    """300,000 symbols need an index larger than the helper's share. gold puts the table of unwind rules last."""
    filler = "".join(f".type f{n},@function\\nf{n}: nop\\n.size f{n},1\\n" for n in range(300_000))
    program = compile_c("large", f"""#include "workload.h"
        __asm__(".text\\n{filler}");
        int main(void) {{ await_start(); do burn(500 * MS), dprintf(1, "{{}}\\n"); while (await_line()); }}""",
                        "-fuse-ld=gold")
    large = spawn(program).ready()
    daemon = ebprofd("--cpu", "-F", 499, "--max-memory", "32M", "-p", large.pid)
    large.go()
    window = daemon.cut()

    assert window.folded().share("__libc_start_main") > 0.95 and not window.folded().weight("main"), window.folded()
    assert "large: names were left out" in notes([window])
    assert "--max-memory was not kept" not in notes([window])
    helper, = children(*children(daemon.pid))
    assert peak_bytes(helper) < 8 * MIB


def test_max_memory_holds_under_many_distinct_stacks(ebprofd, spawn):
    paths = spawn(workload("paths"), "burn", 30000, 100).ready()
    daemon = ebprofd("--cpu", "-F", 9999, "--max-memory", "32M", "--interval", "24h", "-p", paths.pid)
    spent_s = paths.go()["cpu_ns"] / 1e9
    windows = daemon.stop().windows()

    assert len(windows) > 1, "a window that outgrows its share of memory ends early"
    for window in windows:
        assert window.metadata["daemon"]["rss_bytes"] + window.metadata["daemon"]["map_bytes"] <= 32 * MIB, window
    assert daemon.folded().total == pytest.approx(spent_s * 9999, rel=0.15)
    assert daemon.folded().share("main", "leaf") > 0.5, windows
    assert "--max-memory" in notes(windows)
    assert_accounted(windows)


def test_a_budget_that_is_not_reached_changes_nothing(ebprofd, spawn):
    split = spawn(workload("split"), 1000).ready()
    daemon = ebprofd("--cpu", "--max-memory", "1G", "--max-overhead", 90, "-p", split.pid)
    split.go()
    windows = daemon.stop().windows()

    assert sum(sum(window.kinds["cpu"]["routes"].values()) for window in windows) == daemon.folded().total > 50
    assert "--max" not in notes(windows)
