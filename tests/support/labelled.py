"""Reads a window's pprof file with its labels, without the product's own reader."""

import gzip
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from profiles import Window
from pyroscope import Profile, decode, last

WAITS_FIELD, LONGEST_FIELD = 2001, 2002


class Sample(NamedTuple):
    stack: tuple[str, ...]
    labels: dict[str, str]
    microseconds: int
    waits: int
    longest_us: int


class Samples(list[Sample]):
    @classmethod
    def read(cls, paths: Iterable[Path]) -> "Samples":
        samples = cls()
        for path in paths:
            data = gzip.decompress(path.read_bytes())
            profile = Profile.parse({}, data)
            scale = 1000 if profile.types[0].endswith("/nanoseconds") else 1
            for (stack, labels, value), raw in zip(profile.samples, map(decode, decode(data)[2])):
                samples.append(Sample(stack, labels, value // scale, last(raw[WAITS_FIELD]), last(raw[LONGEST_FIELD])))
        return samples

    def where(self, *frames: str, **labels: str) -> "Samples":
        return Samples(sample for sample in self
                       if set(frames) <= set(sample.stack) and labels.items() <= sample.labels.items())

    def blocked(self) -> "Samples":
        return Samples(sample for sample in self if sample.labels.get("state") not in ("runnable", "running"))

    def by(self, *keys: str) -> Counter[tuple[str | None, ...]]:
        """The weight of each combination of these labels' values."""
        weights: Counter[tuple[str | None, ...]] = Counter()
        for sample in self:
            weights[tuple(map(sample.labels.get, keys))] += sample.microseconds
        return weights

    @property
    def total(self) -> int:
        return sum(sample.microseconds for sample in self)

    @property
    def waits(self) -> int:
        return sum(sample.waits for sample in self)

    @property
    def longest_us(self) -> int:
        return max(sample.longest_us for sample in self)


def samples_of(windows: Iterable[Window], kind: str = "offcpu") -> Samples:
    """`kind` may also be "running", for the profile that --offcpu alone keeps beside its own."""
    suffix = ".running.gz" if kind == "running" else f".{kind}.pb.gz"
    return Samples.read(window.path.with_suffix(suffix) for window in windows)
