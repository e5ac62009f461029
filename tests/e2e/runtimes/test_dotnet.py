""".NET with no flags. Debian has none, so `make test-runtimes` runs these, on the hosts in EBPROFD_DOTNETS."""

import os
import re
import shutil
from pathlib import Path

import pytest
from jits import advice, profile
from scripts import fetch, first_finding
from sites import kestrel
from support import BUILD
from warehouse import warehouse

HOSTS = os.environ.get("EBPROFD_DOTNETS", "").split()
__test__ = bool(HOSTS)
CALLS = ["Main", "Repeat", "Mash", "Lauter", "Boil", "Ferment", "Bottle"]
KERNEL = re.compile(r".*_\[k\]")


def methods(stack):
    return [frame[:-4] for frame in stack if frame.endswith("_[j]") and not re.match(r"Stub:|IL_STUB_", frame)]


def whole(folded):
    return folded.select(lambda stack: not {"[truncated]", "[unknown]_[j]"} & set(stack))


@pytest.fixture(params=HOSTS, ids=lambda path: Path(path).parents[2].name)
def host(request):
    return Path(request.param)


@pytest.fixture
def brewery(host, spawn):
    def start(scene, seconds, **settings):
        env = {f"DOTNET_{name}": str(value) for name, value in ({"EnableDiagnostics": 0} | settings).items()}
        return spawn(host, BUILD / "workloads/dotnet/Brewery.dll", scene, seconds, env=env).ready()

    return start


@pytest.mark.parametrize("settings", [{}, {"TieredCompilation": 0}, {"ReadyToRun": 0, "EnableWriteXorExecute": 0}],
                         ids=["tiered", "optimized", "no-precompiled-code"])
def test_no_caller_is_skipped_wherever_a_sample_falls(brewery, ebprofd, settings):
    process = brewery("calls", 0.7, **settings)
    daemon = ebprofd("--cpu", "-F", 2999, "-p", process.pid)
    process.go()
    cpu = daemon.stop().folded()

    def is_wrong(stack):
        own = [name.rpartition(".")[2] for name in methods(stack) if name.startswith("Acme.")]
        return own != CALLS[:len(own)] or "coreclr_execute_assembly" not in stack

    mashing = whole(cpu).where(re.compile(r"Acme\..*\.(Mash|Lauter|Boil|Ferment|Bottle)_.*"))
    assert not mashing.select(is_wrong).total, mashing.select(is_wrong)
    assert whole(cpu).total >= 0.99 * cpu.total > 100, cpu.where("[truncated]") + cpu.where("[unknown]_[j]")
    assert mashing.weight("Acme.Brewery.Steel.Boil_[j]", "Acme.Brewery.Cellar`1.Ferment_[j]")


def test_a_sleeping_thread_has_the_frames_that_dotnet_gives(brewery, ebprofd):
    process = brewery("trace", 0)
    expected = process.report()[::-1]
    waits = ebprofd("--offcpu", "-p", process.pid, 1).finish().folded("offcpu").where("Acme.Brewery.Linger_[j]")

    stack, _ = waits.stacks.most_common(1)[0]
    assert methods(stack)[:len(expected)] == expected and "System.Collections.Generic.List`1.ForEach" in expected
    assert whole(waits).share("coreclr_execute_assembly", "System.Console.ReadLine_[j]", KERNEL) == 1, waits


def test_a_wait_that_lasts_until_the_process_ends_is_named(brewery, ebprofd):
    process = brewery("mature", 2)
    daemon = ebprofd("--offcpu", "--no-running", "-p", process.pid)
    process.send()
    sleeping = daemon.finish().folded("offcpu").where("coreclr_execute_assembly", "Acme.Brewery.Mature_[j]")
    assert whole(sleeping).weight("System.Threading.Thread.Sleep_[j]") >= 1.9e6, daemon.folded("offcpu")


