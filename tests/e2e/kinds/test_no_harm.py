"""No option changes what a target does."""

import glob
import os
import subprocess

import pytest

from support import PATIENCE_S, ROOT

OUTPUT = ["signal stack: 300 signals", "green threads: 300 switches", "exceptions: 300 caught",
          "cancellation: 10 destructors", "seccomp: alive"]
STATUS = 7
OTHER_KINDS = ["--cpu", "--offcpu", "--wall", "--wakers", "--locks", "--faults", "--event", "page-faults"]


@pytest.fixture(scope="module")
def delicate(tmp_path_factory):
    binary = tmp_path_factory.mktemp("delicate") / "delicate"
    subprocess.run(["g++", "-O1", "-fpermissive", "-w", "-fno-builtin", "-pthread", f"-I{ROOT}/tests/workloads",
                    "-o", binary, ROOT / "tests/workloads/programs/delicate.cc"], check=True)
    return binary


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
@pytest.mark.parametrize("flags", [[], ["--alloc"], ["--alloc=live", *OTHER_KINDS]], ids=["alone", "alloc", "all"])
def test_a_delicate_program_does_the_same_as_alone(ebprofd, spawn, delicate, allocator, flags):
    preload = {"LD_PRELOAD": glob.glob("/usr/lib/*/libjemalloc.so.2")[0]} if allocator == "jemalloc" else {}
    program = spawn(delicate, env=os.environ | preload).ready()
    daemon = ebprofd(*flags, "-p", program.pid) if flags else None

    output, _ = program.popen.communicate(b"\n", PATIENCE_S)
    assert (output.decode().splitlines(), program.wait()) == (OUTPUT, STATUS)
    if daemon:
        assert sum(window.kinds["alloc"]["probe_hits"] for window in daemon.finish().windows()) > 1000
