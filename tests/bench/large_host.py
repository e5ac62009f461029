"""The pipeline at the rates of 256 busy CPUs: a replay of real stacks as from 5,000 processes and 2,000 files."""

import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from harness import Bench, Figures
from support import BUILD, workload

RATE = 60_000
PERL = "sub f { $_[0] < 2 ? $_[0] : f($_[0] - 1) + f($_[0] - 2) } $h{$_ % 5000} .= f(12) for 1 .. 6000"
LOST, CORES, WHOLE, LATE, MOST = "lost %", "cores", "whole %", "window late s", "stacks a second"


def record(folder: Path) -> None:
    script = '"$0" burn 200 5000 </dev/null >/dev/null & perl -e "$1"; wait'
    subprocess.run([BUILD / "replay/record", "--cpu", "--unwind", "dwarf", "-F", "999", "-o", folder / "profiles",
                    "--", "sh", "-c", script, workload("paths"), PERL],
                   env=os.environ | {"TAPE": str(folder / "tape")}, check=True, stderr=subprocess.DEVNULL)


def flood(folder: Path, rate: float, seconds: float, unwinders: int) -> Figures:
    command = [BUILD / "replay/flood", folder / "tape", folder, rate, seconds, "--cpu", "-o", "unused",
               "--unwinders", unwinders]
    result = json.loads(subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout)
    return {LOST: 100 - 100 * result["stored"] / result["due"], WHOLE: 100 * result["whole_share"],
            CORES: result["cpu_ns"] / 1e9 / seconds, LATE: result["late_ns"] / 1e9,
            "largest backlog s": result["largest_backlog_bytes"] / result["stack_bytes"] / rate,
            "resident MB": result["rss_bytes"] / 1e6}


def highest_rate(folder: Path, seconds: float, unwinders: int) -> Figures:
    """It has fallen behind once a tenth of the run's stacks are waiting."""
    kept = 0
    for rate in range(80_000, 1_000_000, 10_000):
        if flood(folder, rate, seconds, unwinders)["largest backlog s"] > seconds / 10:
            break
        kept = rate
    return {MOST: kept}


def main() -> None:
    bench = Bench(__doc__)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        record(folder)
        results = bench.compare({f"--unwinders {count}": partial(flood, folder, RATE, bench.size(10, 4), count)
                                 for count in (1, 2)}, f"{RATE:,} stacks a second")
        bench.goal("lost %", max(results.values(LOST, "--unwinders 1")), at_most=0)
        bench.goal("cores", results.median(CORES, "--unwinders 1"), at_most=1)
        bench.compare({f"--unwinders {count}": partial(highest_rate, folder, 3, count) for count in (1, 2)},
                      "the highest rate that it keeps up with, in steps of 10,000")


if __name__ == "__main__":
    main()
