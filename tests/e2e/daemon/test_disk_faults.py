"""A disk that fills, turns read-only or stalls, each a mount of the test's own, and a directory that is removed."""

import contextlib
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from profiles import assert_accounted, read_windows
from support import wait_until, workload

RATE_HZ = 499


class Mount:
    """A file system in a mount namespace that ends with the test. `outside` is where the test sees it."""

    def __init__(self, holder, path):
        self.holder = holder
        self.path = path
        self.outside = Path(f"/proc/{holder.pid}/root{path}")
        self.enter = ["nsenter", "-t", str(holder.pid), "-m"]
        wait_until(lambda: f" {path} " in Path(f"/proc/{holder.pid}/mounts").read_text(), "the mount")

    def remount(self, mode):
        command = [*self.enter, "mount", "-o", f"remount,{mode}", self.path]
        wait_until(lambda: subprocess.run(command).returncode == 0, f"the mount to turn {mode}")

    def fill(self):
        with contextlib.suppress(OSError), open(self.outside / "filler", "wb", buffering=0) as filler:
            while filler.write(bytes(4096)):
                pass


@pytest.fixture
def place(bpf, tmp_path):
    (tmp_path / "disk").mkdir()
    return tmp_path / "disk"


@pytest.fixture
def disk(spawn, place):
    return Mount(spawn("unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=4M small "$0" && read _', place), place)


@pytest.fixture
def fuse(spawn, place, tmp_path):
    """It stalls while its server is stopped. It also has no nameless files."""
    (tmp_path / "behind").mkdir()
    return Mount(spawn("unshare", "-m", "bindfs", "-f", "--no-allow-other", tmp_path / "behind", place), place)


@pytest.fixture
def target(spawn):
    return spawn(workload("split"), 400).ready()


@pytest.fixture
def record(ebprofd, target):
    return lambda mount: ebprofd("-p", target.pid, "-F", RATE_HZ, "--interval", "1s", directory=mount.path / "p",
                                 prefix=mount.enter)


def assert_nothing_lost(directory, report):
    windows = read_windows(directory)
    assert_accounted(windows)
    expected = sum(report.values()) / 1e9 * RATE_HZ
    assert sum(window.folded().weight("work") for window in windows) == pytest.approx(expected, rel=0.2)
    assert all(len(list(window.path.parent.glob(window.path.stem + ".*"))) == 6 for window in windows)
    assert sum(path.is_file() for path in directory.rglob("*")) == 6 * len(windows)
    return windows


def cut_often(daemon, count):
    for _ in range(count):
        daemon.signal(signal.SIGUSR1)
        time.sleep(0.03)


def test_windows_wait_for_room_on_a_full_disk(disk, record, target):
    daemon = record(disk)
    disk.fill()
    daemon.wait_for_log("the disk is full")
    report = target.go()
    # More than can wait unmerged.
    cut_often(daemon, 70)
    (disk.outside / "filler").unlink()

    daemon.wait_for_log(" again").stop()
    assert_nothing_lost(disk.outside / "p", report)
    assert daemon.log.count("the disk is full") == 1


def test_windows_wait_while_the_disk_is_read_only(disk, record, target):
    daemon = record(disk)
    disk.remount("ro")
    daemon.wait_for_log("read-only")
    report = target.go()
    disk.remount("rw")
    daemon.stop()
    assert_nothing_lost(disk.outside / "p", report)


def test_collection_goes_on_while_the_disk_stalls(fuse, record, target):
    daemon = record(fuse)
    fuse.holder.signal(signal.SIGSTOP)
    try:
        cut_often(daemon, 2)
        report = target.go()
        stalled_ns = time.time_ns()
        cut_often(daemon, 10)
        resumed_ns = time.time_ns()
    finally:
        fuse.holder.signal(signal.SIGCONT)
    daemon.stop()
    windows = assert_nothing_lost(fuse.outside / "p", report)
    assert any(stalled_ns < window.end_ns < resumed_ns for window in windows)


def test_memory_and_descriptors_level_off_while_the_disk_stalls_and_processes_churn(fuse, ebprofd, spawn, cgroup,
                                                                                    tmp_path):
    budget_bytes, rounds, programs = 32 << 20, 12, 40
    daemon = ebprofd("--cgroup", cgroup.path, "-F", 999, "--max-memory", budget_bytes, directory=fuse.path / "p",
                     prefix=fuse.enter)
    fuse.holder.signal(signal.SIGSTOP)
    try:
        for turn in range(rounds):
            copies = [shutil.copy(workload("omega"), tmp_path / f"copy{turn}.{each}") for each in range(programs)]
            spawn(*cgroup.wrap(workload("storm"), "exec", programs, *copies)).ready().go()
            cut_often(daemon, 6)

        def holds_no_program():
            cut_often(daemon, 1)
            with contextlib.suppress(FileNotFoundError):
                return not any("copy" in path.readlink().name for path in Path(f"/proc/{daemon.pid}/fd").iterdir())

        wait_until(holds_no_program, "the files of programs that have ended to be closed")
    finally:
        fuse.holder.signal(signal.SIGCONT)
    daemon.stop()

    windows = read_windows(fuse.outside / "p")
    assert_accounted(windows)
    # Each program earns a sample. How many of them must give up their stacks depends on when the disk comes back.
    cpu = sum((window.folded() for window in windows[1:]), windows[0].folded())
    unwritten = sum(window.kinds["cpu"]["lost"].get("unwritten", 0) for window in windows)
    named = cpu.weight("main", "omega_work")
    assert named > 2 * programs and named + unwritten > 0.8 * rounds * programs
    assert cpu.weight(re.compile(r"\[copy.*\+0x.*")) < 0.02 * named
    for own in (window.metadata["daemon"] for window in windows):
        assert own["rss_bytes"] + own["map_bytes"] <= budget_bytes


def test_stopping_on_a_full_disk_says_what_is_not_written(disk, record):
    disk.fill()
    log = record(disk).stop(status=1).log
    assert "not written" in log and "the disk is full" in log
    assert not [path for path in (disk.outside / "p").rglob("*") if not path.is_dir()]


def test_a_read_only_directory_is_refused_at_the_start(disk, launch, target):
    disk.remount("ro")
    log = launch("-p", target.pid, directory=disk.path, prefix=disk.enter).finish(1).log
    assert "read-only" in log and log.count("\n") == 1


def test_a_removed_directory_comes_back(ebprofd, target):
    daemon = ebprofd("-p", target.pid, "-F", RATE_HZ, "--interval", "1d")
    before = daemon.cut()
    report = target.go()
    shutil.rmtree(daemon.directory)
    daemon.cut()
    assert (daemon.directory / ".control").is_socket()
    assert assert_nothing_lost(daemon.stop().directory, report)[0].start_ns == before.end_ns
