"""The BPF code that reads a runtime's frames is loaded only when that runtime is seen."""

import re

import pytest


def loaded_walkers(trace):
    return re.findall(r'BPF_PROG_LOAD.*prog_name="(walk_\w+)"', trace.read_text())


def test_a_native_program_loads_no_walker(launch, tmp_path, bpf):
    trace = tmp_path / "trace"
    launch("--cpu", "--offcpu", "--", "true", prefix=["strace", "-f", "-e", "trace=bpf", "-o", trace]).finish()
    assert "on_cpu_sample" in trace.read_text() and not loaded_walkers(trace)


def test_a_runtime_that_appears_later_loads_its_own_walker_once(launch, tmp_path, bpf):
    trace, script = tmp_path / "trace", tmp_path / "twice"
    script.write_text("for run in 1 2; do /usr/bin/python3 -c 'import time; time.sleep(0.5)'; done\n")
    launch("--offcpu", "--cpu", "--", "sh", script,
           prefix=["strace", "-f", "-e", "trace=bpf", "-o", trace]).finish()
    assert sorted(loaded_walkers(trace)) in (["walk_cpu", "walk_resume"], ["walk_cpu", "walk_switch"])


@pytest.mark.parametrize("options", [("--cpu", "--wall", "--wakers", "--locks", "--faults", "--event", "page-faults"),
                                     ("--offcpu", "--resume-hook", "none", "--alloc", "-p", 1)])
def test_every_walker_loads_for_every_hook(launch, bpf, options):
    assert re.search("^ok .*runtimes' frames", launch("--check", *options).finish().output.decode(), re.MULTILINE)
