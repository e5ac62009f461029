"""CPython's frames, on each interpreter that tests/support/interpreters.py lists."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from interpreters import PY_SPY, each_python
from profiles import Folded
from support import ROOT

SHOP = ROOT / "tests/workloads/runtimes/shop.py"
MISSING = "[missing Python frames]"
KERNEL = re.compile(r".*_\[k\]")
NATIVE = re.compile(r"(?!.*_\[[jk]\]$).*")
THREAD_START = re.compile(r"(Thread\.)?_bootstrap \(threading\.py\)_\[j\]")


def py(name):
    return f"{name} (shop.py)_[j]"


def python_frames(stack):
    return [frame for frame in stack if frame.endswith("_[j]")]


def rooted(folded):
    """The stacks that are whole, with every Python frame from the module or the thread's start."""
    def is_rooted(stack):
        first = (python_frames(stack) or [""])[0]
        return (first == py("<module>") or THREAD_START.fullmatch(first)) and not {MISSING, "[truncated]"} & set(stack)

    return folded.select(is_rooted)


@pytest.fixture
def play(python, spawn, ebprofd):
    """Profiles one scene of a process that was running already."""
    def run(scene, *options, seconds=0.5):
        shop = spawn(python.path, SHOP, scene, seconds).ready()
        daemon = ebprofd("-F", 999, "-p", shop.pid, *options)
        shop.go()
        return daemon.stop()

    return run


@pytest.mark.guest
@each_python
def test_one_stack_runs_from_python_through_c_into_the_kernel(play):
    cpu = play("business", seconds=1).folded()
    assert rooted(cpu).total >= 0.99 * cpu.total > 500, cpu.without(py("<module>"))

    def chain(*names):
        wanted = [py(name) for name in ["<module>", "main", "business", "repeat", "trade", *names]]
        return cpu.select(lambda stack: python_frames(stack) == wanted)

    # An inherited method bears the name of the class that defines it.
    for callers in [["Shop.sell"], ["Business.audit"], ["Shop.found"], ["Shop.worth"], ["Shop.rank", "price"],
                    ["shelves"], ["größe", "計算", "𠮷"]]:
        assert chain(*callers, "count").total, (callers, cpu)
    assert 2 < chain("Shop.sell", "count").total / chain("Business.audit", "count").total < 4.5
    assert cpu.weight(py("trade"), re.compile(r".*run_forever \(base_events.py\)_\[j\]"), py("serve"), py("count"))
    assert cpu.where(py("price")).share("Py_BytesMain", py("Shop.rank"), NATIVE, py("price")) == 1
    assert cpu.where(py("Shop.restock")).share(py("Shop.restock"), NATIVE, KERNEL) > 0.5


@each_python
def test_threads_have_python_s_names(play):
    daemon = play("staff", "--cpu", "--offcpu", "--group-by", "thread", seconds=2)

    def names(kind, function):
        return set(daemon.folded(kind).where(py(function)).roots)

    assert names("offcpu", "hibernate") == {"the night watch, who sleeps"}
    assert names("cpu", "seller") == {"Verkäuferin " + "ü" * 25}
    assert names("cpu", "Clerk.run") == {"clerk with a dictionary", "clerk with an odd key"}
    assert all(name.startswith("python") for name in names("offcpu", "staff"))


@pytest.mark.guest
@each_python
def test_each_thread_has_its_own_frames_with_or_without_the_gil(play):
    daemon = play("threads:1", "--cpu", "--offcpu")
    cpu, offcpu = daemon.folded(), daemon.folded("offcpu")

    assert rooted(cpu).total >= 0.97 * cpu.total, cpu
    assert cpu.where("deflate").share(THREAD_START, py("packer"), py("Shop.pack"), "deflate") == 1
    assert cpu.where(py("count")).share(THREAD_START, py("seller"), py("Shop.sell"), py("count")) == 1
    assert rooted(offcpu).total >= 0.99 * offcpu.total, offcpu
    assert offcpu.weight(THREAD_START, py("nap"), KERNEL, "[sleeping]") > 100_000
    assert offcpu.weight(THREAD_START, py("hibernate"), KERNEL, "[sleeping]") > 200_000


@each_python
def test_a_daemon_thread_keeps_its_frames_when_the_interpreter_shuts_down(python, spawn, ebprofd):
    shop = spawn(python.path, SHOP, "business:2").ready()
    daemon = ebprofd("--offcpu", "-f", "-p", shop.pid)
    shop.go()
    shop.send()
    threads = daemon.finish().folded().without("Py_BytesMain")
    assert rooted(threads).weight(py("hibernate")) > 0.99 * threads.total > 900_000, threads


