"""The BPF code that reads a runtime's frames is loaded only when that runtime is seen."""

import re
import subprocess

import pytest
from support import BUILD, ROOT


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


def read_functions(path):
    """For each function of a BPF object, the bytes of its stack and the functions that it calls."""
    listing = subprocess.check_output(["llvm-objdump", "-dr", "--no-show-raw-insn", path], text=True)
    symbols = re.findall(r"^(\w+) .* F (\S+)\s+\w+ (?:\.hidden )?(\w+)$",
                         subprocess.check_output(["llvm-objdump", "-t", path], text=True), re.MULTILINE)
    by_start = {int(address, 16) // 8: name for address, section, name in symbols if section == ".text"}
    functions = {}
    for name, body in re.findall(r"^\w+ <(?!LBB)(\w+)>:\n(.*?)(?=^\w+ <(?!LBB)|\Z)", listing, re.MULTILINE | re.DOTALL):
        calls = re.findall(r"call (-?\d+)\n\s+\w+:\s+R_BPF_64_32\s+(\S+)", body)
        offsets = re.findall(r"r10 - (\d+)", body) + re.findall(r"= r10\n.*\+= -(\d+)", body)
        functions[name] = (max(map(int, offsets), default=0),
                           {by_start[int(at) + 1] if callee == ".text" else callee for at, callee in calls})
    assert set(functions) == {name for *_, name in symbols}
    return functions


@pytest.mark.parametrize("name", [path.parent.name for path in sorted(ROOT.glob("src/runtime/*/walker.bpf.h"))])
def test_a_walker_keeps_to_the_limits_of_older_kernels(name):
    """They allow 8 frames, with 512 bytes of stack in steps of 32. Newer ones do not count global functions."""
    functions = read_functions(BUILD / f"bpf/walkers/{name}.o")

    def needs(function):
        stack_bytes, callees = functions[function]
        frames, inner_bytes = map(max, zip((0, 0), *map(needs, callees)))
        return frames + 1, inner_bytes + -(-max(stack_bytes, 1) // 32) * 32

    frames, stack_bytes = needs("walk_cpu")
    assert 2 <= frames <= 8 and stack_bytes <= 512
