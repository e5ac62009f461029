"""Who is profiled, for how long, and under which root frames."""

import re
import signal
import time

import pytest

from answers import CPUS, KERNEL_FRAME, start_thread, tell
from profiles import assert_accounted
from support import Cgroup, stat_fields, wait_until, workload

FAST = ("-F", 999)


@pytest.fixture
def threads(spawn):
    return spawn(workload("threads")).ready()


@pytest.mark.guest
def test_pids_select_all_threads_present_and_future_and_no_one_else(ebprofd, spawn, threads):
    spawn(workload("stay"), "spin", "bystander").ready()
    alpha = spawn(workload("alpha")).ready()
    start_thread(threads, "early")
    daemon = ebprofd(*FAST, "--group-by", "process,thread", "-p", f"{threads.pid},{alpha.pid}")
    start_thread(threads, "late")
    tell(threads, "work 60")
    tell(threads, "fork 60")
    alpha.go()
    cpu, waits = daemon.stop().folded("cpu"), daemon.folded("offcpu")

    assert cpu.roots == waits.roots == {"threads", "alpha"}
    for thread in ("early", "late"):
        assert cpu.weight("threads", thread, "thread_work") > 20, cpu
        assert waits.weight("threads", thread, "run_worker", "[sleeping]"), waits
    assert not cpu.weight("child_work")


@pytest.mark.parametrize("flag", ["-L", "-t"])
def test_tids_select_single_threads(ebprofd, threads, flag):
    tids = [start_thread(threads, name) for name in ("a", "b", "c")]
    daemon = ebprofd(*FAST, "--group-by", "thread", flag, f"{tids[0]},{tids[2]}")
    tell(threads, "work 50")

    assert daemon.stop().folded("cpu").roots == daemon.folded("offcpu").roots == {"a", "c"}
    assert daemon.windows()[0].metadata["target"] == {"type": "tid", "value": f"{tids[0]},{tids[2]}"}


@pytest.mark.guest
def test_a_cgroup_selects_all_below_it_and_whoever_joins(ebprofd, spawn, cleanup, cgroup):
    alpha = spawn(*cgroup.wrap(workload("alpha"))).ready()
    joiner = spawn(workload("stay"), "sleep", "joiner").ready()
    spawn(workload("stay"), "spin", "bystander").ready()
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path, "--group-by", "cgroup,process")
    below = cleanup.enter_context(Cgroup(cgroup))
    omega = spawn(*below.wrap(workload("omega"))).ready()
    (cgroup.path / "cgroup.procs").write_text(str(joiner.pid))
    alpha.go()
    omega.go()
    cpu, waits = daemon.stop().folded("cpu"), daemon.folded("offcpu")

    assert cpu.weight(re.compile(f".*{cgroup.path.name}"), "alpha", "main", "alpha_work") > 50, cpu
    assert cpu.weight(re.compile(f".*{cgroup.path.name}/{below.path.name}"), "omega", "main", "omega_work") > 50, cpu
    assert waits.weight("joiner", "stay_asleep"), waits
    assert "bystander" not in cpu.frames | waits.frames


@pytest.mark.guest
def test_a_command_is_followed_into_its_children_and_its_status_passed_on(ebprofd, spawn):
    spawn(workload("stay"), "spin", "bystander").ready()
    script = f"echo said; ({workload('alpha')} 100 & wait); {workload('omega')} 100; exit 7"
    daemon = ebprofd("-f", *FAST, "--", "sh", "-c", script).finish(7)
    folded = daemon.folded()

    assert folded.weight("alpha", "main", "alpha_work") > 50 and folded.weight("omega", "main", "omega_work") > 50
    assert folded.roots <= {"sh", "alpha", "omega", "ebprofd"}, folded
    assert "said\n" in daemon.log


def test_a_command_killed_by_a_signal_ends_as_in_a_shell(ebprofd):
    ebprofd("--", "sh", "-c", "kill -TERM $$").finish(128 + signal.SIGTERM)


def test_a_command_gets_its_own_streams_signals_and_limits(ebprofd):
    script = "read line; echo $line; grep -E 'SigBlk|SigIgn' /proc/self/status; ls /proc/self/fd; ulimit -Sn"
    daemon = ebprofd("--", "sh", "-c", script, prefix=["prlimit", "--nofile=512:"])
    daemon.send("typed")
    inherited = re.search(r"SigIgn:\s*(\w+)", open("/proc/self/status").read())[1]
    typed, _, blocked, _, ignored, *descriptors, limit = daemon.finish().output.decode().split()

    assert (typed, int(blocked, 16), descriptors, limit) == ("typed", 0, ["0", "1", "2", "3"], "512")
    assert not int(ignored, 16) & ~int(inherited, 16) and not int(ignored, 16) >> (signal.SIGPIPE - 1) & 1


@pytest.mark.guest
@pytest.mark.parametrize("leaves", ["before", "during"])
def test_a_worker_is_still_profiled_after_the_main_thread_exits(ebprofd, threads, leaves):
    def leave():
        tell(threads, "leave")
        wait_until(lambda: stat_fields(threads.pid)[0] == "Z", "the main thread's exit")

    start_thread(threads, "worker")
    if leaves == "before":
        leave()
    daemon = ebprofd(*FAST, "-p", threads.pid)
    if leaves == "during":
        leave()
    tell(threads, "work 150")

    assert daemon.popen.poll() is None
    assert daemon.stop().folded().weight("threads", "run_worker", "thread_work") > 100, daemon.folded()
    assert daemon.folded("offcpu").where("[sleeping]").share("[truncated]") < 0.01, daemon.folded("offcpu")


