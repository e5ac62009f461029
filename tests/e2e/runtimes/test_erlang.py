"""The frames of Erlang and Elixir."""

import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from erlangs import ERLS, QUIET, SOURCE, shop_command
from profiles import Folded
from scripts import KERNEL, NATIVE, SCRIPTS, first_finding, line_with, script_frames
from support import EBPROF, stat_fields, wait_until

each_erl = pytest.mark.parametrize("erl", ERLS, ids=lambda path: Path(path).parents[1].name)
MARK = re.compile(r"\[truncated\]|\[unknown\]_\[j\]|\[missing .*")
MISSING = "[missing Erlang frames]"
SCHEDULER = "Stub:scheduler_[j]"
MAIN, REPEAT, COUNT_UP = "shop:main/1", "shop:repeat/3", "shop:count_up/2"


def j(*names):
    return [f"{name}_[j]" for name in names]


def functions(stack):
    return [frame.removesuffix("_[j]") for frame in script_frames(stack)]


def chains_below(folded, function):
    """The weight of each chain of Erlang functions that this one called."""
    weights = {}
    for stack, weight in folded.where(*j(function)).stacks.items():
        names = functions(stack)
        chain = tuple(names[names.index(function) + 1:])
        weights[chain] = weights.get(chain, 0) + weight
    return weights


def profile(shop, ebprofd, *options):
    daemon = ebprofd("--cpu", "-F", 999, "-p", shop.ready().pid, *options)
    shop.send()
    assert shop.read_line() == "done"
    return daemon.stop()


@pytest.fixture
def play(erl, spawn, ebprofd):
    return lambda scene, *options, seconds=0.4: profile(spawn(*shop_command(erl, scene, seconds, *QUIET)), ebprofd,
                                                        *options)


def assert_whole(cpu, least=200):
    """A busy machine's interrupts are charged to whatever runs, so a few samples may be anywhere."""
    assert cpu.total > least and cpu.weight(MARK) <= max(2, 0.01 * cpu.total), cpu.where(MARK)


def assert_business(cpu):
    assert_whole(cpu)
    trade = cpu.where(*j("shop:trade/1"))
    assert trade.share("start_thread", NATIVE, NATIVE, *j("init:do_boot/3", MAIN, REPEAT)) > 0.99, trade
    chains = chains_below(cpu, "shop:trade/1")
    assert 1.8 < chains["shop:sell/1", COUNT_UP] / chains["shop:audit/1", COUNT_UP] < 5, chains
    assert chains["shop:'größe'/1", "lists:map/2", "shop:'-größe/1-fun-0-'/1", COUNT_UP]
    # C code that an operator, a BIF and the collector run.
    assert trade.weight(*j("shop:compare/1", "shop:same/4"), NATIVE) and trade.weight(*j("shop:search/1"), NATIVE)
    return trade


@each_erl
def test_one_stack_runs_from_the_scheduler_through_erlang_into_c(play):
    trade = assert_business(play("business", seconds=0.8).folded())
    assert trade.share(*j("shop:same/4"), "eq") > 0.01 and trade.where("eq").share(*j("shop:same/4")) == 1


@each_erl
def test_frame_pointers_on_the_erlang_stack_change_nothing(erl, spawn, ebprofd, cleanup):
    shop = spawn(*shop_command(erl, "business", 0.8, *QUIET, "+JPperf", "map"))
    cleanup.callback(Path(f"/tmp/perf-{shop.pid}.map").unlink, missing_ok=True)
    assert_business(profile(shop, ebprofd).folded())


