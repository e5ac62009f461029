"""Node with no flags: the machine's own, or those that `make test-runtimes` names in EBPROFD_NODES."""

import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from jits import WORKLOADS, advice, profile
from support import EBPROF

KITCHEN = WORKLOADS / "kitchen.js"
KERNEL = re.compile(r".*_\[k\]")
SCRIPT_FRAME = re.compile(r"(.*) \((.*)\)_\[([ji])\]")
MARKS = {"[truncated]", "[unknown]_[j]", "[missing JavaScript frames]"}
NO_JIT, BASELINE = ["--no-opt", "--no-sparkplug"], ["--no-opt", "--always-sparkplug"]
# What is optimized, and when, then does not depend on how busy the machine is.
IN_STEP = ["--no-concurrent-recompilation"]


@pytest.fixture(params=os.environ.get("EBPROFD_NODES", "node").split())
def node(request):
    return request.param


@pytest.fixture
def play(node, spawn, ebprofd):
    """Profiles one scene of a process that was running already. Returns the daemon and the scene's report."""
    def run(scene, *options, seconds=0.5, flags=()):
        kitchen = spawn(node, *flags, KITCHEN, scene, seconds).ready()
        daemon = ebprofd("-F", 999, "-p", kitchen.pid, *options)
        report = kitchen.go()
        return daemon.stop(), report

    return run


def js(name, script="kitchen.js"):
    """Whether or not it was inlined."""
    return re.compile(re.escape(f"{name} ({script})") + r"_\[[ji]\]")


def functions(stack, script=r"kitchen\.js"):
    return [match[1] for match in map(SCRIPT_FRAME.fullmatch, stack) if match and re.fullmatch(script, match[2])]


def marked(folded):
    return folded.select(MARKS.intersection)


def line_of(text):
    return next(number for number, line in enumerate(KITCHEN.read_text().splitlines(), 1) if text in line)


@pytest.mark.parametrize("flags", [pytest.param([], marks=pytest.mark.guest), NO_JIT, BASELINE],
                         ids=["optimized", "interpreted", "baseline"])
def test_one_stack_runs_from_javascript_through_c_into_the_kernel(play, flags):
    daemon, _ = play("business", "--cpu", seconds=0.7, flags=flags)
    cpu = daemon.folded()
    assert marked(cpu).total <= 0.02 * cpu.total > 10, marked(cpu)

    cooking = cpu.where("_start", js("play"), js("business"))
    assert cooking.total > 0.7 * cpu.total, cpu
    assert cooking.weight(js("heat"), js("readSync", "node:fs"), re.compile("node::fs::Read.*|.*libnode.*"), KERNEL)
    assert cooking.weight(js("pantry.shelf.search"), "RegExp (native)_[j]"), cooking.where(js("pantry.shelf.search"))
    assert cooking.weight(js("weigh")) and cooking.weight(js("knead")), cooking
    assert cooking.weight(js("<anonymous>", f"kitchen.js:{line_of('the anonymous function')}"), js("get warmth"))


def rooms(stack):
    return tuple(functions(stack, r"maze\.js(:\d+)?"))


def is_part_of(part, whole):
    rest = iter(whole)
    return all(name in rest for name in part)


def test_every_wait_has_the_frames_of_error_stack(play):
    daemon, reported = play("maze", "--offcpu", "--stack-budget", 5000, seconds=1, flags=IN_STEP)
    truth = {tuple(re.findall(r"(\w+):", stack)) for stack in reported}
    waits = daemon.folded("offcpu").where(js("rest"))
    found = set(map(rooms, waits.stacks))

    assert not marked(waits).total
    assert all(any(is_part_of(each, true) for true in truth) for each in found), found - truth
    assert len(found & truth) >= 0.9 * len(truth) > 100, found - truth
    assert waits.share(re.compile(r"room.*_\[i\]")) > 0.3


