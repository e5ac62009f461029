"""Time off the CPU against each thread's own clocks."""

import bisect
import signal
import time
from pathlib import Path

import pytest

from answers import CPUS, STATES, path_number, stolen_s, tell
from profiles import Folded, assert_accounted
from support import IN_GUEST, stat_fields, wait_until, workload

STEP_FUNCTIONS = {"long": "nap_long", "short": "nap_short", "half": "work_half", "holder": "hold_mutex",
                  "contender": "await_mutex", "sleeper": "sleep_throughout", "migrant": "wake_elsewhere"}


def off_cpu_bounds_us(readings, window):
    """The least and the most that the readings on either side of the window's edges allow."""
    times = [wall_ns for wall_ns, _ in readings]
    start, end = (bisect.bisect(times, edge) for edge in (window.start_ns, window.end_ns))
    most_cpu_ns = readings[end][1] - readings[start - 1][1]
    least_cpu_ns = max(0, readings[end - 1][1] - readings[start][1])
    return window.length_us - most_cpu_ns / 1000, window.length_us - least_cpu_ns / 1000


def check_every_thread_in_every_window(ebprofd, spawn, *options):
    waits = spawn(workload("waits")).ready()
    stolen_before = stolen_s()
    daemon = ebprofd("--offcpu", "--interval", "1s", "--group-by", "thread", "-p", waits.pid, *options)
    daemon.wait_for_windows(3)
    daemon.stop()
    stolen_us = (stolen_s() - stolen_before) * 1e6
    readings = waits.go()

    for window in daemon.windows():
        folded = window.folded("offcpu")
        assert all(stack[-1] in STATES for stack in folded.without("[lost]").stacks), folded
        for thread in STEP_FUNCTIONS:
            least_us, most_us = off_cpu_bounds_us(readings[thread], window)
            slack_us = max(0.02 * most_us, window.kinds["offcpu"]["step_us"])
            found_us = folded.select(lambda stack: stack[0] == thread).total
            assert least_us - slack_us - stolen_us - folded.weight("[lost]") <= found_us, (thread, window)
            assert found_us <= most_us + slack_us, (thread, window)
    assert daemon.folded("offcpu").share("[lost]") < 0.01

    # With no resume hook a stack is taken as a wait begins, which for some was before the first window.
    windows = daemon.windows()
    skipped = 1 if windows[0].metadata["resume_hook"] == "none" else 0
    judged = sum((window.folded("offcpu") for window in windows[skipped:]), Folded())
    for thread, function in STEP_FUNCTIONS.items():
        blocked = judged.where(thread, "[sleeping]")
        assert blocked.share("run_waiter", function) >= 0.99, blocked
    assert_accounted(daemon.windows())


@pytest.mark.alone
@pytest.mark.guest
def test_each_threads_waits_are_right_in_every_window(ebprofd, spawn, setting):
    # Emulated CPUs take turns, and report no stolen time. While one is busy, if only with a kernel thread, the other
    # can stand in the middle of a switch for milliseconds, and a thread's CPU clock then is no measure of the truth.
    if IN_GUEST:
        for cpu in CPUS[1:]:
            setting(f"/sys/devices/system/cpu/cpu{cpu}/online", 0)
    check_every_thread_in_every_window(ebprofd, spawn)


@pytest.mark.alone
@pytest.mark.parametrize("option, value", [("--resume-hook", "none"), ("--wake-hook", "tracepoint")])
def test_fallback_hooks_give_the_same_answers(ebprofd, spawn, option, value):
    check_every_thread_in_every_window(ebprofd, spawn, option, value)


