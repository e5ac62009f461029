"""A JVM whose version is unknown is named from its perf map."""

import re
import subprocess
from pathlib import Path

import pytest

from jits import WORKLOADS, advice, profile
from jvms import disguise
from support import workload

FRAME_POINTERS = "-XX:+PreserveFramePointer"


@pytest.fixture
def jit(spawn, map_of):
    process = spawn(workload("jit")).ready()
    process.address = process.report()["address"]
    process.map = map_of(process.pid)
    return process


@pytest.fixture(scope="module")
def classes(build_once):
    return build_once("java", lambda folder: subprocess.run(
        ["javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, WORKLOADS / "Mill.java"], check=True))


@pytest.fixture
def java(spawn, classes, map_of):
    def start(*flags, seconds=0.2):
        process = spawn("java", FRAME_POINTERS, "-XX:-UsePerfData", *flags, "-cp", classes, "Mill", seconds)
        process.map = map_of(process.pid)
        return disguise(process.ready())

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


def test_a_known_jvm_is_not_asked(spawn, classes, ebprofd):
    jvm = spawn("java", "-XX:-UsePerfData", "-cp", classes, "Mill", 0.2).ready()
    assert profile(ebprofd, jvm, "--jvm-maps").folded().weight("JavaMain", "Mill.main_[j]")
    assert not has_attach_listener(jvm)


def test_without_the_flag_a_jvm_is_left_alone(java, ebprofd):
    jvm = java()
    window = profile(ebprofd, jvm)
    assert "--jvm-maps" in advice(window) and str(window.metadata["notes"]).count("Java 99 is not one of 8 to") == 1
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
