"""Java with no flags, on each JVM that tests/support/jvms.py lists."""

import ctypes
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from jits import WORKLOADS
from jvms import CLASSES, JAVAS, MISSING, each_java, methods, whole
from labelled import Samples, samples_of
from reports import ebprof, save
from support import EBPROF, IN_GUEST

KERNEL = re.compile(r".*_\[k\]")
# What getStackTrace() leaves out.
HIDDEN = re.compile(r".*\.DirectMethodHandleAccessor\.invokeImpl|java\.lang\.Thread\.runWith")
REENTRANT_LOCK = "java.util.concurrent.locks.ReentrantLock"
CALLS = ["main", "calls", "repeat", "mix", "knead", "shape", "prove", "bake", "arraycopy"]


@pytest.fixture
def bakery(java, spawn):
    def start(scene, seconds, *flags):
        return spawn(*java.command("-XX:-UsePerfData", "-Xmx256m", *flags), "-cp", CLASSES, "Bakery", scene,
                     seconds).ready()

    return start


@pytest.fixture
def play(bakery, ebprofd):
    """Profiles one scene of a JVM that was running already."""
    def run(scene, seconds, *options, flags=()):
        jvm = bakery(scene, seconds, *flags)
        daemon = ebprofd("-p", jvm.pid, *options)
        daemon.report = jvm.go()
        return daemon.stop()

    return run


def assert_no_caller_is_skipped(cpu):
    """Each method of the scene calls only the next."""
    def own(stack):
        return [name.rpartition(".")[2] for name in methods(stack) if re.match(r"Bakery|.*\.arraycopy", name)]

    baking = cpu.where(re.compile(r"Bakery.*\.(mix|knead|shape|prove|bake)_.*"))
    wrong = whole(baking).select(lambda stack: own(stack) != CALLS[:len(own(stack))] or "JavaMain" not in stack)
    assert not wrong.total, wrong
    assert whole(baking).total >= 0.99 * baking.total > 50, baking.where("[truncated]")
    assert baking.weight(re.compile(r"Bakery\.bake_.*"))


@pytest.mark.guest
@each_java
@pytest.mark.parametrize("flags", [
    ["-Xint"],
    ["-XX:TieredStopAtLevel=1", "-XX:-Inline"],
    ["-XX:-TieredCompilation", "-XX:-Inline"],
    ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Bakery::prove", "-XX:CompileCommand=exclude,Bakery::mix"],
    [],
], ids=["interpreter", "c1", "c2", "mixed", "inlined"])
def test_no_caller_is_skipped_wherever_a_sample_falls(play, flags):
    # An emulated processor cannot keep up with the higher rate.
    cpu = play("calls", 0.4, "--cpu", "-F", 499 if IN_GUEST else 2999, flags=["-Xbatch", *flags]).folded()
    assert_no_caller_is_skipped(cpu)
    assert whole(cpu).total >= 0.99 * cpu.total, cpu.where("[truncated]")
    assert flags or cpu.weight(re.compile(r"Bakery\.\w+_\[i\]"))


@pytest.mark.guest
@each_java
@pytest.mark.parametrize("wakes", [True, False], ids=["woken", "asleep"])
def test_a_waiting_thread_has_the_frames_and_lines_that_java_gives(bakery, ebprofd, wakes):
    jvm = bakery("trace", 0, "-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Bakery::linger")
    expected = [(name, max(line, 0)) for name, line in reversed(jvm.report())]
    daemon = ebprofd("--offcpu", "--lines", "-p", jvm.pid)
    time.sleep(0.1)
    if wakes:
        jvm.go()
    waits = daemon.stop().folded("offcpu").where(re.compile(r"Bakery\.linger .*"))

    stack, _ = waits.stacks.most_common(1)[0]
    frames = [re.fullmatch(r"(\S+)(?: \(\w+\.java(?::(\d+))?\))?", name) for name in methods(stack)]
    found = [(frame[1], int(frame[2] or 0)) for frame in frames if not HIDDEN.fullmatch(frame[1])]
    assert found[:len(expected)] == expected and found[len(expected)][0] == "Bakery.linger"
    assert whole(waits).share(re.compile("JavaMain.*"), re.compile(r"Bakery\..*_\[i\]"), KERNEL) == 1


def page_out(pid, path):
    process_madvise, madv_pageout = 440, 21
    with os.fdopen(os.pidfd_open(pid)) as handle:
        maps = Path(f"/proc/{pid}/maps").read_text()
        for ends in re.findall(rf"^(\w+)-(\w+) .* {re.escape(str(path))}$", maps, re.M):
            start, end = (int(each, 16) for each in ends)
            words = process_madvise, handle.fileno(), 0, 1, madv_pageout, 0
            arguments = [*map(ctypes.c_long, words)]
            arguments[2] = (ctypes.c_size_t * 2)(start, end - start)
            assert ctypes.CDLL(None).syscall(*arguments) > 0
    assert ends