@pytest.mark.parametrize("order", ["random", pytest.param("cycle", marks=pytest.mark.guest)])
def test_short_waits_of_two_lengths_get_their_shares(ebprofd, spawn, order):
    mix = spawn(workload("mix"), order, 4000, 200, 800).ready()
    daemon = ebprofd("--offcpu", "-f", "-p", mix.pid)
    waited_ns = mix.go()
    folded = daemon.stop().folded()

    shorter_us, longer_us = folded.weight("main", "shorter"), folded.weight("main", "longer")
    # 2,000 draws have a standard error under one point.
    assert shorter_us / (shorter_us + longer_us) == pytest.approx(waited_ns["shorter"] / sum(waited_ns.values()),
                                                                  abs=0.04)
    assert shorter_us + longer_us == pytest.approx(sum(waited_ns.values()) / 1000, rel=0.05)


@pytest.mark.alone
@pytest.mark.guest
def test_thousands_of_brief_preemptions_add_up_to_the_schedulers_own_count(ebprofd, spawn):
    def schedstat():
        return Path(f"/proc/{busy.pid}/schedstat").read_text()

    def queued_us():
        """The scheduler counts a wait when it ends, so this lets the thread run first."""
        seen = schedstat()
        wait_until(lambda: schedstat() != seen, "the busy thread to run")
        return int(schedstat().split()[1]) / 1000

    pinned = ("taskset", "-c", CPUS[-1])
    napper = spawn(*pinned, workload("mix"), "cycle", 1000 if IN_GUEST else 10_000, 100, 100).ready()
    busy = spawn(*pinned, workload("stay"), "spin").ready()
    daemon = ebprofd("--offcpu", "-p", busy.pid)
    before_cut_us = queued_us()
    daemon.cut()
    before_us = queued_us()
    napper.go()
    least_us = queued_us() - before_us
    window = daemon.cut()

    found_us = window.folded("offcpu").total
    assert 0.97 * least_us - window.kinds["offcpu"]["step_us"] <= found_us, window
    assert found_us <= 1.03 * (queued_us() - before_cut_us) + window.kinds["offcpu"]["step_us"], window


def test_50000_call_paths_are_present_or_counted_as_lost(ebprofd, spawn):
    paths = spawn(workload("paths"), "nap", 50000, 20).ready()
    daemon = ebprofd("--offcpu", "--offcpu-step", "1us", "--stack-budget", 1_000_000, "--ring-size", "128M",
                     "-p", paths.pid)
    paths.go()

    found = {path_number(stack) for stack in daemon.stop().folded("offcpu").stacks} - {None}
    assert len(found) >= 49950 and max(found) < 50000, daemon.windows()
    assert daemon.folded("offcpu").weight("[lost]") >= 50000 - len(found), daemon.windows()
    # Some kernels now and then switch to a thread without calling the hook, which must not cost that wait.
    assert not [window for window in daemon.windows() if "hook_missed" in window.kinds["offcpu"]["lost"]]
    assert_accounted(daemon.windows())


@pytest.fixture
def stuck(spawn):
    """The PIDs, as an argument, of a process in each state, two of them rivals for one CPU."""
    processes = {"S": spawn(workload("stay"), "sleep"), "D": spawn(workload("stay"), "vfork"),
                 "T": spawn(workload("stay"), "stop")}
    rivals = [spawn("taskset", "-c", CPUS[-1], workload("stay"), "spin", name).ready() for name in ("left", "right")]
    for state, process in processes.items():
        process.ready()
        wait_until(lambda: stat_fields(process.pid)[0] == state, f"state {state}")
    return ",".join(str(process.pid) for process in [*processes.values(), *rivals])


@pytest.mark.alone
@pytest.mark.guest
def test_a_sleeper_a_vfork_parent_a_stopped_process_and_rivals_have_four_states(ebprofd, stuck):
    def rivals_cpu_us():
        return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in stuck.split(",")[-2:]) / 1000

    daemon = ebprofd("--offcpu", "-p", stuck)
    daemon.cut()
    before_us = rivals_cpu_us()
    time.sleep(0.6)
    ran_us = rivals_cpu_us() - before_us
    window = daemon.cut()
    folded, elapsed_us = window.folded("offcpu"), window.length_us

    for name, function, state in [("sleep", "stay_asleep", "[sleeping]"), ("stop", "stay_stopped", "[stopped]"),
                                  ("vfork", "stay_in_vfork", "[uninterruptible]")]:
        assert folded.weight(name, "main", function, state) == pytest.approx(elapsed_us, rel=0.02), folded
    rivals = folded.select(lambda stack: stack[0] in ("left", "right"))
    assert rivals.share("main", "stay_busy", "[runnable]") > 0.99, rivals
    assert 0.98 * elapsed_us - folded.weight("[lost]") <= rivals.total <= 2 * elapsed_us - 0.95 * ran_us


