"""What writing a window costs in a directory that holds a week of them, beside an empty one."""

import tempfile
import time
from pathlib import Path

from harness import Bench, Figures
from support import Daemon, Process, workload

WEEK_MINUTES = 7 * 24 * 60
ENDINGS = ["json", "cpu.folded", "cpu.pb.gz", "offcpu.folded", "offcpu.pb.gz"]


def plant(directory: Path, minutes: int) -> None:
    for age in range(1, minutes + 1):
        stem = directory / time.strftime("%Y-%m-%d/%Y%m%dT%H%M%S.000Z", time.gmtime(time.time() - age * 60))
        stem.parent.mkdir(parents=True, exist_ok=True)
        for ending in ENDINGS:
            Path(f"{stem}.{ending}").touch()


def writer_ms(daemon: Daemon) -> float:
    task = next(task for task in Path(f"/proc/{daemon.pid}/task").iterdir()
                if (task / "comm").read_text() == "ebprofd-writer\n")
    return int((task / "schedstat").read_text().split()[0]) / 1e6


def measure(directory: Path, target: Process) -> Figures:
    with Daemon("-p", target.pid, "--keep", "8d", "--interval", "1s", directory=directory) as daemon:
        daemon.started()
        time.sleep(2)
        start_ms = writer_ms(daemon)
        time.sleep(2)
        return {"writer CPU ms, first 2 s": start_ms, "writer CPU ms a window": (writer_ms(daemon) - start_ms) / 2}


def main() -> None:
    bench = Bench(__doc__)
    with tempfile.TemporaryDirectory() as place, Process(workload("split")).ready() as target:
        week, empty = Path(place, "week"), Path(place, "empty")
        plant(week, WEEK_MINUTES)
        results = bench.compare({"empty": lambda: measure(empty, target), "a week": lambda: measure(week, target)})
    bench.goal("against the empty directory", results.ratio("writer CPU ms a window", "a week", "empty"))


if __name__ == "__main__":
    main()
