"""Perf maps, as any JIT compiler may write them."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from jits import advice, profile, record
from profiles import UNNAMED
from support import workload

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


@pytest.fixture
def jit(spawn, map_of):
    process = spawn(workload("jit")).ready()
    process.address = process.report()["address"]
    process.map = map_of(process.pid)
    return process


def entry(process, name):
    return f"{process.address:x} 40 {name}\n"


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def leaves(window):
    return {stack[-1] for stack in window.folded().stacks if stack[-1].endswith("_[j]")}


@pytest.mark.sanitized
@pytest.mark.guest
def test_a_map_is_followed_as_it_is_written(jit, ebprofd):
    daemon = record(ebprofd, jit.pid)

    def run():
        jit.go()
        return leaves(daemon.cut())

    jit.map.write_text(entry(jit, "freed") + "rubbish\n" + entry(jit, "Lpkg/Foo;::bar") + entry(jit, "half")[:-3])
    assert run() == {"pkg/Foo::bar_[j]"}
    append(jit.map, "lf done\n")
    assert run() == {"half done_[j]"}
    jit.map.write_text(entry(jit, "rewritten") + "1000 10 longer than it was before, so that only its text tells\n" * 3)
    assert run() == {"rewritten_[j]"}
    jit.map.unlink()
    jit.map.write_text(entry(jit, "replaced;\x1b"))
    assert run() == {"replaced:?_[j]"}

    cpu = daemon.stop().folded()
    assert cpu.share("_start", "main", re.compile(r".*_\[j\]")) > 0.95, cpu


def test_names_outlast_the_process_even_if_written_at_its_end(jit, ebprofd):
    daemon = record(ebprofd, jit.pid)
    jit.go()
    jit.map.write_text(entry(jit, "late"))
    jit.signal(signal.SIGKILL)
    jit.wait()
    assert daemon.finish().folded().share("late_[j]") > 0.9, daemon.folded()


def test_stacks_with_jit_code_are_never_counted_in_the_kernel(jit, ebprofd):
    """Other code can take the address without notice, and what was proven of the old code would be wrong for it."""
    jit.map.write_text(entry(jit, "loop"))
    daemon = record(ebprofd, jit.pid)
    for _ in range(6):
        jit.go()
    window, = daemon.stop().windows()
    cpu = window.folded()
    assert cpu.share("loop_[j]") > 0.9, cpu
    assert window.kinds["cpu"]["routes"]["counted"] <= cpu.total - cpu.weight("loop_[j]")


def test_counted_samples_never_get_the_name_of_later_code(jit, ebprofd):
    """With frame pointers alone, stacks are counted in the kernel and named when the window ends."""
    jit.map.write_text(entry(jit, "freed"))
    daemon = record(ebprofd, jit.pid, "--unwind", "fp")
    jit.go()
    append(jit.map, entry(jit, "never ran"))
    window, = daemon.stop().windows()
    assert leaves(window) and leaves(window) <= {"freed_[j]", "[unknown]_[j]"}


def make_stale(path, text):
    path.write_text(text)
    os.utime(path, (time.time() - 60,) * 2)


def make_foreign(path, text):
    path.write_text(text)
    os.chown(path, NOBODY, NOBODY)


def make_link(path, text):
    os.symlink(f"/proc/{os.getpid()}/fd/{(fd := os.memfd_create('map'))}", path)
    os.write(fd, text.encode())


@pytest.mark.parametrize("make, cause", [
    (lambda path, text: None, "no perf map"),
    (make_stale, "an earlier process"),
    (make_foreign, "another user"),
    (make_link, "not a regular file"),
    (lambda path, text: os.mkfifo(path), "not a regular file"),
], ids=["absent", "stale", "foreign", "link", "fifo"])
def test_a_map_that_is_not_the_process_s_own_is_refused(jit, ebprofd, make, cause):
    make(jit.map, entry(jit, "wrong"))
    daemon = record(ebprofd, jit.pid)
    jit.go()
    window, = daemon.stop().windows()
    assert window.folded().share("main", UNNAMED) > 0.9, window.folded()
    assert cause in advice(window) and cause in daemon.log


def test_a_map_is_found_in_a_container_by_its_own_pid_and_user(spawn, ebprofd, cgroup):
    script = 'exec 3<"$0" && mount -t tmpfs none /tmp && cat <&3 >/tmp/jit && chmod 755 /tmp/jit && exec "$@" /tmp/jit'
    jit = spawn(*cgroup.wrap("unshare", "--mount", "--pid", "--fork", "sh", "-c", script, workload("jit"), *AS_NOBODY))
    report = jit.ready().report()
    outer_pid = next(pid for pid in map(int, (cgroup.path / "cgroup.procs").read_text().split()) if pid != jit.pid)
    assert report["pid"] == 1
    make_foreign(Path(f"/proc/{outer_pid}/root/tmp/perf-1.map"), f"{report['address']:x} 40 contained\n")

    daemon = record(ebprofd, outer_pid)
    jit.go()
    jit.popen.stdin.close()
    assert daemon.finish().folded().share("main", "contained_[j]") > 0.9, daemon.folded()


def test_a_huge_map_keeps_its_newest_entries_in_bounded_memory(jit, ebprofd):
    jit.map.write_text(entry(jit, "small"))
    small = profile(ebprofd, jit)
    with open(jit.map, "w") as file:
        file.truncate(1 << 32)
        file.seek(0, os.SEEK_END)
        file.write("\n" + "".join(f"{number * 16:x} 10 function_{number:080}\n" for number in range(300_000)))
        file.write(entry(jit, "newest"))
    daemon = record(ebprofd, jit.pid)
    jit.go()
    read, huge = daemon.catch_up()
    assert leaves(small) == {"small_[j]"} and leaves(read) == {"newest_[j]"}
    # The entries take 30 MB, of which 16 MiB may be kept.
    assert huge.metadata["daemon"]["rss_bytes"] - small.metadata["daemon"]["rss_bytes"] < 18 << 20