@pytest.mark.parametrize("selection, names", [("2", {"vfork"}), ("5", {"sleep", "stop"}), ("0", {"left", "right"}),
                                              ("sleeping,runnable", {"sleep", "left", "right"})])
def test_state_selects_by_mask_or_name(ebprofd, stuck, selection, names):
    assert ebprofd("--offcpu", "-f", "--state", selection, "-p", stuck, 0.3).finish().folded().roots == names


def test_time_stopped_is_told_from_time_asleep(ebprofd, spawn):
    sleeper = spawn(workload("stay"), "sleep").ready()
    daemon = ebprofd("--offcpu", "-f", "-p", sleeper.pid)
    before = time.monotonic()
    sleeper.signal(signal.SIGSTOP)
    wait_until(lambda: stat_fields(sleeper.pid)[0] == "T", "the stop")
    time.sleep(0.3)
    sleeper.signal(signal.SIGCONT)
    wait_until(lambda: stat_fields(sleeper.pid)[0] == "S", "the sleep")
    at_most_s = time.monotonic() - before
    time.sleep(0.1)
    folded = daemon.stop().folded()

    assert 0.29 <= folded.weight("stay_asleep", "[stopped]") / 1e6 <= at_most_s, folded
    assert folded.weight("stay_asleep", "[sleeping]") >= 0.09e6, folded


@pytest.mark.parametrize("option, kept, dropped", [("-m", "longer", "shorter"), ("-M", "shorter", "longer")])
def test_block_time_limits_are_microseconds(ebprofd, spawn, option, kept, dropped):
    mix = spawn(workload("mix"), "cycle", 4, 3000, 300_000).ready()
    daemon = ebprofd("--offcpu", "-f", option, 200_000, "-p", mix.pid)
    waited_ns = mix.go()
    folded = daemon.stop().folded()

    assert folded.weight(kept) == pytest.approx(waited_ns[kept] / 1000, rel=0.05, abs=1000), folded
    assert not folded.weight(dropped, "[sleeping]"), folded


@pytest.mark.guest
def test_a_thread_born_in_a_window_waits_only_from_its_birth(ebprofd, spawn):
    threads = spawn(workload("threads")).ready()
    daemon = ebprofd("--offcpu", "-p", threads.pid)
    time.sleep(0.3)
    before_ns = time.time_ns()
    tell(threads, "sleepers 10")
    after_ns = time.time_ns()
    time.sleep(0.3)
    slept_us = daemon.stop().folded("offcpu").weight("run_sleeper") / 10

    end_ns = daemon.windows()[-1].end_ns
    assert 0.98 * (end_ns - after_ns) <= slept_us * 1000 <= end_ns - before_ns


def test_the_step_grows_to_hold_the_budget_and_totals_stay_right(ebprofd, spawn):
    waits = spawn(workload("waits")).ready()
    daemon = ebprofd("--offcpu", "--stack-budget", 200, "--interval", "1s", "--group-by", "thread", "-p", waits.pid)
    window = daemon.wait_for_windows(3)[-1]
    least_us, most_us = off_cpu_bounds_us(waits.go()["short"], window)

    step_us = window.kinds["offcpu"]["step_us"]
    assert step_us > 2000, window
    slack_us = 0.03 * most_us + 2 * step_us
    assert least_us - slack_us <= window.folded("offcpu").weight("short") <= most_us + slack_us
