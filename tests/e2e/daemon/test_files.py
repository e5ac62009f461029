"""The daemon's directory: names, owners, retention, the control socket, and being killed."""

import gzip
import os
import random
import re
import signal
import stat
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from event_files import blocks
from profiles import assert_accounted, read_windows
from support import wait_until, workload

NOBODY = 65534
WINDOW_FILE = re.compile(r"(\d{4})-(\d\d)-(\d\d)/\1\2\3T\d{6}\.\d{3}Z\.(json|events|\w+\.(folded|folded\.gz|pb\.gz))")
ASK = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(s.recv(99).decode())"


@pytest.fixture
def target(spawn):
    return spawn(workload("split"), 200).ready()


@pytest.fixture
def public(cleanup):
    """A place that other users can reach, unlike pytest's own."""
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    path.chmod(0o755)
    return path


def contents(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def plant(directory, age_s, size):
    stem = time.strftime("%Y-%m-%d/%Y%m%dT%H%M%S.000Z", time.gmtime(time.time() - age_s))
    path = directory / f"{stem}.cpu.folded"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"a 1\n" * (size // 4))
    return path


def test_windows_are_named_by_their_start_and_end_on_the_interval(ebprofd, target):
    daemon = ebprofd("-p", target.pid, "--interval", "1s", "--gzip", env=os.environ | {"TZ": "XXX-9"})
    target.go()
    daemon.wait_for_windows(2)
    windows = daemon.stop().windows()

    assert_accounted(windows)
    assert daemon.folded().weight("sixty") > 0
    expected = set()
    for window in windows:
        assert window is windows[-1] or window.end_ns % 10**9 == 0
        stem = time.strftime("%Y-%m-%d/%Y%m%dT%H%M%S", time.gmtime(window.start_ns // 10**9))
        expected |= {f"{stem}.{window.start_ns // 10**6 % 1000:03}Z.{ending}" for ending in
                     ["json", "events", "cpu.folded.gz", "cpu.pb.gz", "offcpu.folded.gz", "offcpu.pb.gz"]}
    assert set(contents(daemon.directory)) == expected
    assert not [path for path in [daemon.directory, *daemon.directory.rglob("*")] if path.stat().st_mode & stat.S_IRWXO]


def test_under_sudo_everything_belongs_to_the_user(ebprofd, target, tmp_path):
    sudo = os.environ | {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    ebprofd("-p", target.pid, directory=tmp_path / "new/profiles", env=sudo).stop()
    made = [tmp_path / "new", *(tmp_path / "new").rglob("*")]
    assert len(made) == 9 and {(path.stat().st_uid, path.stat().st_gid) for path in made} == {(NOBODY, NOBODY)}

    (tmp_path / "roots").mkdir()
    ebprofd("-p", target.pid, directory=tmp_path / "roots", env=sudo).stop()
    assert {path.stat().st_uid for path in [tmp_path / "roots", *(tmp_path / "roots").rglob("*")]} == {0}


def test_another_users_link_does_not_lead_root_elsewhere(bpf, launch, target, tmp_path):
    (tmp_path / "roots").mkdir()
    (tmp_path / "link").symlink_to("roots")
    os.lchown(tmp_path / "link", NOBODY, NOBODY)
    assert "symbolic link" in launch("-p", target.pid, directory=tmp_path / "link").finish(1).log
    assert not list((tmp_path / "roots").iterdir())


def test_a_second_daemon_is_refused(ebprofd, launch, target):
    first = ebprofd("-p", target.pid)
    assert "another ebprofd" in launch("-p", target.pid, directory=first.directory).finish(1).log
    assert (first.directory / ".control").is_socket()
    assert_accounted(first.stop().windows())


def test_retention_deletes_the_oldest_and_nothing_foreign(ebprofd, target, tmp_path):
    directory = tmp_path / "profiles"
    expired, older, newer = (plant(directory, hours * 3600, 600_000) for hours in (72, 2, 1))
    foreign = [expired.with_suffix(".svg"), directory / "notes.folded"]
    for path in foreign:
        path.write_bytes(bytes(2_000_000))

    ebprofd("-p", target.pid, "--keep", "2d", "--max-size", "1M", directory=directory).stop()
    assert [path.exists() for path in [expired, older, newer, *foreign]] == [False, False, True, True, True]
    assert len(read_windows(directory)) == 1


def test_a_member_of_the_group_may_cut_a_window(ebprofd, target, public):
    directory = public / "profiles"
    directory.mkdir(0o755)
    os.chown(directory, 0, NOBODY)
    daemon = ebprofd("-p", target.pid, "--interval", "1d", directory=directory, umask=0o077)

    def run_as(group, *command):
        return subprocess.run(command, user=NOBODY, group=group, extra_groups=[], capture_output=True, text=True)

    ask = ["/usr/bin/python3", "-c", ASK, directory / ".control"]
    assert "PermissionError" in run_as(NOBODY - 1, *ask).stderr
    answer = run_as(NOBODY, *ask).stdout
    window = daemon.wait_for_windows(1)[-1]
    assert answer.split() == ["cut", str(window.end_ns)]
    assert run_as(NOBODY, "cat", window.path).returncode == 0
    assert run_as(NOBODY - 1, "cat", window.path).returncode != 0


def loaded_programs(pid):
    return {match for path in Path(f"/proc/{pid}/fdinfo").iterdir() if path.exists()
            for match in re.findall(r"^prog_id:\s*(\d+)", read_or_nothing(path), re.MULTILINE)}


def read_or_nothing(path):
    try:
        return path.read_text()
    except OSError:
        return ""


def is_loaded(program):
    return subprocess.run(["bpftool", "prog", "show", "id", program], capture_output=True,
                          env={"PATH": os.defpath + ":/usr/sbin"}).returncode == 0


def assert_only_whole_files(directory):
    for name, data in contents(directory).items():
        assert WINDOW_FILE.fullmatch(name), name
        if name.endswith(".events"):
            assert list(blocks(data))
            continue
        assert gzip.decompress(data) if name.endswith(".gz") else data[-1:] in (b"", b"\n"), name
    for window in read_windows(directory):
        assert_accounted([window])
        assert all(window.path.with_suffix(f".{kind}.pb.gz").exists() for kind in window.kinds)


def test_a_kill_at_any_moment_leaves_whole_files_and_nothing_attached(ebprofd, spawn, tmp_path):
    directory = tmp_path / "profiles"
    target = spawn(workload("split"), 100_000).ready()
    target.send()
    chance = random.Random(1)
    earlier = {}
    for _ in range(4):
        daemon = ebprofd("-p", target.pid, "-F", 999, directory=directory)
        programs = loaded_programs(daemon.pid)
        assert programs and all(map(is_loaded, programs))
        for _ in range(chance.randrange(1, 20)):
            daemon.signal(signal.SIGUSR1)
            time.sleep(chance.uniform(0, 0.03))
        daemon.signal(signal.SIGKILL)
        daemon.wait()

        assert_only_whole_files(directory)
        assert earlier.items() <= contents(directory).items()
        earlier = contents(directory)
        wait_until(lambda: not any(map(is_loaded, programs)), "the kernel to drop the programs")

    ebprofd("-p", target.pid, directory=directory).stop()
    assert earlier.items() < contents(directory).items()


@pytest.mark.parametrize("call, count", [("fdatasync", 1), ("fdatasync", 3), ("linkat", 2), ("linkat", 3)])
def test_a_kill_in_the_middle_of_a_write_leaves_no_window(ebprofd, spawn, target, call, count):
    daemon = ebprofd("--cpu", "-p", target.pid, "--interval", "1d")
    target.go()
    first = daemon.cut()
    writer = next(task.name for task in Path(f"/proc/{daemon.pid}/task").iterdir()
                  if (task / "comm").read_text() == "ebprofd-writer\n")
    tracer = spawn("strace", "-p", writer, "-o", os.devnull, "-e", f"inject={call}:signal=KILL:when={count}",
                   stderr=subprocess.STDOUT)
    assert "attached" in tracer.read_line()
    daemon.signal(signal.SIGUSR1)
    assert daemon.wait() == -signal.SIGKILL

    assert_only_whole_files(daemon.directory)
    assert [window.path for window in daemon.windows()] == [first.path]
