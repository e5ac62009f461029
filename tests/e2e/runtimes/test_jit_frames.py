"""Stacks through JIT code have every caller, or a mark."""

import subprocess
from pathlib import Path

import pytest
from jvms import disguise
from support import ROOT

TRUNCATED = "[truncated]"
LAYERS = tuple(f"Layers.{name}_[j]" for name in ["outer", "inner", "innermost"])
FRAME_POINTERS = "-XX:+PreserveFramePointer"


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-d", directory,
                    ROOT / "tests/workloads/runtimes/Layers.java"], check=True)
    return directory


@pytest.fixture
def in_layers(spawn, ebprofd, classes, cleanup):
    """The stacks of the innermost method, in a JVM that is unwound as any other JIT compiler is."""
    def run(java_flags, options=()):
        jvm = spawn("java", "-Xbatch", "-XX:-Inline", "-XX:-UsePerfData", *java_flags, "-cp", classes, "Layers").ready()
        disguise(jvm)
        for name in [f"perf-{jvm.pid}.map", f".java_pid{jvm.pid}"]:
            cleanup.callback(Path("/tmp", name).unlink, missing_ok=True)
        daemon = ebprofd("--cpu", "-F", 999, "--interval", "1h", "--jvm-maps", *options, "-p", jvm.pid)
        jvm.go()
        stacks = daemon.stop().folded().where(LAYERS[-1])
        assert stacks.total > 20
        return stacks

    return run


@pytest.mark.parametrize("flags, options", [
    (["-XX:TieredStopAtLevel=1"], []),
    ([], []),
    (["-XX:TieredStopAtLevel=1"], ["--unwind", "fp"]),
], ids=["c1", "c2", "chain"])
def test_java_without_frame_pointers_loses_no_caller_unmarked(in_layers, flags, options):
    whole = in_layers(flags, options).without(TRUNCATED)
    assert whole.weight("JavaMain", *LAYERS) == whole.total, whole


def test_java_with_frame_pointers_is_whole(in_layers):
    stacks = in_layers([FRAME_POINTERS, "-XX:TieredStopAtLevel=1"])
    whole = stacks.without(TRUNCATED)
    assert whole.weight("JavaMain", *LAYERS) == whole.total > 0.95 * stacks.total, stacks


def test_a_chain_that_begins_in_jit_code_keeps_its_frames_and_is_marked(in_layers):
    stacks = in_layers([FRAME_POINTERS, "-XX:TieredStopAtLevel=1"], ["--unwind", "fp"])
    assert stacks.share(TRUNCATED) == 1 and stacks.share(*LAYERS) > 0.9, stacks