@each_erl
def test_a_stripped_build_in_a_container(erl, spawn, ebprofd, cgroup, tmp_path):
    """Its files are at a path that exists only in its own mount and PID namespaces."""
    root = Path(erl).resolve().parents[1]
    [programs], inside, copy = root.glob("erts-*/bin"), tmp_path / "inside", tmp_path / "copy"
    inside.mkdir()
    copy.mkdir()
    subprocess.run(["strip", programs / "beam.smp", "-o", copy / "beam.smp"], check=True)
    for name in ("erlexec", "erl_child_setup", "inet_gethost"):
        shutil.copy(programs / name, copy)

    settings = [f"ROOTDIR={root}", f"BINDIR={inside}", "EMU=beam", "PROGNAME=erl", f"LD_LIBRARY_PATH={root.parent}"]
    script = 'mount -t tmpfs none "$0" && cp "$1"/* "$0" && shift && exec "$@"'
    daemon = ebprofd("--cpu", "-F", 999, "--cgroup", cgroup.path)
    shop = spawn(*cgroup.wrap("unshare", "--mount", "--pid", "--fork", "sh", "-c", script, inside, copy, "env",
                              *settings, *shop_command(inside / "erlexec", "business", 0.8, *QUIET))).ready()
    daemon.cut()
    shop.send()
    assert shop.read_line() == "done"
    assert_business(daemon.cut().folded())


@each_erl
@pytest.mark.parametrize("scene, nif", [("stuck", "prim_file:read_file_nif/1"), ("dozing", "shop:fill/2")])
def test_a_scheduler_that_never_wakes_has_its_process_s_own_backtrace(erl, spawn, ebprofd, tmp_path, scene, nif):
    """The first waits on a dirty scheduler, and the second on a normal one."""
    os.mkfifo(tmp_path / "fifo")
    shop = spawn(*shop_command(erl, scene, 0, *QUIET, fifo=tmp_path / "fifo")).ready()
    shop.send()
    own = shop.read_line().split()
    tasks = list(Path(f"/proc/{shop.pid}/task").iterdir())
    wait_until(lambda: any(re.search("partner|pipe|nanosleep", (task / "wchan").read_text()) for task in tasks) and
               all(stat_fields(task.name)[0] == "S" for task in tasks), "the process to wait")

    daemon = ebprofd("--offcpu", "-p", shop.pid, "--duration", "0.3s").finish()
    waits = daemon.folded("offcpu")
    [stack] = waits.where(*j("shop:nest/3")).stacks
    assert len(own) >= 4 and functions(stack)[:len(own)] == own and functions(stack)[-1] == nif, stack
    assert waits.where(*j(nif)).weight("start_thread", *j(own[0], nif), NATIVE, KERNEL), waits
    assert not waits.weight(MARK), waits

    # Every other scheduler is idle.
    busy = Folded.parse(subprocess.check_output([EBPROF, "convert", daemon.directory, "--kind", "offcpu", "--hide-idle",
                                                 "--where", "state=sleeping"]))
    assert waits.weight(SCHEDULER) > 3 * waits.weight(*j(nif)) and not busy.weight(SCHEDULER), busy


@each_erl
def test_a_nif_is_under_its_erlang_function_which_is_the_site(play):
    daemon = play("native")
    assert daemon.folded().share(*j(MAIN, REPEAT, "shop:fill/2"), "fill_shelves") > 0.9, daemon.folded()
    assert "shop:fill/2" in str(first_finding(daemon.directory))
    own = Folded.parse(subprocess.check_output([EBPROF, "convert", daemon.directory, "--hide", "runtime"]))
    assert {frame for stack in own.where("fill_shelves").stacks for frame in script_frames(stack)
            if not frame.startswith("shop:")} == set()


@each_erl
def test_no_name_is_wrong_while_code_is_loaded_and_purged(play):
    cpu = play("reload", seconds=0.6).folded()
    chains = {chain for chain in chains_below(cpu, "shop:reload/1") if chain[-1:] == (COUNT_UP,)}
    numbers = {int(re.search(r"_(\d+)/", chain[1])[1]) for chain in chains}
    assert_whole(cpu)
    assert len(numbers) > 20 and chains == {
        (f"shop:call_{n % 3}/1", f"part:outer_{n}/0", f"part:inner_{n}/0", COUNT_UP) for n in numbers}