def test_lines_are_those_of_error_stack(node, play):
    top_tier = ["--no-maglev"] if subprocess.call([node, "--no-maglev", "-e", ""]) == 0 else []
    daemon, reported = play("maze", "--offcpu", "--lines", flags=IN_STEP + top_tier)
    true_places = {place for stack in reported for place in stack.split()}
    places = {f"{match[1]}:{match[2]}" for frame in daemon.folded("offcpu").where(re.compile("rest .*")).frames
              if (match := re.match(r"(room\d+) .*maze\.js:(\d+)", frame))}
    assert len(places) > 10 and places <= true_places, daemon.folded("offcpu")


@pytest.mark.parametrize("flags", [[], ["--stress-compaction", "--max-semi-space-size=1"]], ids=["calm", "stressed"])
def test_no_name_is_wrong_while_the_collector_moves_and_frees_functions(play, flags):
    cpu = play("churn", "--cpu", seconds=1.5, flags=flags)[0].folded()
    lanes = cpu.where(re.compile(r"lane\d .*"))
    assert marked(lanes).total <= 0.05 * lanes.total > 5, marked(lanes)

    for stack in lanes.stacks:
        lane, *inside = [match for match in map(SCRIPT_FRAME.fullmatch, stack)
                         if match and re.match(r"lanes|script", match[2])]
        numbers = {int(number) for match in inside for number in re.findall(r"\d+", match[0])}
        assert len(numbers) <= 1 and all(f"lane{number % 7}" == lane[1] for number in numbers), stack
        assert is_part_of([match[1].rstrip("0123456789") for match in inside], ["outer", "middle", "inner"]), stack


def test_names_are_read_from_every_form_of_string(play):
    frames = play("spelling", "--cpu", flags=["--no-opt"], seconds=0.3)[0].folded().frames
    wanted = ["crème (café.js)", "寿司𠮷 (joined-味.js)", "sliced (the-slice-of-a-path.js)", "deep (deep.js)",
              "crowded (crowded.js)", "<anonymous> (breaks.js:15)", "evaluated (eval)"]
    assert not {f"{name}_[j]" for name in wanted} - frames, [frame for frame in frames if frame.endswith("_[j]")]


def test_deep_recursion_has_every_frame(play):
    cpu = play("recursion", "--cpu", flags=["--no-opt"], seconds=0.3)[0].folded().where(js("knead"))
    whole = cpu.select(lambda stack: functions(stack).count("descend") == 1501 and "_start" in stack)
    assert whole.total > 0.5 * cpu.total and marked(cpu).total == cpu.total - whole.total, cpu


def test_worker_threads_keep_their_own_names(play):
    cpu = play("helpers", "--cpu")[0].folded()
    assert marked(cpu).total <= 0.02 * cpu.total, marked(cpu)
    for name in ["baker", "butcher"]:
        assert cpu.share(js("repeat"), js(name, f"{name}.js")) > 0.15, cpu


def test_a_thread_that_never_wakes_has_its_frames(node, spawn, ebprofd):
    daemon = ebprofd("--offcpu", "-p", spawn(node, KITCHEN, "asleep", 0).ready().pid)
    daemon.cut()
    main = daemon.cut().folded("offcpu").where("_start")
    assert main.share(js("<anonymous>", "kitchen.js:1"), js("waitForEver"), js("rest"), "[sleeping]") == 1, main
    assert not marked(main).total


def test_names_outlive_a_short_command(node, ebprofd):
    script = "function bake(n) { let s = 0; while (n--) s += Math.sqrt(n); return s }" \
             "function oven() { const at = process.cpuUsage(); while (process.cpuUsage(at).user < 3e5) bake(1e6) }" \
             "oven(); process.kill(process.pid, 'SIGKILL')"
    cpu = ebprofd("--cpu", "-F", 999, "--", node, "-e", script).finish(128 + 9).folded()
    assert cpu.weight(js("oven", "[eval]")) > 200, cpu