@pytest.mark.parametrize("java", [java for java in JAVAS if java.version > 11], ids=lambda one: f"java{one.version}")
def test_names_in_the_class_archive_are_read_after_it_was_paged_out(java, spawn, ebprofd, cgroup, disk_folder):
    # Only pages that are clean, and that no other process has mapped, can be taken away.
    archive = shutil.copy(java.home / "lib/server/classes.jsa", disk_folder)
    subprocess.run(["sync", archive], check=True)
    command = java.command("-XX:-UsePerfData", "-Xmx256m", "-Xint", "-Xshare:on", f"-XX:SharedArchiveFile={archive}")
    jvm = spawn(*cgroup.wrap(*command, "-cp", CLASSES, "Bakery", "calls", 0.3)).ready()
    daemon = ebprofd("--cpu", "-F", 999, "--cgroup", cgroup.path)
    daemon.catch_up()
    page_out(jvm.pid, archive)
    jvm.go()
    assert_no_caller_is_skipped(daemon.stop().folded())


@each_java
def test_no_name_is_stale_when_code_is_freed_and_classes_are_unloaded(play):
    daemon = play("churn", 3, "--cpu", "-F", 999, flags=["-XX:ReservedCodeCacheSize=4m", "-XX:+UseSerialGC", "-Xbatch"])
    called = daemon.folded().where(re.compile(r"Bakery\.via\d_.*"))

    def is_right(stack):
        _, way, callees = re.split(r"Bakery\.via(\d)", ";".join(methods(stack)))
        return re.fullmatch(rf"(;Bakery\$(Copy\d+{way})\.applyAsInt)?(;Bakery\$(?(2)\2|Copy\d+{way})\.inner)?", callees)

    assert daemon.report["unloaded"] > 10 and called.total > 50
    assert called.select(is_right).total == called.total, called.select(lambda stack: not is_right(stack))
    assert called.weight(re.compile(r"Bakery\$Copy.*"))
    print(f"marked: {called.share(MISSING):.1%} of {called.total}")


@each_java
def test_threads_have_java_s_names_and_keep_their_frames_when_the_jvm_ends(bakery, ebprofd):
    jvm = bakery("monitor", 0.7)
    daemon = ebprofd("--offcpu", "--group-by", "thread", "-f", "-p", jvm.pid)
    jvm.go()
    jvm.send()
    offcpu = daemon.finish().folded()

    assert offcpu.where("Bakery.audit_[j]").roots == {f"Verkäuferin am Tresen {i}" for i in range(4)}
    watch = offcpu.where("Bakery.hibernate_[j]")
    assert whole(watch).weight("java.lang.Thread.run_[j]", KERNEL, "[sleeping]") > 700_000, offcpu
    assert watch.roots == {"the night watch, who sleeps ☾"}


@each_java
def test_javac_is_whole_from_its_start_to_its_end(java, ebprofd, tmp_path):
    daemon = ebprofd("--cpu", "--offcpu", "-F", 499, "--", *java.command(tool="javac"), "-encoding", "utf-8", "-d",
                     tmp_path, *WORKLOADS.glob("[BL]*.java"), stdin=subprocess.DEVNULL).finish()
    cpu = daemon.folded()
    assert whole(cpu).total >= 0.9 * cpu.total, cpu
    assert cpu.share("JavaMain", "com.sun.tools.javac.Main.main_[j]") > 0.3


@pytest.mark.guest
@each_java
def test_monitors_and_locks_are_contention_and_have_their_class(play):
    daemon = play("locks", 0.7, "--locks", "--offcpu")
    locks, waits = daemon.folded("locks"), samples_of(daemon.windows()).blocked()

    # Three of each four threads are waiting nearly all the time.
    assert locks.weight("Bakery.audit_[j]", "[lock Bakery$Ledger]") > 1_000_000, locks
    assert locks.weight("Bakery.pay_[j]", f"[lock {REENTRANT_LOCK}]") > 1_000_000, locks
    assert not locks.weight("Bakery.hibernate_[j]")
    assert waits.where("Bakery.audit").by("reason", "object").most_common(1)[0][0] == ("lock", "Bakery$Ledger")
    assert waits.where("Bakery.pay").by("reason", "object").most_common(1)[0][0] == ("lock", REENTRANT_LOCK)
    assert waits.where("Bakery.nap").by("reason").most_common(1)[0][0] == ("timer",)
    assert set(waits.where("Bakery.hibernate").by("reason", "object")) == {("event", None)}


