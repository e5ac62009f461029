"""Under each fault the daemon lives, no file is torn, and weight written plus weight lost is weight taken."""

import os
import resource
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from answers import assert_twins_keep_their_names, path_number
from profiles import assert_accounted
from support import ROOT, children, wait_until, workload

FAST = ("-F", 999, "--interval", "1s")


def assert_recovers(daemon, witness):
    """The witness is an alpha that the daemon follows."""
    daemon.wait_for_windows(len(daemon.windows()) + 1)
    before = len(daemon.windows())
    witness.go()
    daemon.stop()
    after = [window.folded() for window in daemon.windows()[before:]]
    assert sum(folded.weight("alpha", "_start", "main", "alpha_work") for folded in after) > 50, after
    assert_accounted(daemon.windows())


@pytest.fixture
def witness(spawn, cgroup):
    return spawn(*cgroup.wrap(workload("alpha"))).ready()


@pytest.mark.parametrize("seconds", [3, pytest.param(60, marks=pytest.mark.guest_only)])
def test_a_stopped_daemon_accounts_for_the_time_it_missed(ebprofd, spawn, cgroup, witness, seconds):
    split = spawn(*cgroup.wrap(workload("split"), 1000)).ready()
    spawn(*cgroup.wrap(workload("stay"), "sleep")).ready()
    daemon = ebprofd(*FAST, "--ring-size", "64K", "--cgroup", cgroup.path)
    daemon.signal(signal.SIGSTOP)
    end = time.monotonic() + seconds
    split.go()
    time.sleep(max(0, end - time.monotonic()))
    daemon.signal(signal.SIGCONT)
    assert_recovers(daemon, witness)

    cpu = daemon.folded()
    assert cpu.total - cpu.weight("alpha") == pytest.approx(1000, rel=0.15), cpu
    assert not cpu.where("sixty").without("[truncated]").without("main", "work").total, cpu
    elapsed_us = sum(window.length_us for window in daemon.windows())
    assert daemon.folded("offcpu").weight("sleep", "stay_asleep") == pytest.approx(elapsed_us, rel=0.02)


@pytest.mark.parametrize("program, unwind", [("paths", "dwarf"), ("paths-fp", "fp")])
def test_full_rings_and_maps_lose_stacks_but_no_weight(ebprofd, spawn, cgroup, program, unwind):
    paths = spawn(*cgroup.wrap(workload(program), "burn", 5000, 200)).ready()
    waits = spawn(*cgroup.wrap(workload("waits"))).ready()
    # Or its stacks could fill the map before the other has begun.
    waits.signal(signal.SIGSTOP)
    daemon = ebprofd("-F", 4999, "--unwind", unwind, "--ring-size", "4K", "--stack-storage-size", 16,
                     "--cgroup", cgroup.path)
    daemon.signal(signal.SIGSTOP)
    before_ns = cgroup.cpu_ns()
    paths.send()
    wait_until(lambda: cgroup.cpu_ns() > before_ns + 20e6, "the first samples")
    waits.signal(signal.SIGCONT)
    spent_s = paths.report()["cpu_ns"] / 1e9
    daemon.signal(signal.SIGCONT)
    cpu = daemon.stop().folded()

    assert cpu.weight("[lost]") + cpu.weight("[truncated]") > 0.5 * cpu.total, cpu
    assert cpu.total >= 0.9 * spent_s * 4999
    # A walk by frame pointers cannot vouch for a sample in libc, nor for one in a function's first instructions.
    unmarked = cpu.without("[truncated]").select(lambda stack: stack[0] == program)
    unmarked = unmarked.select(lambda stack: stack[-1] in ("leaf", "spin_[i]"))
    right = unmarked.select(lambda stack: path_number(stack) is not None)
    assert right.total >= (0.99 if unwind == "fp" else 1) * unmarked.total, unmarked
    assert right.total or unwind != "fp", cpu
    assert_accounted(daemon.windows())


@pytest.mark.sanitized
@pytest.mark.alone
@pytest.mark.parametrize("storm, count", [("fork", 2000), ("exec", 400), ("map", 100_000), ("thread", 3000)])
def test_a_storm_does_not_blind_the_profile(ebprofd, spawn, cgroup, witness, storm, count):
    stormer = spawn(*cgroup.wrap(workload("storm"), storm, count, workload("alpha"), workload("omega"))).ready()
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path)
    stormer.go()
    assert_recovers(daemon, witness)

    folded = daemon.folded()
    assert folded.weight("storm", "_start", "main"), folded.where("storm")
    if storm == "exec":
        assert_twins_keep_their_names(folded, 0.8)


@pytest.mark.alone
def test_mappings_made_while_records_were_lost_are_found_again(ebprofd, spawn, cgroup):
    stormer = spawn(*cgroup.wrap(workload("storm"), "map", 50_000)).ready()
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path)
    daemon.signal(signal.SIGSTOP)
    for cpu in os.sched_getaffinity(0):
        os.sched_setaffinity(stormer.pid, {cpu})
        stormer.go()
    unseen = spawn(*cgroup.wrap(workload("alpha"))).ready()
    daemon.signal(signal.SIGCONT)
    assert_recovers(daemon, unseen)


@pytest.mark.alone
@pytest.mark.parametrize("execs", [1, 2])
def test_a_sample_from_before_a_lost_exec_never_gets_the_new_programs_names(ebprofd, spawn, cgroup, execs):
    stormer = spawn(*cgroup.wrap(workload("storm"), "map", 20_000)).ready()
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path)
    daemon.signal(signal.SIGSTOP)
    for cpu in os.sched_getaffinity(0):
        os.sched_setaffinity(stormer.pid, {cpu})
        stormer.go()
    spawn(*cgroup.wrap(*[workload("alpha"), 100] * execs, workload("omega"))).ready()
    daemon.signal(signal.SIGCONT)
    folded = daemon.stop().folded()

    assert folded.weight("alpha") > 50 and not folded.weight("alpha", "omega_work"), folded.where("alpha")