@pytest.mark.guest
def test_it_ends_with_its_last_target_and_keeps_their_names(ebprofd, spawn):
    alpha, omega = spawn(workload("alpha")).ready(), spawn(workload("omega")).ready()
    daemon = ebprofd(*FAST, "-p", f"{alpha.pid},{omega.pid}")
    alpha.go()
    alpha.close()
    omega.go()
    assert daemon.popen.poll() is None
    omega.close()
    folded = daemon.finish().folded()

    assert folded.weight("main", "alpha_work") > 50 and folded.weight("main", "omega_work") > 50, folded


def test_it_ends_with_its_last_thread(ebprofd, threads):
    daemon = ebprofd("-t", start_thread(threads, "only"))
    threads.close()
    daemon.finish()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_writes_the_unfinished_window(ebprofd, spawn, number):
    alpha = spawn(workload("alpha")).ready()
    daemon = ebprofd(*FAST, "-p", alpha.pid)
    alpha.go()
    daemon.signal(number)

    assert daemon.finish().folded().weight("alpha_work") > 50
    assert_accounted(daemon.windows())


def test_sigusr1_cuts_a_window_between_two_samples(ebprofd, spawn):
    alpha, omega = spawn(workload("alpha")).ready(), spawn(workload("omega")).ready()
    daemon = ebprofd(*FAST, "-p", f"{alpha.pid},{omega.pid}")
    alpha.go()
    first = daemon.cut().folded()
    omega.go()
    second = daemon.cut().folded()

    assert first.weight("alpha_work") > 50 and not first.weight("omega_work")
    assert second.weight("omega_work") > 50 and not second.weight("alpha_work")
    assert_accounted(daemon.stop().windows())


def test_seconds_count_from_the_end_of_the_delay(launch, bpf, spawn):
    sleeper = spawn(workload("stay"), "sleep").ready()
    before_ns = time.time_ns()
    windows = launch("--delay", "700ms", "-p", sleeper.pid, 0.5).finish().windows()

    assert windows[0].start_ns >= before_ns + 0.7e9
    assert sum(window.length_us for window in windows) == pytest.approx(500_000, rel=0.02)
    assert sum(window.folded("offcpu").total for window in windows) == pytest.approx(500_000, rel=0.02)


def test_a_delay_skips_a_commands_warm_up(ebprofd):
    script = f"{workload('alpha')} 20; read line; {workload('omega')} 100"
    daemon = ebprofd("-f", *FAST, "--delay", "1s", "--", "sh", "-c", script)
    time.sleep(1.1)
    daemon.send()
    folded = daemon.finish().folded()

    assert folded.weight("main", "omega_work") > 50 and not folded.weight("alpha_work"), folded


def test_group_by_gives_root_frames_in_order(ebprofd, threads):
    tid = start_thread(threads, "worker")
    daemon = ebprofd("-f", *FAST, "--group-by", "pid,process,tid,thread", "-p", threads.pid)
    tell(threads, "work 50")
    worked = daemon.stop().folded().where("thread_work")

    (pid_frame, process, tid_frame, thread), = {stack[:4] for stack in worked.stacks}
    assert (process, thread) == ("threads", "worker")
    assert re.findall(r"\d+", pid_frame + " " + tid_frame) == [str(threads.pid), str(tid)]


def test_bcc_flags_choose_which_frames_are_kept(ebprofd, threads):
    daemons = {flag: ebprofd("-f", *FAST, flag, "-p", threads.pid) for flag in ("-U", "-K", "-da", "-u", "-k")}
    tell(threads, "system 200")
    folded = {flag: daemon.stop().folded() for flag, daemon in daemons.items()}

    assert folded["-U"].share("main", "system_work") > 0.9 and not folded["-U"].weight(KERNEL_FRAME)
    assert folded["-K"].share("vfs_read_[k]") > 0.9
    assert {frame for frame in folded["-K"].frames if not KERNEL_FRAME.fullmatch(frame)} <= {"threads", "[user]"}
    assert folded["-da"].share("system_work", "-", "vfs_read_[k]") > 0.9
    assert folded["-u"].share("system_work", "vfs_read_[k]") > 0.9 and "-" not in folded["-u"].frames
    assert folded["-k"].total == 0


def test_one_cpu_can_be_chosen(ebprofd, spawn):
    if len(CPUS) < 2:
        pytest.skip("this needs two CPUs")
    alpha = spawn("taskset", "-c", CPUS[0], workload("alpha")).ready()
    omega = spawn("taskset", "-c", CPUS[1], workload("omega")).ready()
    daemon = ebprofd(*FAST, "-C", CPUS[1], "-p", f"{alpha.pid},{omega.pid}")
    alpha.go()
    omega.go()

    assert daemon.stop().folded("cpu").roots == daemon.folded("offcpu").roots == {"omega"}


def test_a_config_file_from_windows_sets_the_target_and_flags_win(ebprofd, spawn, tmp_path):
    alpha = spawn(workload("alpha")).ready()
    config = tmp_path / "saved.conf"
    config.write_bytes(f'\ufeff# mine\r\nPID = "{alpha.pid}"\r\nFrequency = 49\r\nGroup_By = thread, tid\r\n'.encode())
    daemon = ebprofd("--config", config, "-F", 499)
    alpha.go()
    metadata = daemon.stop().windows()[0].metadata

    assert (metadata["rate_hz"], metadata["group_by"]) == (499, ["thread", "tid"])
    assert metadata["target"] == {"type": "pid", "value": str(alpha.pid)}
