""".NET with no flags. Debian has none, so `make test-runtimes` runs these, on the hosts in EBPROFD_DOTNETS."""

import os
import re
from pathlib import Path

import pytest
from jits import advice
from support import BUILD

HOSTS = os.environ.get("EBPROFD_DOTNETS", "").split()
__test__ = bool(HOSTS)
CALLS = ["Main", "Repeat", "Mash", "Lauter", "Boil", "Ferment", "Bottle"]
KERNEL = re.compile(r".*_\[k\]")


def methods(stack):
    return [frame[:-4] for frame in stack if frame.endswith("_[j]") and not re.match(r"Stub:|IL_STUB_", frame)]


def whole(folded):
    return folded.select(lambda stack: not {"[truncated]", "[unknown]_[j]"} & set(stack))


@pytest.fixture(params=HOSTS, ids=lambda path: Path(path).parents[2].name)
def brewery(request, spawn):
    def start(scene, seconds, **settings):
        env = {f"DOTNET_{name}": str(value) for name, value in ({"EnableDiagnostics": 0} | settings).items()}
        return spawn(request.param, BUILD / "workloads/dotnet/Brewery.dll", scene, seconds, env=env).ready()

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


def test_code_that_can_be_freed_has_no_name_and_keeps_its_callers(brewery, ebprofd):
    process = brewery("churn", 1)
    daemon = ebprofd("--cpu", "-F", 999, "-p", process.pid)
    process.go()
    window, = daemon.stop().windows()

    stirring = window.folded().where("[unknown]_[j]", "Acme.Brewery.Stir_[j]").without("[truncated]")
    chain = r"Acme\.Brewery\.Churn;Acme\.Brewery\.Via\d;\[unknown\];Acme\.Brewery\.Stir"
    assert stirring.total > 20
    assert all(re.search(chain, ";".join(methods(stack))) for stack in stirring.stacks), stirring
    assert "DOTNET_PerfMapEnabled" in advice(window)
