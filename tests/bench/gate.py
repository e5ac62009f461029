"""How often `ebprof check` errs, five runs a side, on real recordings of a program that does fixed work."""

import subprocess
import tempfile
from pathlib import Path

from harness import Bench
from support import EBPROF, daemon_command, workload

TRIALS = 20
RUNS = 5
RATE_HZ = 999
HOT_PERCENT = {"old": 100, "same": 100, "slower": 130}


def record(folder: Path) -> None:
    """The sides take turns, and each run leaves SIDE.RUN.folded. Starting the daemon takes longer than a run, so one
    records them all, and tells them apart by the name of the link through which each was started."""
    runs = {f"{side}.{run}": percent for run in range(RUNS) for side, percent in HOT_PERCENT.items()}
    for name in runs:
        (folder / name).symlink_to(workload("fixed_work"))
    script = " && ".join(f"./{name} {percent}" for name, percent in runs.items())
    lines = subprocess.run(daemon_command("-f", "-F", RATE_HZ, "--", "sh", "-c", script), cwd=folder,
                           capture_output=True, text=True, check=True).stdout.splitlines(keepends=True)
    for name in runs:
        (folder / f"{name}.folded").write_text(
            "".join("fixed_work" + line.removeprefix(name) for line in lines if line.startswith(f"{name};")))


def regresses(folder: Path, side: str) -> bool:
    result = subprocess.run([EBPROF, "check", "--base", *folder.glob("old.*.folded"),
                             "--new", *folder.glob(f"{side}.*.folded")], capture_output=True, text=True)
    assert result.returncode in (0, 1), result.stderr
    return result.returncode == 1


def main() -> None:
    bench = Bench(__doc__)
    trials, false_alarms, caught = bench.size(TRIALS, 2), 0, 0
    for _ in range(trials):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            record(folder)
            false_alarms += regresses(folder, "same")
            caught += regresses(folder, "slower")
    bench.goal(f"false alarms in {trials}", false_alarms, at_most=trials / 20)
    bench.goal(f"a hot function 30% slower, caught in {trials}", caught, at_least=trials * 19 / 20)


if __name__ == "__main__":
    main()