@each_python
def test_the_oldest_of_many_threads_are_found(play):
    daemon = play("business:1500", "--cpu", "--offcpu")
    cpu, offcpu = daemon.folded(), daemon.folded("offcpu")
    assert rooted(cpu).total >= 0.98 * cpu.total, cpu
    assert rooted(offcpu).weight(py("hibernate")) > 0.99 * offcpu.total, offcpu


@each_python
def test_code_that_is_freed_never_lends_its_name(play):
    made = re.compile(r"made_(\d+) \(made_(\d+)\.py\)_\[j\]")
    cpu = play("generated").folded().where(made, py("count"))
    assert len(cpu.stacks) > 100
    for stack in cpu.stacks:
        function, file = next(filter(None, map(made.fullmatch, stack))).groups()
        assert function == file and (py("price") in stack) == int(function) % 2, stack


@each_python
def test_deep_recursion_is_whole_or_marked(play):
    cpu = play("recursion", "-F", 199, seconds=0.4).folded().where(py("count"))
    shallow = cpu.where(py("shallow"))
    assert shallow.total > 20 and shallow.share(py("<module>")) == 1 and not shallow.weight(MISSING), shallow
    assert {stack.count(py("descend")) for stack in shallow.stacks} == {301}

    abyss = cpu.without(py("shallow"))
    assert abyss.total > 5 and abyss.share("[truncated]", MISSING, py("descend")) == 1, abyss
    assert min(stack.count(py("descend")) for stack in abyss.stacks) >= 1024


@each_python
def test_frames_that_are_half_linked_give_no_wrong_caller(play):
    cpu = play("tiny_calls", seconds=1).folded()
    assert rooted(cpu).total >= 0.99 * cpu.total, cpu.select(lambda stack: stack not in rooted(cpu).stacks)
    for stack in rooted(cpu).where(py("repeat")).stacks:
        names = [frame.split(" ")[0].rpartition(".")[2] for frame in python_frames(stack)]
        assert names[4:] in ([], ["<lambda>"], ["<lambda>", "<lambda>"], ["<lambda>", "ones"]), stack


@each_python
def test_forked_children_are_named_from_their_first_sample(python, spawn, ebprofd, cgroup):
    shop = spawn(*cgroup.wrap(python.path, SHOP, "forks", 0.2)).ready()
    daemon = ebprofd("-F", 999, "--interval", "1h", "--cgroup", cgroup.path)
    daemon.cut()
    shop.go()
    cpu = daemon.stop().folded()
    assert cpu.weight(py("<module>"), py("forks"), py("child"), py("count")) > 150, cpu
    assert cpu.weight(MISSING) < 0.02 * cpu.total, cpu.where(MISSING)


@each_python
def test_later_runs_of_a_short_script_are_named_from_their_start(python, spawn, ebprofd, cgroup, tmp_path):
    daemon = ebprofd("--cpu", "-F", 999, "--interval", "1h", "--cgroup", cgroup.path)
    first = spawn(*cgroup.wrap(python.path, SHOP, "business", 0.05)).ready()
    daemon.cut()
    first.go()
    daemon.cut()

    script = tmp_path / "brief.py"
    script.write_text("import time\ndef work():\n  end = time.thread_time() + .02\n"
                      "  while time.thread_time() < end: sum(range(1000))\nwork()\n")
    spawn(*cgroup.wrap("sh", "-c", 'for run in $(seq 10); do "$0" -S "$1"; done', python.path, script)).wait()
    cpu = daemon.cut().folded()
    assert cpu.weight("<module> (brief.py)_[j]", "work (brief.py)_[j]") > 0.85 * 10 * 20, cpu
    assert cpu.weight(MISSING) < 0.02 * cpu.total, cpu.where(MISSING)


@each_python
def test_lines(play):
    lines = {text.rpartition("# line: ")[2]: number for number, text in enumerate(SHOP.read_text().split("\n"), 1)}
    cpu = play("business", "--lines").folded()

    def lines_of(function):
        found = (re.fullmatch(rf"{function} \(shop\.py:(\d+)\)_\[j\]", frame) for frame in cpu.frames)
        return {int(match[1]) for match in found if match}

    assert lines["sell"] in lines_of("Shop.sell") <= {lines["sell"] - 1, lines["sell"]}, cpu
    assert lines["audit"] in lines_of("Business.audit") <= {lines["audit"] - 1, lines["audit"]}, cpu
    assert {lines["loop"], lines["sum"]} <= lines_of("count") <= set(range(lines["loop"] - 2, lines["sum"] + 2))


def test_an_interpreter_is_known_by_its_symbols_not_its_name(spawn, ebprofd, tmp_path):
    shop = spawn(shutil.copy("/usr/bin/python3", tmp_path / "server"), SHOP, "business").ready()
    daemon = ebprofd("-F", 999, "-f", "-p", shop.pid)
    shop.go()
    cpu = daemon.stop().folded()
    assert rooted(cpu).total >= 0.9 * cpu.total, cpu


