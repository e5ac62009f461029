"""Runs rivals in alternating rounds, and prints medians, spread, ratios and goals.

    bench = Bench(__doc__)
    results = bench.compare({"ebprofd": ours, "perf": theirs})      # each returns {"CPU s": 0.4, ...}
    bench.goal("CPU against perf", results.ratio("CPU s", "ebprofd", "perf"), at_most=0.2)

A missed goal is printed and does not fail the run: figures are for people to read, as machines are noisy.
"""

import argparse
import json
import math
import os
import platform
import signal
import statistics
import sys
from pathlib import Path
from typing import Callable, Mapping, NamedTuple, Sequence, TypeVar

from support import BUILD

LEAST_ROUNDS = 5

Figures = Mapping[str, float]
Size = TypeVar("Size")


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


class Estimate(NamedTuple):
    """A mean, and half the width of its 95% confidence interval."""
    mean: float
    margin: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        count = len(values)
        if count < 2:
            return cls(values[0], math.inf)
        # Student's t, to within 2% from five values up.
        factor = 1.96 + 2.37 / (count - 1) + 3.6 / (count - 1) ** 2
        return cls(statistics.fmean(values), factor * statistics.stdev(values) / math.sqrt(count))

    def over(self, other: "Estimate") -> "Estimate":
        ratio = self.mean / other.mean
        return Estimate(ratio, math.hypot(self.margin, ratio * other.margin) / abs(other.mean))

    def __str__(self) -> str:
        return f"{number(self.mean)} ± {number(self.margin)}"


class Results:
    def __init__(self, rounds: dict[str, list[Figures]]) -> None:
        self.rounds = rounds

    def values(self, figure: str, rival: str) -> list[float]:
        return [figures[figure] for figures in self.rounds[rival] if figure in figures]

    def median(self, figure: str, rival: str) -> float:
        return statistics.median(self.values(figure, rival))

    def added(self, figure: str, rival: str, baseline: str) -> float:
        """The median of the differences within each round, which cancels slow drift."""
        return statistics.median(a - b for a, b in zip(self.values(figure, rival), self.values(figure, baseline)))

    def ratio(self, figure: str, rival: str, peer: str, baseline: str | None = None) -> float:
        ours, theirs = (self.added(figure, name, baseline) if baseline else self.median(figure, name)
                        for name in (rival, peer))
        return ours / theirs if theirs > 0 else float("nan")

    def show(self) -> None:
        print(f"  {'':30}{'':26}{'median':>10}  {'least to most':24}{'to first':>8}")
        for figure in dict.fromkeys(name for rounds in self.rounds.values() for name in rounds[0]):
            rivals = [rival for rival in self.rounds if self.values(figure, rival)]
            for rival in rivals:
                values = self.values(figure, rival)
                spread = f"{number(min(values))} to {number(max(values))}"
                ratio = "" if rival == rivals[0] or not self.median(figure, rivals[0]) else \
                    f"{self.ratio(figure, rival, rivals[0]):.2f}"
                print(f"  {figure if rival == rivals[0] else '':30}{rival:26}"
                      f"{number(statistics.median(values)):>10}  {spread:24}{ratio:>8}", flush=True)


class Bench:
    def __init__(self, description: str | None, parser: argparse.ArgumentParser | None = None,
                 rounds: int = LEAST_ROUNDS) -> None:
        parser = parser or argparse.ArgumentParser()
        parser.description = description
        parser.add_argument("--rounds", type=int, default=rounds)
        parser.add_argument("--quick", action="store_true", help="one small round, to see that it runs")
        self.arguments = parser.parse_args()
        self.quick: bool = self.arguments.quick
        if self.arguments.rounds < LEAST_ROUNDS:
            parser.error(f"a median needs at least {LEAST_ROUNDS} rounds; use --quick for a trial")
        self.rounds: int = 1 if self.quick else self.arguments.rounds
        # So that a benchmark that is ended still ends what it started.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        self.name = Path(sys.argv[0]).stem
        self.record: list[object] = []
        print(f"\n== {self.name}: {(description or '').strip().splitlines()[0]}")
        print(f"   Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} CPUs, "
              f"load {os.getloadavg()[0]:.1f}; "
              + ("a trial, not a measurement" if self.quick else f"{self.rounds} rounds"), flush=True)

    def size(self, full: Size, quick: Size) -> Size:
        return quick if self.quick else full

    def compare(self, rivals: Mapping[str, Callable[[], Figures]], title: str = "") -> Results:
        """Every other round runs in reverse, so that no rival always follows the same one."""
        rounds: dict[str, list[Figures]] = {name: [] for name in rivals}
        for index in range(self.rounds):
            for name in list(rivals)[::-1 if index % 2 else 1]:
                rounds[name].append(rivals[name]())
        return self.report(rounds, title)

    def together(self, run: Callable[[], Mapping[str, Figures]], title: str = "") -> Results:
        """For rivals that watch the same run of a program, and so meet the same noise."""
        runs = [run() for _ in range(self.rounds)]
        return self.report({name: [figures[name] for figures in runs] for name in runs[0]}, title)

    def report(self, rounds: dict[str, list[Figures]], title: str) -> Results:
        print(f"\n{title}")
        results = Results(rounds)
        results.show()
        self.keep({"title": title, "rounds": rounds})
        return results

    def goal(self, what: str, value: float, at_most: float | None = None, at_least: float | None = None) -> None:
        """With no bound, a figure that follows from the others."""
        verdict = ""
        if at_most is not None:
            verdict = f" (at most {number(at_most)}: {'met' if value <= at_most else 'MISSED'})"
        if at_least is not None:
            verdict = f" (at least {number(at_least)}: {'met' if value >= at_least else 'MISSED'})"
        print(f"  -> {what}: {number(value)}{verdict}", flush=True)
        self.keep({"goal": what, "value": value, "at_most": at_most, "at_least": at_least})

    def estimate(self, what: str, value: Estimate, at_most: float | None = None) -> None:
        verdict = ""
        if at_most is not None:
            is_open = abs(value.mean - at_most) < value.margin
            verdict = f" (at most {number(at_most)}: {'met' if value.mean <= at_most else 'MISSED'}" \
                      f"{', within the interval' if is_open else ''})"
        print(f"  -> {what}: {value}{verdict}", flush=True)
        self.keep({"goal": what, "value": value.mean, "margin": value.margin, "at_most": at_most})

    def control(self, value: Estimate) -> None:
        """Nothing against nothing. Unless it reads zero, the other figures of the run are not to be trusted."""
        verdict = "reads zero" if abs(value.mean) <= value.margin else "DOES NOT READ ZERO; run it again"
        print(f"  -> the control, nothing against nothing: {value} ({verdict})", flush=True)
        self.keep({"control": value.mean, "margin": value.margin})

    def keep(self, entry: object) -> None:
        self.record.append(entry)
        (BUILD / "bench").mkdir(parents=True, exist_ok=True)
        (BUILD / "bench" / f"{self.name}.json").write_text(json.dumps(self.record, indent=1))
