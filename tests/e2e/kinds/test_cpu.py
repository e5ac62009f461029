"""On-CPU samples against workloads that know where their time went."""

import re
import subprocess

import pytest

from answers import KERNEL_FRAME, path_number, start_thread, stolen_s, tell
from profiles import assert_accounted
from support import IN_GUEST, redis_server, workload


@pytest.mark.alone
@pytest.mark.guest
@pytest.mark.parametrize("program, unwind", [("split", "auto"), ("split-fp", "fp")])
def test_a_60_30_10_split_is_found_and_no_sample_is_missed(ebprofd, spawn, program, unwind):
    split = spawn(workload(program), 1500 if IN_GUEST else 3000).ready()
    daemon = ebprofd("--cpu", "-F", 999, "--unwind", unwind, "--interval", "1s", "-p", split.pid)
    stolen_before = stolen_s()
    spent_ns = split.go()
    stolen = stolen_s() - stolen_before
    folded = daemon.stop().folded()

    total_s = sum(spent_ns.values()) / 1e9
    assert 0.95 * total_s <= folded.total / 999 <= 1.05 * (total_s + stolen)
    for function, ns in spent_ns.items():
        assert folded.share(program, "main", "work", function) == pytest.approx(ns / 1e9 / total_s, abs=0.02), folded
    assert_accounted(daemon.windows())


@pytest.mark.parametrize("program, unwind", [("paths", "dwarf"), ("paths-fp", "fp")])
def test_tens_of_thousands_of_distinct_stacks_keep_their_frames(ebprofd, spawn, program, unwind):
    paths = spawn(workload(program), "burn", 23000, 200).ready()
    daemon = ebprofd("--cpu", "-F", 4999, "--unwind", unwind, "-p", paths.pid)
    paths.go()
    folded = daemon.stop().folded()

    assert len({path_number(stack) for stack in folded.stacks} & set(range(23000))) >= 20000
    assert all((path_number(stack) or 0) < 23000 for stack in folded.stacks)
    # A walk by frame pointers cannot vouch for a sample in libc.
    judged = folded.select(lambda stack: unwind != "fp" or stack[-1] in ("leaf", "spin_[i]", "[lost]"))
    assert judged.total > 0.8 * folded.total
    assert judged.without("[truncated]").weight("main") >= 0.999 * judged.total, judged.without("main")
    assert_accounted(daemon.windows())


@pytest.mark.guest
def test_frame_pointers_alone_mark_what_they_cannot_walk(ebprofd, spawn):
    split = spawn(workload("split"), 300).ready()
    daemon = ebprofd("-f", "-F", 999, "--unwind", "fp", "-p", split.pid)
    split.go()
    folded = daemon.stop().folded()

    assert folded.weight("sixty") > 100, folded
    if not IN_GUEST:
        assert folded.share("split", "[truncated]") > 0.95, folded
    assert all(stack[1] == "[truncated]" or "main" in stack for stack in folded.where("sixty").stacks), folded


@pytest.mark.guest
def test_kernel_frames_follow_user_frames_and_hold_no_address(ebprofd, spawn):
    threads = spawn(workload("threads")).ready()
    daemon = ebprofd("--cpu", "--offcpu", "-F", 999, "-p", threads.pid)
    tell(threads, "system 300")
    folded = daemon.stop().folded()

    assert folded.share("_start", "main", "system_work", "vfs_read_[k]") > 0.9, folded
    for stack in folded.stacks:
        is_kernel = [bool(KERNEL_FRAME.fullmatch(frame)) for frame in stack]
        assert is_kernel == sorted(is_kernel), stack
    for path in [*daemon.directory.glob("*/*.folded"), *daemon.directory.glob("*/*.json")]:
        assert not re.search(r"ffff[0-9a-f]{12}", path.read_text())
        lines = path.read_bytes().splitlines()
        assert path.suffix == ".json" or lines == sorted(lines)


def test_a_count_sets_the_cpu_time_between_samples(ebprofd, spawn):
    split = spawn(workload("split"), 600).ready()
    daemon = ebprofd("-f", "-c", 2_000_000, "-p", split.pid)
    split.go()
    assert daemon.stop().folded().total == pytest.approx(300, rel=0.2)


@pytest.mark.guest
def test_any_thread_name_is_one_frame_on_one_line(ebprofd, spawn):
    shown = {b"two words": "two words", b"a;b": "a:b", b"line\nbreak": "line?break", b"bad\xff\xc3": "bad??",
             "naïve→".encode(): "naïve→", b"\x1b[31mred": "?[31mred", b"worker 12": "worker 12"}
    threads = spawn(workload("threads")).ready()
    daemon = ebprofd("-f", "-F", 999, "--group-by", "thread", "-p", threads.pid)
    for name in shown:
        start_thread(threads, name)
    tell(threads, "work 40")

    assert daemon.stop().folded().where("run_worker", "thread_work").roots == set(shown.values())


def test_a_last_frame_never_looks_like_a_second_count(ebprofd, spawn):
    threads = spawn(workload("threads")).ready()
    start_thread(threads, "worker 12")
    daemon = ebprofd("-f", "-K", "-F", 999, "--group-by", "thread", "-p", threads.pid)
    tell(threads, "work 100")
    folded = daemon.stop().folded()

    assert folded.weight(re.compile("worker.12.?")) > 50, folded
    assert not [stack for stack in folded.stacks if re.search(r" \d+$", stack[-1])]


@pytest.mark.sanitized
@pytest.mark.guest
def test_redis_under_load_is_profiled_on_and_off_the_cpu(ebprofd, cleanup):
    server, port = cleanup.enter_context(redis_server())
    daemon = ebprofd("-F", 999, "--interval", "1s", "-p", server.pid)
    subprocess.run(["redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "-q", "-t", "set,get",
                    "-n", "2000" if IN_GUEST else "30000"], check=True, stdout=subprocess.DEVNULL)
    daemon.wait_for_windows(2)
    cpu, waits = daemon.stop().folded("cpu"), daemon.folded("offcpu")

    assert cpu.share("redis-server", "main", "aeMain") > 0.95, cpu
    assert cpu.weight("aeMain", "processCommand") and cpu.weight("aeMain", "tcp_sendmsg_[k]")
    assert waits.weight("aeMain", re.compile("epoll_p?wait"), "[sleeping]"), waits
    assert waits.share("bioProcessBackgroundJobs", "[sleeping]") > 0.3, waits
    assert_accounted(daemon.windows())