def test_a_shared_library_is_found_in_another_root(spawn, ebprofd, cgroup, compile_c, tmp_path):
    """The library is at a path that exists only in the process's own mount and PID namespaces."""
    version = Path("/usr/bin/python3").resolve().name
    library = next(Path("/usr/lib").glob(f"*/lib{version}.so.1.0"))
    host = compile_c("host", "int Py_BytesMain(int, char **); int main(int c, char **v) { return Py_BytesMain(c, v); }",
                     library)
    inside = tmp_path / "inside"
    inside.mkdir()
    script = 'mount -t tmpfs none "$0" && cp "$1" "$0" && shift && LD_LIBRARY_PATH="$0" exec "$@"'
    daemon = ebprofd("--cpu", "-F", 999, "--interval", "1h", "--cgroup", cgroup.path)
    shop = spawn(*cgroup.wrap("unshare", "--mount", "--pid", "--fork", "sh", "-c", script, inside, library,
                              host, SHOP, "threads")).ready()
    daemon.cut()
    shop.go()
    cpu = daemon.stop().folded()
    assert rooted(cpu).weight(py("Shop.sell")) > 150 and rooted(cpu).weight(py("Shop.pack"), "deflate") > 150, cpu


FAKE = """
#include <stdio.h>
#include <time.h>
const unsigned long Py_Version = %#x;
const char *Py_GetVersion(void) { return ""; }
unsigned long _PyRuntime[4096] = { 1 }, PyCode_Type[64] = { 1 };
__attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
{
    for (unsigned long turn = 0; clock() < CLOCKS_PER_SEC / 5; turn++)
        for (volatile int i = 0; i < 4096; i++)
            _PyRuntime[i] = (turn + i) %% 3 ? (unsigned long)&_PyRuntime[(turn * i) %% 4096] : turn << 20;
}
int main(void) { _PyEval_EvalFrameDefault(); return puts("") < 0; }
"""


def test_an_unknown_version_keeps_its_native_stack_and_is_reported_once(ebprofd, compile_c):
    fake = compile_c("python3.99", FAKE % 0x036300F0, "-rdynamic")
    daemon = ebprofd("--cpu", "-F", 999, "--", "sh", "-c", '"$0"; "$0"', fake).finish()
    assert daemon.folded().share("main", "_PyEval_EvalFrameDefault") > 0.9, daemon.folded()
    assert not daemon.folded().weight(re.compile(r".*_\[j\]"))
    assert daemon.log.count("Python 3.99") == 1
    assert "Python 3.99" in str(daemon.windows()[0].metadata["notes"])


def test_garbage_in_an_interpreter_costs_only_its_python_frames(ebprofd, compile_c):
    fake = compile_c("python3.11", FAKE % 0x030B02F0, "-rdynamic")
    daemon = ebprofd("-F", 999, "-f", "--", fake).finish()
    cpu = daemon.folded()
    assert cpu.share("main", "_PyEval_EvalFrameDefault", MISSING) > 0.9, cpu
    assert float(re.search(r"([\d.]+)% whole stacks", daemon.log)[1]) < 10, daemon.log
    assert not cpu.weight(re.compile(r".*_\[j\]"))


if PY_SPY:
    @each_python
    def test_the_same_functions_as_py_spy(python, play, spawn, tmp_path):
        if python.free_threaded or python.minor > 14:
            pytest.skip("py-spy 0.4 cannot read this build")

        def chains(folded, pattern):
            found = {}
            for stack, weight in folded.stacks.items():
                names = tuple(match[1] for frame in stack if (match := re.fullmatch(pattern, frame)))
                found[names] = found.get(names, 0) + weight / folded.total
            return found

        def common(shares):
            return {chain for chain, share in shares.items() if share > 0.02}

        ours = chains(play("business", seconds=1).folded(), r"(?:\S+\.)?(\S+) \(shop\.py\)_\[j\]")
        assert len(common(ours)) >= 8

        # py-spy samples by the wall clock. On a busy machine its shares are not those of CPU time, and it may take
        # a while to see every function.
        shop = spawn(python.path, SHOP, "business", 600).ready()
        shop.send()
        spied = Folded()
        for _ in range(10):
            subprocess.run([PY_SPY, "record", "--rate=400", "--duration=1", "--format=raw", "--nolineno",
                            f"--pid={shop.pid}", "-o", tmp_path / "spy"], check=True)
            spied += Folded.read(tmp_path / "spy")
            theirs = chains(spied, r"(\S+) \(shop\.py\)")
            if common(ours) <= theirs.keys():
                break
        assert common(ours) - theirs.keys() == set()
        assert common(theirs) - ours.keys() == set()