def made_frames(folded):
    """For each stack that runs through a method that was made: the way that it was called, and its name."""
    def tail(stack):
        names = methods(stack)
        return tuple(names[names.index("Acme.Brewery.Run") + 1:][:2])

    stirring = folded.where("Acme.Brewery.Stir_[j]")
    assert stirring.total > 20 and stirring.share("coreclr_execute_assembly", "Acme.Brewery.Run_[j]") > 0.99, stirring
    return {tail(stack) for stack in stirring.where("Acme.Brewery.Run_[j]").stacks}


@pytest.mark.parametrize("settings", [{}, {"EnableWriteXorExecute": 0}], ids=["usual", "writable-code"])
def test_dynamic_methods_have_their_own_names_while_they_come_and_go(brewery, ebprofd, settings):
    cpu = profile(ebprofd, brewery("churn", 1, **settings)).folded()
    made = made_frames(cpu)

    assert len(made) > 20 and all(re.fullmatch(rf"Made\d+_{way[-1]}", name) for way, name in made), made
    assert whole(cpu).total >= 0.99 * cpu.total, cpu.where("[truncated]") + cpu.where("[unknown]_[j]")


def test_a_collectible_assembly_has_no_names_and_keeps_its_callers(brewery, ebprofd):
    window = profile(ebprofd, brewery("plug", 1))
    assert made_frames(window.folded()) == {(f"Acme.Brewery.Via{way}", "[unknown]") for way in range(3)}
    assert "DOTNET_PerfMapEnabled" in advice(window)


@pytest.fixture
def taproom(host, cleanup):
    pid, address = cleanup.enter_context(kestrel(host, cleanup.enter_context(warehouse())))
    fetch(address + "/order")
    return pid, address


def test_a_server_s_samples_are_whole_and_named(taproom, ebprofd):
    pid, address = taproom
    daemon = ebprofd("--cpu", "--offcpu", "-F", 1999, "-p", pid)
    for _ in range(300):
        fetch(address + "/menu/300")
    daemon.stop()

    for folded in map(daemon.folded, ["cpu", "offcpu"]):
        assert whole(folded).total >= 0.99 * folded.total, folded.where("[truncated]") + folded.where("[unknown]_[j]")
    assert daemon.folded().weight(re.compile(r"lambda_method\d+_\[j\]"), "Acme.Taproom.Menu_[j]") > 20


def test_a_slow_dependency_is_the_first_finding(taproom, ebprofd):
    pid, address = taproom
    daemon = ebprofd("--cpu", "--offcpu", "-p", pid)
    for _ in range(30):
        assert fetch(address + "/order") == b"plenty\n"
    finding = first_finding(daemon.stop().directory)
    assert (finding["activity"], finding["site"]) == ("stalled", "Acme.Taproom.AskWarehouse"), finding


def test_an_unknown_release_keeps_its_native_stack_and_is_reported_once(host, spawn, ebprofd, tmp_path):
    shutil.copytree(host.parent, tmp_path / "dotnet", ignore=shutil.ignore_patterns("sdk*", "packs", "*.AspNet*"))
    [library] = tmp_path.glob("dotnet/shared/*/*/libcoreclr.so")
    library.write_bytes(re.sub(rb"(?<=@\(#\)Version )\d", b"7", library.read_bytes()))
    process = spawn(tmp_path / "dotnet/dotnet", BUILD / "workloads/dotnet/Brewery.dll", "trace", 0,
                    env={"DOTNET_EnableDiagnostics": "0"}).ready()
    daemon = ebprofd("--offcpu", "-p", process.pid, "--duration", "0.2s").finish()

    waits = daemon.folded("offcpu")
    assert waits.weight("[unknown]_[j]", re.compile("SystemNative_Read.*"), KERNEL)
    assert {name for stack in waits.stacks for name in methods(stack)} == {"[unknown]"}
    assert daemon.log.count("this .NET is not one of 8 to") == 1 and "DOTNET_PerfMapEnabled=1" in daemon.log
