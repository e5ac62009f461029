"""The daemon on a program with over 200 MB of DWARF, with samples in every one of its compilation units.

A window is late if its files are not written before the next one ends, or if it is longer than an interval.
"""

import re
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from costs import MB, measure
from harness import Bench, Figures
from support import Daemon, Process

FUNCTIONS = 60
TYPES = 1500
INTERVAL_S = 1
LATE_S = INTERVAL_S

MAIN = """
#include <stdio.h>
void (*units[100000])(void);
int unit_count;
volatile long sink;
int main(void) { puts("ready"); fflush(stdout); for (int i = 0;; i++) units[i % unit_count](); }
"""


def unit_source() -> str:
    """Everything is static, so that the one object file can be linked many times over."""
    lines = ["extern void (*units[])(void); extern int unit_count; extern volatile long sink;"]
    lines += [f"struct type{n} {{ {' '.join(f'long field{m};' for m in range(12))} }};" for n in range(TYPES)]
    for n in range(FUNCTIONS):
        lines += [f"static inline void inner{n}(void) {{ for (int i = 0; i < 50; i++) sink += {n}; }}",
                  f"static inline void middle{n}(void) {{ inner{n}(); sink--; inner{n}(); }}",
                  f"__attribute__((noinline)) static void outer{n}(void) {{ middle{n}(); }}"]
    lines += [f"static void run(void) {{ {' '.join(f'outer{n}();' for n in range(FUNCTIONS))} }}",
              "__attribute__((constructor)) static void enlist(void) { units[unit_count++] = run; }"]
    return "\n".join(lines)


def dwarf_bytes(path: Path) -> int:
    sections = subprocess.check_output(["size", "-A", path], text=True)
    return sum(map(int, re.findall(r"^\.debug_(?!str)\w+ +(\d+)", sections, re.MULTILINE)))


def build(folder: Path, least_bytes: float) -> Path:
    (folder / "main.c").write_text(MAIN)
    (folder / "unit.c").write_text(unit_source())
    subprocess.run(["gcc", "-O2", "-g", "-fno-eliminate-unused-debug-types", "-c", "unit.c"], cwd=folder, check=True)
    copies = int(least_bytes / dwarf_bytes(folder / "unit.o")) + 1
    subprocess.run(["gcc", "-O2", "-fuse-ld=lld", "main.c", *["unit.o"] * copies, "-o", "large"],
                   cwd=folder, check=True)
    print(f"   {dwarf_bytes(folder / 'large') / MB:.0f} MB of DWARF in {copies} units")
    return folder / "large"


def altered(program: Path, name: str, flag: str) -> Path:
    subprocess.run(["objcopy", flag, program, program.with_name(name)], check=True)
    return program.with_name(name)


def record(program: Path, windows: int, *flags: str) -> Figures:
    with tempfile.TemporaryDirectory() as folder, Process(program) as target:
        arguments = ["--cpu", "-F", 999, "--interval", f"{INTERVAL_S}s", "-p", target.ready().pid, *flags]
        with Daemon(*arguments, directory=Path(folder)) as daemon:
            daemon.started()
            started = time.monotonic()
            written = daemon.wait_for_windows(windows)
            cost = measure(daemon.pid)
            seconds = time.monotonic() - started
            folded = daemon.stop().folded()
            delays = [window.path.stat().st_mtime - window.end_ns / 1e9 for window in written]
            late = [delay > LATE_S or window.length_us > INTERVAL_S * 1e6 + 1 for window, delay in zip(written, delays)]
            return {
                "peak MB, with the helper": cost.peak_bytes / MB,
                "CPU ms a second": cost.cpu_ns / 1e6 / seconds,
                "longest window delay, s": max(delays),
                "late windows": sum(late),
                "% named": 100 * folded.share(re.compile(r"outer\d+.*")),
                "% with inlines": 100 * folded.share(re.compile(r".*_\[i\]")),
            }


def main() -> None:
    bench = Bench(__doc__)
    windows = 3
    with tempfile.TemporaryDirectory() as folder:
        program = build(Path(folder), bench.size(205 * MB, 60 * MB))
        rivals = {
            "no DWARF": partial(record, altered(program, "bare", "--strip-debug"), windows),
            "DWARF": partial(record, program, windows),
            "no aranges, --lines": partial(record, altered(program, "unlisted", "--remove-section=.debug_aranges"),
                                           windows, "--lines"),
            "compressed": partial(record, altered(program, "packed", "--compress-debug-sections=zstd"), windows),
        }
        results = bench.compare(rivals)

    for figure, bound in ("peak MB, with the helper", 150), ("longest window delay, s", LATE_S), ("late windows", 0):
        bench.goal(f"{figure}, worst", max(max(results.values(figure, name)) for name in rivals), at_most=bound)


if __name__ == "__main__":
    main()
