"""Reads what the daemon wrote, strictly and with none of the product's code."""

import gzip
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, Callable

Stack = tuple[str, ...]
Frame = str | re.Pattern[str]

UNNAMED = re.compile(r"\[(unknown|.*\+0x[0-9a-f]+)\](_\[.\])?")


def has_chain(stack: Stack, chain: tuple[Frame, ...]) -> bool:
    """Whether the frames occur in this order, from the root; others may lie between them."""
    rest = iter(stack)
    return all(any(frame == wanted if isinstance(wanted, str) else wanted.fullmatch(frame) for frame in rest)
               for wanted in chain)


class Folded:
    def __init__(self, stacks: dict[Stack, int] | None = None) -> None:
        self.stacks = Counter(stacks or {})

    @classmethod
    def parse(cls, data: bytes) -> "Folded":
        text = data.decode("utf-8")
        assert not text or text.endswith("\n"), f"the last line is cut short: {text[-200:]!r}"
        folded = cls()
        for line in text.split("\n")[:-1]:
            match = re.fullmatch(r"([^\x00-\x1f\x7f]+) ([1-9][0-9]*)", line)
            assert match, f"not a folded line: {line[:300]!r}"
            stack = tuple(match[1].split(";"))
            assert all(stack) and stack not in folded.stacks, f"an empty frame or a repeated stack: {line[:300]!r}"
            folded.stacks[stack] = int(match[2])
        return folded

    @classmethod
    def read(cls, path: Path) -> "Folded":
        return cls.parse(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())

    @property
    def total(self) -> int:
        return sum(self.stacks.values())

    @property
    def frames(self) -> set[str]:
        return {frame for stack in self.stacks for frame in stack}

    @property
    def roots(self) -> set[str]:
        """Whose stacks these are. Lost weight is nobody's."""
        return {stack[0] for stack in self.stacks} - {"[lost]"}

    def select(self, wanted: Callable[[Stack], object]) -> "Folded":
        return Folded({stack: weight for stack, weight in self.stacks.items() if wanted(stack)})

    def where(self, *chain: Frame) -> "Folded":
        return self.select(lambda stack: has_chain(stack, chain))

    def without(self, *chain: Frame) -> "Folded":
        return self.select(lambda stack: not has_chain(stack, chain))

    def weight(self, *chain: Frame) -> int:
        return self.where(*chain).total

    def share(self, *chain: Frame) -> float:
        assert self.total, "the profile is empty"
        return self.weight(*chain) / self.total

    def __add__(self, other: "Folded") -> "Folded":
        return Folded(self.stacks + other.stacks)

    def __repr__(self) -> str:
        lines = [f"{weight} {';'.join(stack)[:400]}" for stack, weight in self.stacks.most_common(12)]
        return "\n".join([f"{self.total} in {len(self.stacks)} stacks", *lines])


class Window:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.metadata: dict[str, Any] = json.loads(path.read_text())
        self.start_ns: int = self.metadata["start_ns"]
        self.end_ns: int = self.metadata["end_ns"]
        self.kinds: dict[str, dict[str, Any]] = self.metadata["kinds"]

    @property
    def length_us(self) -> float:
        return (self.end_ns - self.start_ns) / 1000

    def folded(self, kind: str = "cpu") -> Folded:
        plain = self.path.with_suffix(f".{kind}.folded")
        return Folded.read(plain if plain.exists() else self.path.with_suffix(f".{kind}.folded.gz"))

    def __repr__(self) -> str:
        return json.dumps(self.metadata)


def read_windows(directory: Path) -> list[Window]:
    """The complete windows, oldest first."""
    return [Window(path) for path in sorted(directory.glob("[0-9]*/[0-9]*.json"))]


def assert_accounted(windows: list[Window]) -> None:
    """No gap between windows, and the weight written plus the weight reported lost is the weight taken."""
    assert windows, "no window was written"
    for earlier, later in zip(windows, windows[1:]):
        assert earlier.end_ns == later.start_ns, (earlier, later)
    for window in windows:
        for kind, figures in window.kinds.items():
            folded = window.folded(kind)
            assert folded.total == figures["total"] == figures["taken"], (kind, folded.total, window)
            assert folded.weight("[lost]") == sum(figures["lost"].values()), (kind, folded.where("[lost]"), window)
