"""A real daemon thins real windows. The states that a kill can leave are each tested in tests/unit/store/thinning.c."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from reports import ebprof, top
from support import wait_until, workload

MINUTES = 150
MAX_BYTES = 1 << 20


def size_of(directory, stem=""):
    return sum(max(path.stat().st_size, path.stat().st_blocks * 512) for path in directory.glob(f"*/{stem}*"))


def test_thinning_keeps_totals_through_a_kill_beside_a_reader_and_in_a_copy(ebprofd, spawn, tmp_path):
    target = spawn(workload("split"), 200).ready()
    daemon = ebprofd("--cpu", "--offcpu", "-p", target.pid)
    target.go()
    real = max(daemon.stop().directory.glob("*/*.json"))

    directory, first = tmp_path / "old", (int(time.time()) // 3600 - 24) * 3600
    for start in range(first, first + 60 * MINUTES, 60):
        stem = directory / time.strftime("%Y-%m-%d/%Y%m%dT%H%M%S.000Z", time.gmtime(start))
        stem.parent.mkdir(parents=True, exist_ok=True)
        for path in set(real.parent.glob(f"{real.stem}.*")) - {real}:
            os.link(path, f"{stem}{path.name.removeprefix(real.stem)}")
        times = {"start_ns": start * 10**9, "end_ns": (start + 60) * 10**9}
        stem.with_name(f"{stem.name}.json").write_text(json.dumps(json.loads(real.read_text()) | times))
    copy = shutil.copytree(directory, tmp_path / "copy")

    def weights(place):
        found = [top(place, "--kind", kind, "--where", f"pid={target.pid}") for kind in ("cpu", "offcpu")]
        return [total for total, _ in found], found[0][1]["work"]

    def is_thinned():
        assert weights(directory) == expected
        return len(list(directory.glob("*/*.json"))) != MINUTES

    expected = weights(directory)
    assert min(expected[0]) > 0 and size_of(directory) > 2 * MAX_BYTES
    sleeper = spawn("sleep", "600")
    killed = ebprofd("-p", sleeper.pid, "--max-size", MAX_BYTES, directory=directory)
    wait_until(is_thinned, "the first thinned window")
    killed.signal(signal.SIGKILL)
    killed.wait()
    assert weights(directory) == expected

    ebprofd("-p", sleeper.pid, "--max-size", MAX_BYTES, directory=directory).stop()
    assert weights(directory) == expected and size_of(directory) <= MAX_BYTES
    assert "with thinned windows" in ebprof("top", directory, "--where", f"pid={target.pid}").stdout
    assert "have no tid" in ebprof("top", directory, "--group-by", "tid").stderr

    # As rsync without --delete leaves it.
    shutil.copytree(directory, copy, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    assert weights(copy) == expected


def test_the_daemon_says_how_long_its_limit_holds(ebprofd, spawn):
    daemon = ebprofd("-p", spawn("sleep", "600").pid, "--max-size", "100M", "--no-thin")
    daemon.cut()
    daemon.cut()
    windows = sorted(daemon.stop().directory.glob("*/*.json"))[1:]
    seconds = sum(item["end_ns"] - item["start_ns"] for item in map(json.loads, map(Path.read_text, windows))) / 1e9
    written = sum(size_of(daemon.directory, window.stem) for window in windows)
    days = float(re.search(r"holds ([\d.]+) days of whole windows; older ones are then deleted", daemon.log)[1])
    assert days == pytest.approx((100 << 20) / written * seconds / 86400, rel=0.2)