def test_running_out_of_descriptors_passes(ebprofd, spawn, cgroup, witness):
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path)
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    witness.go()
    spawn(*cgroup.wrap(workload("omega"), 200)).wait()
    time.sleep(1.5)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
    assert_recovers(daemon, witness)

    assert daemon.folded().total > 300, daemon.folded()


def test_running_out_of_memory_passes(ebprofd, spawn, cgroup, witness):
    paths = spawn(*cgroup.wrap(workload("paths"), "burn", 10000, 100)).ready()
    daemon = ebprofd("-F", 4999, "--interval", "1s", "--cgroup", cgroup.path)
    daemon.wait_for_windows(1)
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_DATA)
    resource.prlimit(daemon.pid, resource.RLIMIT_DATA, (1, limits[1]))
    spent_s = paths.go()["cpu_ns"] / 1e9
    spawn(*cgroup.wrap(workload("omega"), 50)).wait()
    resource.prlimit(daemon.pid, resource.RLIMIT_DATA, limits)
    assert_recovers(daemon, witness)

    cpu = daemon.folded()
    assert cpu.weight("[lost]") + cpu.weight("[truncated]"), "memory did not run out"
    assert cpu.total >= 0.9 * spent_s * 4999, cpu
    assert all(path_number(stack) is not None for stack in cpu.where("leaf").without("[truncated]").stacks), cpu


@pytest.mark.sanitized
def test_a_killed_helper_is_replaced(ebprofd, spawn, cgroup, witness):
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path)
    spawn(*cgroup.wrap(workload("omega"), 50)).wait()
    for helper in wait_until(lambda: children(daemon.pid), "the helper process"):
        os.kill(helper, signal.SIGKILL)
    assert_recovers(daemon, witness)


@pytest.mark.parametrize("ignored", ["any", "read", "close"])
def test_a_mount_that_never_answers_blinds_only_its_own_process(ebprofd, spawn, cgroup, witness, tmp_path, ignored):
    if not Path("/dev/fuse").exists():
        pytest.skip("this kernel has no FUSE")
    mount = tmp_path / "mount"
    mount.mkdir()
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path)
    victim = spawn(*cgroup.wrap("unshare", "--mount", sys.executable, ROOT / "tests/workloads/silent_fuse.py",
                                mount, workload("omega"), ignored))
    victim.report()
    victim.ready().go()
    if ignored != "close":
        wait_until(mount.with_suffix(".ignored").exists, "the daemon to touch the mount")
    daemon.wait_for_windows(len(daemon.windows()) + 2)
    witness.go()
    wait_until(lambda: daemon.folded().weight("alpha", "_start", "main", "alpha_work") > 50, "the other's stacks")

    assert daemon.folded().weight("omega") > 50
    # The kernel lets no process end while one of its threads waits for FUSE.
    victim.close()
    assert_accounted(daemon.stop().windows())


def plant(kind, path):
    if kind == "fifo":
        os.mkfifo(path)
    elif kind == "device":
        os.mknod(path, stat.S_IFCHR | 0o644, os.stat("/dev/zero").st_rdev)
    else:
        path.symlink_to(path.name if kind == "loop" else workload("alpha"))


@pytest.mark.parametrize("kind", ["fifo", "device", "symlink", "loop"])
def test_an_impostor_in_place_of_a_file_is_not_read(ebprofd, spawn, cgroup, witness, tmp_path, kind):
    stripped, brief = tmp_path / "stripped", tmp_path / "brief"
    subprocess.run(["objcopy", "--only-keep-debug", workload("omega"), "omega.debug"], check=True, cwd=tmp_path)
    subprocess.run(["objcopy", "--strip-all", "--add-gnu-debuglink=omega.debug", workload("omega"), stripped],
                   check=True, cwd=tmp_path)
    (tmp_path / "omega.debug").unlink()
    plant(kind, tmp_path / "omega.debug")
    shutil.copy(workload("omega"), brief)

    daemon = ebprofd(*FAST, "--cgroup", cgroup.path)
    daemon.signal(signal.SIGSTOP)
    spawn(*cgroup.wrap(brief, 100)).wait()
    brief.unlink()
    plant(kind, brief)
    daemon.signal(signal.SIGCONT)
    spawn(*cgroup.wrap(stripped)).ready().go()
    assert_recovers(daemon, witness)

    for name in ("brief", "stripped"):
        assert daemon.folded().weight(name) > 50 and not daemon.folded().weight(name, "alpha_work"), daemon.folded()


def test_a_long_lived_process_keeps_its_names_among_many_short_ones(ebprofd, spawn, cgroup, tmp_path):
    program = Path(shutil.copy(workload("alpha"), tmp_path))
    veteran = spawn(*cgroup.wrap(program)).ready()
    program.unlink()
    copies = [shutil.copy(workload("omega"), tmp_path / f"copy{number}") for number in range(600)]
    stormer = spawn(*cgroup.wrap(workload("storm"), "exec", len(copies), *copies)).ready()
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path, prefix=["prlimit", "--nofile=256:256"])
    veteran.go()
    stormer.go()
    assert_recovers(daemon, veteran)


def test_a_reader_of_stdout_that_leaves_is_an_error_and_not_a_crash(ebprofd, witness):
    daemon = ebprofd("-f", "-F", 999, "-p", witness.pid, stdout=subprocess.PIPE)
    witness.go()
    daemon.popen.stdout.close()
    assert "Broken pipe" in daemon.stop(1).log