def test_a_blocked_event_loop_is_the_first_finding(node, spawn, ebprofd):
    server = spawn(node, KITCHEN, "serve").ready()
    port = server.go()
    daemon = ebprofd("--cpu", "--offcpu", "-p", server.pid)
    for path in ["", "file", "", "report"] * 10:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as client:
            client.request("GET", f"/{path}")
            assert client.getresponse().read()
        time.sleep(0.03)
    daemon.stop()

    findings = json.loads(subprocess.check_output([EBPROF, "explain", daemon.directory, "--json"]))["findings"]
    # How long it waits for a CPU is up to the machine's other work.
    first = next(finding for finding in findings if finding["reason"] != "cpu")
    assert (first["activity"], first["reason"]) == ("stalled", "event"), first
    assert first["site"].startswith("rest (kitchen.js)") and first["count"] >= 10, first
    # The ten rests are timed from before they block, so any wait for a CPU in between is a part of them.
    assert daemon.folded("offcpu").weight(js("rest")) >= 990_000 and first["weight_us"] > 500_000, first

    shown = subprocess.check_output([EBPROF, "convert", daemon.directory, "--kind", "offcpu", "--hide", "runtime"],
                                    text=True)
    assert "route (kitchen.js)" in shown and not re.search(r"\(node:|\(native\)|Builtins_|node::|v8::|uv_", shown)


@pytest.fixture
def unreadable_node(node, tmp_path):
    """The command for a copy that claims to have compressed pointers, which only a debugger would notice."""
    maps = subprocess.check_output([node, "-p", "fs.readFileSync('/proc/self/maps', 'utf8') + process.execPath"])
    library = re.search(r"/\S*libnode\.so\S*", maps.decode())
    copy = Path(shutil.copy(library[0] if library else maps.decode().split("\n")[-2], tmp_path))
    subprocess.run(["gdb", "-q", "-batch", "-nx", "--readnever", "--write", copy,
                    "-ex", "set {int}&v8dbg_TaggedSize = 4"], check=True)
    yield ["env", f"LD_PRELOAD={copy}", node] if library else [copy]
    copy.unlink()


def test_an_unreadable_build_falls_back_to_its_perf_map(unreadable_node, spawn, ebprofd, map_of, tmp_path):
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
    process = spawn(*unreadable_node, *flags, WORKLOADS / "hot.js", 0.7, cwd=tmp_path)
    map_of(process.ready().pid)
    cpu = profile(ebprofd, process).folded()
    assert cpu.share("[truncated]") < 0.05, cpu.where("[truncated]")
    assert cpu.share("_start", "work (hot.js)_[j]", "bake (hot.js)_[j]") > 0.7, cpu

    window = profile(ebprofd, spawn(*unreadable_node, WORKLOADS / "hot.js", 0.2).ready())
    assert "--perf-basic-prof --interpreted-frames-native-stack" in advice(window)


def test_an_unreadable_build_is_named_from_its_jitdump(unreadable_node, ebprofd, tmp_path):
    script = "function bake(n) { let s = 0; for (let i = 0; i < n; i++) s += Math.sqrt(i); return s }" \
             "function oven() { while (process.cpuUsage().user < 700000) bake(3e6) } oven()"
    (tmp_path / "oven.js").write_text(script)
    command = [*unreadable_node, "--perf-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining", "oven.js"]
    cpu = ebprofd("--cpu", "-F", 999, "--", "env", "-C", tmp_path, *command).finish().folded()
    assert cpu.share("oven (oven.js)_[j]", "bake (oven.js)_[j]") > 0.5, cpu
    assert cpu.share("[unknown]_[j]") < 0.05, cpu.where("[unknown]_[j]")


def test_an_unknown_version_is_reported_once(compile_c, ebprofd):
    program = compile_c("node", """
        #include <time.h>
        int v8dbg_SmiTag = 1, _ZN2v88internal7Version6major_E = 99, _ZN2v88internal7Version6minor_E = 1;
        int main(void) { while (clock() < CLOCKS_PER_SEC / 10) {} }""")
    daemon = ebprofd("--cpu", "-F", 999, "--", "sh", "-c", f"{program}; {program}").finish()
    assert daemon.log.count("V8 99.1 is not one of") == 1
    assert daemon.folded().share("_start", "main") > 0.8