@each_java
def test_a_planted_monitor_is_the_first_finding(play):
    daemon = play("monitor", 1, "--cpu", "--offcpu")
    first, *others = json.loads(subprocess.check_output([EBPROF, "explain", daemon.directory, "--json"]))["findings"]
    assert (first["reason"], first["object"], first["site"]) == ("lock", "Bakery$Ledger", "Bakery.audit"), first
    assert not [each for each in others if each["weight_us"] > 500_000 and not each["site"].startswith("Bakery.")]


@each_java
def test_waiting_for_the_collector_is_gc(play):
    waits = samples_of(play("waste", 0.7, "--offcpu").windows()).blocked().where("Bakery.waste")
    assert waits.where(reason="gc").total > 0.9 * waits.total > 100_000, waits.by("reason")


def test_a_site_is_no_stub_and_keeps_the_end_of_its_long_name(tmp_path):
    method = "java.util.concurrent.ScheduledThreadPoolExecutor$DelayedWorkQueue.offer"
    stacks = save(tmp_path, "offcpu.folded", f"{method}_[j];Stub:monitorenter_[j];pthread_mutex_lock 700\n")
    shown = ebprof("explain", stacks, "--kind", "offcpu").stdout
    assert " ...ScheduledThreadPoolExecutor$DelayedWorkQueue.offer" in shown and "Stub:" not in shown


def own_waits(daemon):
    """Not those inside the JVM, for a lock whose holder may be waiting for a CPU."""
    inside = re.compile(r"CompileBroker::|CompilationPolicy::|SharedRuntime::(resolve|fixup)|LinkResolver::|Deoptim")
    return Samples(sample for sample in samples_of(daemon.windows()).blocked()
                   if not any(map(inside.match, sample.stack)))


def collector(java, name):
    """Older releases have CMS in place of these."""
    name = "ConcMarkSweep" if java.version < {"Z": 11, "Shenandoah": 12}.get(name, 0) else name
    return ["-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{name}GC"]


@each_java
@pytest.mark.parametrize("name", ["G1", "Parallel", "Serial", "Z", "Shenandoah"])
def test_threads_that_never_ask_to_wait_are_held_up_by_gc(java, play, name):
    daemon = play("litter", 0.5, "--cpu", "--offcpu", "-F", 999, flags=[*collector(java, name), "-Xmx96m"])
    waits = Samples(own_waits(daemon).where("Bakery.litter") + own_waits(daemon).where("Bakery.stir"))
    assert waits.where(reason="gc").total > 0.9 * waits.total > 10_000, waits.where(reason="lock")[:3]

    # Much of this is in the collector's barriers.
    cpu = daemon.folded().where(re.compile(r"Bakery\.litter_.*"))
    assert cpu.weight("[truncated]") <= 0.02 * cpu.total + 1, cpu.where("[truncated]")


@each_java
def test_names_and_lock_classes_are_right_while_zgc_moves_them(java, play):
    daemon = play("moving", 1, "--offcpu", flags=collector(java, "Z"))
    waits = own_waits(daemon)
    for method, lock in [("Bakery.audit", "Bakery$Ledger"), ("Bakery.pay", REENTRANT_LOCK)]:
        found = waits.where(method, reason="lock")
        assert found.where(object=lock).total, found.by("object")
        # What has no class has its address, and the JVM's own locks are variables.
        assert all(name == lock or re.search(r"0x|^\[|::|_lock", name) for name, in found.by("object") if name)
        assert {f"Verkäuferin am Tresen {i}" for i in range(4)} <= {name for name, in found.by("thread")}
        assert all(name.startswith("Verkäuferin") for name, in found.by("thread"))


@pytest.mark.parametrize("java", [java for java in JAVAS if java.version >= 21], ids=lambda one: f"java{one.version}")
def test_a_virtual_thread_has_its_callers_or_the_mark(play):
    cpu = play("virtual", 1, "--cpu", "-F", 999).folded().where(re.compile(r"Bakery\.mix_.*"))
    unmarked = cpu.without(MISSING).without("[truncated]")
    assert all(methods(stack).count("Bakery.descend") == 101 for stack in unmarked.stacks), unmarked
    assert cpu.share(re.compile(r".*ForkJoinWorkerThread\.run_.*"), MISSING) + unmarked.total / cpu.total > 0.95, cpu


if not any(java.version >= 21 for java in JAVAS):
    del test_a_virtual_thread_has_its_callers_or_the_mark