@each_erl
def test_an_old_return_address_in_a_new_frame_is_not_a_caller(play):
    left = ("shop:left/1", "shop:left_inner/1", "shop:left_core/1", "shop:left_leaf/1")
    right = ("shop:right/4", "shop:right_leaf/1")
    chains = chains_below(play("twins").folded(), "shop:both/2")
    assert chains[right[:1]] > 20 and set(chains) <= {calls[:depth] for calls in (left, right) for depth in range(5)}


@each_erl
def test_a_recursion_is_one_frame_and_a_very_deep_stack_keeps_both_ends(play):
    cpu = play("deep").folded().where(*j(COUNT_UP))
    assert cpu.share("start_thread", *j("init:do_boot/3", MAIN, "shop:deep/1")) == 1
    straight, zigzag = cpu.where(*j("shop:straight/1")), cpu.where(*j("shop:zig/1"))
    assert set(chains_below(straight.without(MISSING), "shop:deep/1")) == {("shop:straight/1", COUNT_UP)}
    assert straight.weight(MISSING) and zigzag.total and zigzag.share(*j("shop:zig/1"), MISSING, *j("shop:zag/1")) == 1
    for stack in zigzag.stacks:
        inner = functions(stack[stack.index(MISSING):])
        assert len(inner) > 400 and all(first != second for first, second in itertools.pairwise(inner))


@each_erl
def test_lines(play):
    cpu = play("business", "--lines").folded()
    for function, text in ("trade/1", "Sold = sell"), ("trade/1", "Audited = audit"), ("sell/1", "sell(Turn) ->"):
        assert cpu.weight(f"shop:{function} (shop.erl:{line_with(SOURCE, text)})_[j]"), cpu


@each_erl
@pytest.mark.parametrize("scene, function", [("compiler", r"compile:.*"), ("httpd", r"httpd_request_handler:.*")])
def test_a_real_program_s_samples_reach_their_process_s_entry(play, scene, function):
    cpu = play(scene, seconds=0.8).folded()
    assert_whole(cpu)
    assert cpu.share(re.compile(function)) > 0.05 and cpu.share("start_thread") > 0.99


def test_elixir_s_names_are_as_it_writes_them(spawn, ebprofd):
    shop = spawn("elixir", "--erl", " ".join(QUIET), SCRIPTS / "shop.exs").ready()
    shop.send()
    cpu = ebprofd("--cpu", "-F", 999, "-p", shop.pid, "--duration", "0.5s").finish().folded()
    assert cpu.share(*j("Shop.Till.serve/1", "Shop.Till.sell/1",
                        "anonymous fn/1 in Shop.Till.sell/1", "Shop.Till.paid?/1", "Shop.Till.count_up/2")) > 0.8, cpu


FAKE = """
#include <time.h>
const char banner[8192] = "Erlang/OTP %s%%s [erts-1.0] [64-bit]%s";
int enif_get_atom_length(void) { while (clock() < CLOCKS_PER_SEC / 10); return 0; }
int main(void) { return enif_get_atom_length(); }
"""


@pytest.mark.parametrize("release, flavor, report", [("99", " [jit:ns%s]", "Erlang/OTP 99 is not one of 25 to"),
                                                     ("27", "", "Erlang/OTP 27 has no JIT"),
                                                     ("27", " [jit:ns%s]", "build of Erlang/OTP 27 cannot be read")])
def test_what_cannot_be_read_keeps_its_native_stack_and_is_reported_once(ebprofd, compile_c, release, flavor, report):
    fake = compile_c("beam.smp", FAKE % (release, flavor), "-rdynamic", "-O0")
    daemon = ebprofd("--cpu", "-F", 999, "--", "sh", "-c", '"$0"; "$0"', fake).finish()
    assert daemon.folded().share("main", "enif_get_atom_length") > 0.8 and daemon.log.count(report) == 1
