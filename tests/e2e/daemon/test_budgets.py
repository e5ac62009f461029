"""Under a budget the daemon takes fewer stacks, keeps the weights unbiased, and says that it did."""

import pytest

from profiles import assert_accounted
from support import workload

MIB = 1 << 20


def notes(windows):
    return " ".join(note for window in windows for note in window.metadata["notes"])


def test_max_overhead_samples_less_and_keeps_the_shares(ebprofd, spawn):
    split = spawn(workload("split"), 2500).ready()
    daemon = ebprofd("--cpu", "-F", 4999, "--max-overhead", 1, "--interval", "24h", "-p", split.pid)
    split.go()
    daemon.cut()
    spent_s = sum(split.go().values()) / 1e9
    window = daemon.cut()

    stacks = sum(window.kinds["cpu"]["routes"].values())
    assert 50 < stacks < 0.7 * spent_s * 4999, window
    margin = 4 * (window.kinds["cpu"]["step_samples"] / (spent_s * 4999)) ** 0.5
    assert window.folded().total == pytest.approx(spent_s * 4999, rel=0.05 + margin), window
    assert window.folded().share("main", "sixty") == pytest.approx(0.6, abs=0.02 + margin / 2), window
    assert "--max-overhead" in notes(daemon.windows())
    assert_accounted(daemon.stop().windows())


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
