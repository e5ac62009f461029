"""PHP, Ruby, Perl and .NET on real programs: how many samples reach the script's or the thread's entry, named.

All samples of the process count, at 999 Hz. One reaches its entry if its stack has no mark, and the outermost of the
runtime's frames, if it has any, is where the program's scripts begin. .NET is measured by `make bench-dotnet`.
"""

import contextlib
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Callable, Sequence

import profilers
from harness import Bench, Figures
from jit_watch import MARK
from scripts import SCRIPTS, script_frames
from sites import WEBRICK_ENTRIES, fpm, kestrel, webrick, workers
from support import Cgroup, Daemon, Process

KINDS = {"cpu": "on the CPU, %", "offcpu": "off it, %"}
OPTIONS = ["--cpu", "--offcpu", "-F", 999]
DOTNETS = [Path(path) for path in os.environ.get("EBPROFD_DOTNETS", "").split()]
NO_WAREHOUSE = 0


def shares(daemon: Daemon, entries: Sequence[str]) -> Figures:
    """With no entries, any method may be a thread's first."""
    def reaches_entry(stack: Sequence[str]) -> bool:
        frames = script_frames(stack)
        is_marked = any(frame[0] == "[" and MARK.fullmatch(frame) for frame in stack)
        return not is_marked and (not frames or not entries or frames[0] in entries)

    kinds = {label: daemon.folded(kind) for kind, label in KINDS.items()}
    cpu = kinds[KINDS["cpu"]]
    figures = {label: 100 * folded.select(reaches_entry).total / folded.total for label, folded in kinds.items()}
    return figures | {"samples": cpu.total, "with its frames, %": 100 * cpu.select(script_frames).total / cpu.total}


def under_load(pids: object, url: str, seconds: float, entries: Sequence[str]) -> Figures:
    with Process("wrk", "-t1", "-c8", "-d1h", url, stdout=subprocess.DEVNULL):
        with profilers.ebprofd(*OPTIONS, "-p", pids) as daemon:
            time.sleep(seconds)
            return shares(daemon.stop(), entries)


def as_command(command: Sequence[object], entries: Sequence[str]) -> Figures:
    with profilers.ebprofd(*OPTIONS, "--", *command) as daemon:
        return shares(daemon.finish(), entries)


def php(seconds: float) -> Figures:
    with tempfile.TemporaryDirectory() as folder, Cgroup() as cgroup, fpm(Path(folder), cgroup) as address:
        return under_load(",".join(workers(cgroup)), address + "/page", seconds, ["{main} (site.php)_[j]"])


def ruby(seconds: float) -> Figures:
    with webrick(NO_WAREHOUSE) as (pid, address):
        return under_load(pid, address + "/page", seconds, WEBRICK_ENTRIES)


def perl(seconds: float) -> Figures:
    module = subprocess.check_output(["perl", "-MConfig", "-e", "print $Config{privlibexp}"], text=True) + "/CPAN.pm"
    return as_command(["perl", "/usr/bin/pod2man", *[module, os.devnull] * int(2 * seconds)], ["(main) (pod2man)_[j]"])


def web_service(dotnet: Path, seconds: float) -> Figures:
    with kestrel(dotnet, NO_WAREHOUSE) as (pid, address):
        return under_load(pid, address + "/menu/30", seconds, [])


def compiler(dotnet: Path, _: float) -> Figures:
    """The first host has the SDK."""
    sdk = DOTNETS[0].parent
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return as_command([dotnet, "--roll-forward", "Major", *sdk.glob("sdk/*/Roslyn/bincore/csc.dll"), "-nologo",
                           "-target:library", *(f"-r:{path}" for path in sdk.glob("packs/*.App.Ref/*/ref/*/*.dll")),
                           *SCRIPTS.glob("*.cs")], [])


def main() -> None:
    bench = Bench(__doc__)
    profilers.require("wrk", "nginx")
    os.environ["DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"] = "1"
    programs: dict[str, Callable[[float], Figures]] = {
        f"{name} on {dotnet.parents[2].name}": partial(run, dotnet)
        for dotnet in DOTNETS for name, run in [("Kestrel", web_service), ("csc", compiler)]
    } or {"FPM behind nginx": php, "WEBrick": ruby, "pod2man": perl}

    results = bench.compare({name: partial(run, bench.size(10, 5)) for name, run in programs.items()})
    for name in programs:
        for label in KINDS.values():
            bench.goal(f"{name}, short of the entry {label}", 100 - results.median(label, name), at_most=1)


if __name__ == "__main__":
    main()
