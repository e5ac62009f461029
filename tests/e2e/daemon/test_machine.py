"""The machine changes under the daemon: its CPUs, clock, kernel code and settings. Only a guest may be treated so."""

import os
import platform
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from answers import KERNEL_FRAME
from profiles import assert_accounted
from support import BUILD, children, wait_until, workload

pytestmark = pytest.mark.guest_only

CPU_FOLDER = Path("/sys/devices/system/cpu")
RATE_HZ = 499
ONE_WINDOW = ("--interval", "1d")
HOUR_S = 3600
# The daemon looks at the CPUs once a second, and takes two looks to tell that an event is dead.
CPU_NOTICE_S = 2.5


def work_on(cpu, alpha):
    """Returns the number of samples that the work is worth."""
    os.sched_setaffinity(alpha.pid, {cpu})
    return alpha.go() / 1e9 * RATE_HZ


def assert_sampled(daemon, alpha, cpu, rate_hz=RATE_HZ):
    daemon.cut()
    expected = sum(work_on(cpu, alpha) for _ in range(RATE_HZ // rate_hz)) * rate_hz / RATE_HZ
    folded = daemon.cut().folded()
    assert folded.weight("alpha", "_start", "main", "alpha_work") == pytest.approx(expected, rel=0.1), folded


def wait_for_cpu(daemon, alpha, cpu):
    def is_sampled():
        time.sleep(CPU_NOTICE_S)
        work_on(cpu, alpha)
        return daemon.cut().folded().weight("alpha_work")

    wait_until(is_sampled, f"a sample from CPU {cpu}")


def test_sampling_resumes_on_a_cpu_that_left_and_returned(ebprofd, spawn, setting):
    alpha = spawn(workload("alpha")).ready()
    daemon = ebprofd("-F", RATE_HZ, *ONE_WINDOW, "-p", alpha.pid)

    # Back at once, so that the list of CPUs never seems to change.
    setting(CPU_FOLDER / "cpu1/online", 0)
    setting(CPU_FOLDER / "cpu1/online", 1)
    wait_for_cpu(daemon, alpha, 1)
    assert_sampled(daemon, alpha, 1)
    assert_sampled(daemon, alpha, 0)
    assert_accounted(daemon.stop().windows())


def test_sparse_cpu_numbers_and_a_cpu_that_comes_late(ebprofd, spawn, setting):
    setting(CPU_FOLDER / "cpu2/online", 1)
    setting(CPU_FOLDER / "cpu1/online", 0)
    assert (CPU_FOLDER / "online").read_text() == "0,2\n"
    daemon = ebprofd("--cpu", "-F", RATE_HZ, *ONE_WINDOW)
    assert_sampled(daemon, spawn(workload("alpha")).ready(), 2)

    setting(CPU_FOLDER / "cpu1/online", 1)
    wait_for_cpu(daemon, spawn(workload("alpha")).ready(), 1)
    # A program that starts there is named, so the CPU's records of mappings arrive too.
    subprocess.run(["taskset", "-c", "1", workload("omega"), "100"], check=True)
    assert daemon.cut().folded().weight("omega", "_start", "main", "omega_work") >= 0.09 * RATE_HZ


def assert_waits_fit_their_windows(windows, most_us):
    for window in windows:
        assert window.start_ns < window.end_ns, window
        assert window.folded("offcpu").weight("stay_asleep") <= min(1.02 * window.length_us + 1000, most_us), window


@pytest.mark.parametrize("step_s", [HOUR_S, -HOUR_S])
def test_a_stepped_clock_invents_no_time_and_overwrites_no_window(ebprofd, spawn, cleanup, step_s):
    def step(seconds):
        time.clock_settime(time.CLOCK_REALTIME, time.time() + seconds)

    sleeper = spawn(workload("stay"), "sleep").ready()
    began = time.monotonic()
    daemon = ebprofd("--interval", "1s", "-p", sleeper.pid)
    before = {window.path: window.metadata for window in daemon.wait_for_windows(2)}
    step(step_s)
    cleanup.callback(step, -step_s)
    daemon.wait_for_windows(len(before) + 3)
    windows = daemon.stop().windows()
    elapsed_s = time.monotonic() - began

    assert len(windows) <= elapsed_s + 3 and elapsed_s < 15
    assert before.items() <= {window.path: window.metadata for window in windows}.items()
    assert min(abs(window.end_ns / 1e9 - time.time()) for window in windows) < 5, "the windows keep the old time"
    assert_waits_fit_their_windows(windows, most_us=2.1e6)
    covered_us = sum(window.length_us for window in windows)
    assert daemon.folded("offcpu").weight("stay_asleep") == pytest.approx(covered_us, rel=0.02)


def test_sampling_resumes_after_a_suspend(ebprofd, spawn):
    alpha, sleeper = spawn(workload("alpha")).ready(), spawn(workload("stay"), "sleep").ready()
    began = time.monotonic()
    # This guest keeps the host's clock, and misses the ticks that fall while the host runs something else.
    rate_hz = 19
    daemon = ebprofd("-F", rate_hz, *ONE_WINDOW, "-p", f"{alpha.pid},{sleeper.pid}")

    # To RAM takes every CPU but the first offline, and stops the monotonic clock. QEMU's arm64 board can only idle.
    to_ram = platform.machine() == "x86_64"
    subprocess.run(["rtcwake", "--seconds", "20", "--mode", "mem" if to_ram else "freeze"], check=True)
    assert Path("/sys/power/suspend_stats/success").read_text() == "1\n"
    assert time.clock_gettime(time.CLOCK_BOOTTIME) - (time.monotonic() if to_ram else began) > 10
    wait_for_cpu(daemon, alpha, 1)
    assert_sampled(daemon, alpha, 1, rate_hz)
    assert_waits_fit_their_windows(daemon.stop().windows(), most_us=(time.monotonic() - began) * 1e6)


def test_hidden_kernel_addresses_cost_one_warning_and_no_user_frame(ebprofd, spawn, setting):
    setting("/proc/sys/kernel/kptr_restrict", 2)
    alpha = spawn(workload("alpha")).ready()
    daemon = ebprofd("-F", RATE_HZ, *ONE_WINDOW, "-p", alpha.pid)
    assert_sampled(daemon, alpha, 0)

    waits = daemon.stop().folded("offcpu")
    assert waits.share("_start", "main") > 0.99, waits
    assert not [frame for frame in waits.frames if KERNEL_FRAME.fullmatch(frame) and re.search("^[^[]|ffff", frame)]
    assert len([line for line in daemon.log.splitlines() if "kptr_restrict" in line]) == 1

    insisting = ebprofd("--offcpu", "--name-kernel", "-f", "-p", alpha.pid, 0.2).finish()
    assert insisting.folded().share("vfs_read_[k]") > 0.99 and "kptr_restrict" not in insisting.log


def test_perf_event_paranoid_3_asks_for_cap_sys_admin_and_2_does_not(ebprofd, launch, spawn, setting):
    without = ["setpriv", "--bounding-set", "-sys_admin"]
    alpha = spawn(workload("alpha")).ready()
    arguments = ("-F", RATE_HZ, *ONE_WINDOW, "-p", alpha.pid)

    setting("/proc/sys/kernel/perf_event_paranoid", 3)
    refusal = launch(*arguments, prefix=without).finish(1).log
    assert "perf_event_paranoid" in refusal and "CAP_SYS_ADMIN" in refusal and len(refusal.splitlines()) == 1
    assert_sampled(ebprofd(*arguments), alpha, 0)

    setting("/proc/sys/kernel/perf_event_paranoid", 2)
    assert_sampled(ebprofd(*arguments, prefix=without), alpha, 0)


def test_inside_a_pid_namespace_targets_one_level_below_have_its_numbers(ebprofd, spawn):
    new_namespace = ["unshare", "--pid", "--fork"]
    outer = spawn(*new_namespace, "--mount-proc", *new_namespace, workload("alpha")).ready()
    first = children(outer.pid)[0]
    numbers = re.search(r"NSpid:(.*)", Path(f"/proc/{children(first)[0]}/status").read_text())[1].split()
    assert len(numbers) == len(set(numbers)) == 3
    stranger = spawn(workload("omega")).ready()

    for target in (["-p", numbers[1]], []):
        daemon = ebprofd("-F", RATE_HZ, *ONE_WINDOW, "--group-by", "process,pid", *target,
                         prefix=["nsenter", "--target", first, "--pid", "--mount"])
        expected = outer.go() / 1e9 * RATE_HZ
        stranger.go()
        os.kill(children(daemon.pid)[0], signal.SIGINT)
        folded = daemon.finish().folded()

        own = folded.where("alpha", "_start", "main", "alpha_work")
        assert own.total == pytest.approx(expected, rel=0.1), folded
        assert {re.sub(r"\D", "", stack[1]) for stack in own.stacks} == {numbers[1]}
        assert not folded.where("omega", "alpha_work").total, "an outsider was named after another process"


def test_a_module_and_a_bpf_program_loaded_late_are_named(ebprofd, spawn):
    assert "wp512" not in Path("/proc/modules").read_text()
    daemon = ebprofd("--cpu", "-F", RATE_HZ, *ONE_WINDOW)
    assert daemon.cut().folded().total

    subprocess.run(["modprobe", "-a", "algif_hash", "wp512"], check=True)
    with socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET) as algorithm:
        algorithm.bind(("hash", "wp512"))
        with algorithm.accept()[0] as hasher:
            end = time.process_time() + 0.2
            while time.process_time() < end:
                hasher.send(bytes(1 << 15))
    spawn(BUILD / "vm/bin/bpf_spin")
    time.sleep(0.3)
    folded = daemon.stop().folded()

    assert folded.weight(re.compile(r"wp512_process_buffer.*_\[k\]")) > 0.1 * RATE_HZ, folded
    assert folded.weight("bpf_spin", re.compile(r"bpf_prog_\w+_late_program_\[k\]")) > 0.1 * RATE_HZ, folded
