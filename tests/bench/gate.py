"""How often `ebprof check` errs, five runs a side, on real recordings of a program that does fixed work."""

import subprocess
import tempfile
from pathlib import Path

from harness import Bench
from support import EBPROF, daemon_command, workload

TRIALS = 20
RUNS = 5
RATE_HZ = 999


def record(path: Path, hot_percent: int) -> Path:
    command = daemon_command("-f", "-F", RATE_HZ, "--", workload("fixed_work"), hot_percent)
    path.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    return path


def fails(base: tuple[Path, ...], new: tuple[Path, ...]) -> bool:
    result = subprocess.run([EBPROF, "check", "--base", *base, "--new", *new], capture_output=True, text=True)
    assert result.returncode in (0, 1), result.stderr
    return result.returncode == 1


bench = Bench(__doc__)
trials, false_alarms, caught = bench.size(TRIALS, 2), 0, 0
with tempfile.TemporaryDirectory() as folder:
    for _ in range(trials):
        old, same, slower = zip(*([record(Path(folder, f"{side}.{run}"), percent)
                                   for side, percent in enumerate((100, 100, 130))] for run in range(RUNS)))
        false_alarms += fails(old, same)
        caught += fails(old, slower)
bench.goal(f"false alarms in {trials}", false_alarms, at_most=trials / 20)
bench.goal(f"a hot function 30% slower, caught in {trials}", caught, at_least=trials * 19 / 20)
