"""A process with very many mappings, or very many forks, costs a bounded amount and spoils no other's stacks."""

import os
from pathlib import Path

import pytest

from support import workload

FAST = ("--cpu", "-F", 499)
NOTE = "share of memory"


def peak_bytes(pid):
    line, = (line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) * 1024


def notes(daemon):
    return [note for window in daemon.windows() for note in window.metadata.get("notes", []) if NOTE in note]


def file_with_long_path(tmp_path):
    path = tmp_path.joinpath(*["d" * 250] * 14)
    os.makedirs(path)
    (path / "code").write_bytes(bytes(4096))
    return path / "code"


@pytest.mark.alone
def test_a_long_path_that_is_mapped_often_is_kept_once(tmp_path, ebprofd, spawn):
    crowd = spawn(workload("crowd"), 8000, 0, file_with_long_path(tmp_path)).ready()
    crowd.go()
    daemon = ebprofd(*FAST, "--unwind", "dwarf", "-p", crowd.pid)
    crowd.go()
    daemon.cut()

    assert peak_bytes(daemon.pid) < 8000 * 3500


@pytest.mark.alone
def test_a_process_past_its_share_is_noted_and_others_are_whole(ebprofd, spawn, cgroup):
    crowd = spawn(*cgroup.wrap(workload("crowd"), 30000, 0)).ready()
    modest = spawn(*cgroup.wrap(workload("crowd"))).ready()
    daemon = ebprofd(*FAST, "--max-memory", "32M", "--cgroup", cgroup.path)
    crowd.go()
    crowd.go()
    daemon.cut()
    modest.go()
    modest.go()
    folded = daemon.cut().folded()

    assert folded.share("_start", "main", "crowded_work") > 0.95, folded
    assert {note.split(":")[0] for note in notes(daemon)} == {f"process {crowd.pid}"}


@pytest.mark.alone
def test_a_bystander_with_many_mappings_is_whole_once_it_becomes_a_target(ebprofd, spawn, cgroup):
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path)
    crowd = spawn(workload("crowd"), 20000, 0).ready()
    crowd.go()
    (cgroup.path / "cgroup.procs").write_text(str(crowd.pid))
    crowd.go()

    folded = daemon.stop().folded()
    assert folded.share("_start", "main", "crowded_work") > 0.95, folded
    assert not notes(daemon)
