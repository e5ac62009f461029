"""Code made at run time: perf maps, Node and the JVM."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from profiles import UNNAMED
from support import ROOT, workload

WORKLOADS = ROOT / "tests/workloads/runtimes"
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
FRAME_POINTERS = "-XX:+PreserveFramePointer"


@pytest.fixture
def map_of(cleanup):
    """The path of a process's perf map, which is removed after the test."""
    def path(pid):
        for name in [f"perf-{pid}.map", f".java_pid{pid}"]:
            cleanup.callback(Path("/tmp", name).unlink, missing_ok=True)
        return Path(f"/tmp/perf-{pid}.map")

    return path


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


def advice(window):
    return " ".join(row["advice"] for row in window.metadata["unnamed"])


def record(ebprofd, pid, *options):
    return ebprofd("--cpu", "-F", 999, "--interval", "1h", "-p", pid, *options)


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
    with open(jit.map, "w") as file:
        file.truncate(1 << 32)
        file.seek(0, os.SEEK_END)
        file.write("\n" + "".join(f"{number * 16:x} 10 function_{number:080}\n" for number in range(300_000)))
        file.write(entry(jit, "newest"))
    daemon = record(ebprofd, jit.pid)
    jit.go()
    window, = daemon.stop().windows()
    assert leaves(window) == {"newest_[j]"}
    assert window.metadata["daemon"]["rss_bytes"] < 100 << 20


def profile(ebprofd, process, *options):
    daemon = record(ebprofd, process.pid, *options)
    process.go()
    window, = daemon.stop().windows()
    return window


def test_node_is_whole_and_named(spawn, ebprofd, map_of, tmp_path):
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
    node = spawn("node", *flags, WORKLOADS / "hot.js", 1, cwd=tmp_path)
    map_of(node.ready().pid)
    cpu = profile(ebprofd, node).folded()
    assert cpu.share("[truncated]") < 0.05, cpu.where("[truncated]")
    assert cpu.share("_start", "node::Start", "work (hot.js)_[j]", "bake (hot.js)_[j]") > 0.7, cpu


def test_node_is_named_from_its_jitdump(ebprofd, tmp_path):
    script = "function bake(n) { let s = 0; for (let i = 0; i < n; i++) s += Math.sqrt(i); return s }" \
             "function oven() { while (process.cpuUsage().user < 700000) bake(3e6) } oven()"
    (tmp_path / "oven.js").write_text(script)
    node = ["node", "--perf-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining", "oven.js"]
    cpu = ebprofd("--cpu", "-F", 999, "--", "env", "-C", tmp_path, *node).finish().folded()
    assert cpu.share("oven (oven.js)_[j]", "bake (oven.js)_[j]") > 0.5, cpu
    assert cpu.share("[unknown]_[j]") < 0.05, cpu.where("[unknown]_[j]")


def test_node_without_a_map_is_told_the_flag(spawn, ebprofd):
    window = profile(ebprofd, spawn("node", WORKLOADS / "hot.js", 0.3).ready())
    assert "--perf-basic-prof" in advice(window)


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-d", directory, WORKLOADS / "Mill.java"], check=True)
    return directory


@pytest.fixture
def java(spawn, classes, map_of):
    def start(*flags, seconds=0.2):
        process = spawn("java", FRAME_POINTERS, "-XX:-UsePerfData", *flags, "-cp", classes, "Mill", seconds)
        process.map = map_of(process.pid)
        return process.ready()

    return start


def has_attach_listener(process):
    return any(name.read_text() == "Attach Listener\n" for name in Path(f"/proc/{process.pid}/task").glob("*/comm"))


def test_java_is_whole_and_named(java, ebprofd):
    jvm = java("-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Mill::grind", seconds=1)
    cpu = profile(ebprofd, jvm, "--jvm-maps").folded()
    assert cpu.share("[truncated]") < 0.05, cpu.where("[truncated]")
    main = cpu.where("JavaMain")
    assert main.share("Mill.grind_[j]") > 0.6 and main.weight("Mill.bake_[j]", "Mill.grind_[j]"), main
    assert main.share("[unknown]_[j]") < 0.05, main
    assert not Path(f"/tmp/.attach_pid{jvm.pid}").exists()


def test_a_jvm_that_ends_before_the_window_does_is_named(classes, ebprofd, map_of):
    daemon = ebprofd("--cpu", "-F", 999, "--jvm-maps", "--group-by", "pid", "--", "java", FRAME_POINTERS,
                     "-cp", classes, "Mill", 1, stdin=subprocess.DEVNULL)
    cpu = daemon.finish().folded()
    for root in cpu.roots:
        map_of(re.search(r"\d+", root)[0])
    assert cpu.weight(re.compile(r"Mill\.(bake|grind)_\[j\]")) > 0.6 * 1000, cpu
    assert daemon.output == b"ready\n{}\n"


def test_without_the_flag_a_jvm_is_left_alone(java, ebprofd):
    jvm = java()
    assert "--jvm-maps" in advice(profile(ebprofd, jvm))
    assert not has_attach_listener(jvm) and not jvm.map.exists()


def test_a_jvm_that_will_not_attach_is_not_signalled(java, ebprofd, tmp_path):
    """On SIGQUIT it would print its threads. The flag is in a file, where no look at the command line finds it."""
    (tmp_path / "flags").write_text("-XX:+DisableAttachMechanism")
    jvm = java(f"@{tmp_path}/flags")
    assert "DisableAttachMechanism" in advice(profile(ebprofd, jvm, "--jvm-maps"))
    assert jvm.popen.communicate()[0] == b"" and jvm.wait() == 0


def test_a_jvm_that_sigquit_would_end_is_asked_without_it(java, ebprofd):
    jvm = java("-Xrs")
    assert profile(ebprofd, jvm, "--jvm-maps").folded().weight(re.compile(r"Mill\..*"))
    assert jvm.popen.poll() is None


def test_a_program_that_only_loaded_the_jvm_is_not_signalled(spawn, ebprofd):
    library = next(Path("/usr/lib/jvm").glob("*/lib/server/libjvm.so"))
    jit = spawn(workload("jit"), env={"LD_PRELOAD": str(library)}).ready()
    jit.report()
    profile(ebprofd, jit, "--jvm-maps")
    assert jit.go() == {} and not Path(f"/tmp/.attach_pid{jit.pid}").exists()
