"""Asks `ebprof symbolize` and independent tools about the addresses of a file."""

import functools
import gzip
import json
import os
import random
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from profiles import Folded
from support import EBPROF, ROOT

PROGRAMS = ROOT / "tests/workloads/programs"
NAMED = ROOT / "build/named"
# No tool here may ask a public server for debug files.
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("DEBUGINFOD")}


class Frame(NamedTuple):
    name: str
    file: str = ""
    line: int = 0


class Symbol(NamedTuple):
    name: str
    start: int
    size: int


def run(*command, stdin=None, env=None, cwd=None):
    done = subprocess.run([str(word) for word in command], input=stdin, text=True, capture_output=True, cwd=cwd,
                          env=ENVIRONMENT | (env or {}))
    assert done.returncode == 0, f"{command}: status {done.returncode}\n{done.stderr}"
    return done.stdout


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path))[1]


def by_build_id(directory, path):
    """Where the debug file of `path` belongs beneath a debug directory."""
    digits = build_id(path)
    place = Path(directory, ".build-id", digits[:2], f"{digits[2:]}.debug")
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def functions(path):
    rows = [line.split(maxsplit=3) for line in run("llvm-nm", "--defined-only", "-S", path).splitlines()]
    return [Symbol(row[3], int(row[0], 16), int(row[1], 16)) for row in rows
            if len(row) == 4 and row[2] in "TtWi" and int(row[1], 16)]


def function(path, name):
    return next(symbol for symbol in functions(path) if symbol.name == name)


def addresses_of(symbol):
    return range(symbol.start, symbol.start + symbol.size)


def draw_addresses(symbols, count):
    """Different addresses, evenly over the code."""
    sized = {symbol.start: symbol for symbol in symbols}
    return random.Random(1).sample(sorted({a for symbol in sized.values() for a in addresses_of(symbol)}), count)


def file_offsets(path, addresses):
    segments = [[int(number, 16) for number in row]
                for row in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", path))]
    return [next(offset + address - start for offset, start, size in segments if 0 <= address - start < size)
            for address in addresses]


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7f | 0x80]) + varint(number >> 7)


def message(*fields):
    return b"".join(varint(tag << 3) + varint(value) if isinstance(value, int)
                    else varint(tag << 3 | 2) + varint(len(value)) + value for tag, value in fields)


def write_pprof(path, program, addresses, module=None):
    """One nameless sample at each address. Its number, counted from 1, is in the name of its root frame."""
    strings = ["", "samples", "count", str(module or program), build_id(program)]
    fields = [(1, message((1, 1), (2, 2))), (3, message((1, 1), (3, 1 << 40), (5, 3), (6, 4)))]
    for number, offset in enumerate(file_offsets(program, addresses), 1):
        fields += [(5, message((1, number), (2, len(strings)))),
                   (4, message((1, 2 * number), (4, message((1, number))))),
                   (4, message((1, 2 * number + 1), (2, 1), (3, offset))),
                   (2, message((1, 2 * number + 1), (1, 2 * number), (2, 1)))]
        strings.append(f"sample{number}")
    path.write_bytes(gzip.compress(message(*fields, *((6, text.encode()) for text in strings)), 1))
    return path


@functools.cache
def parse_frame(text):
    name, file, line = re.fullmatch(r"(.*?)(?: \(([\w.<>+-]+)(?::(\d+))?\))?(?:_\[i\])?", text).groups()
    return Frame(name, file, int(line)) if line else Frame(name)


def symbolize(directory, program, addresses, *flags, module=None, env=None):
    """The frames of each address, innermost first; none where it has no name."""
    profile = write_pprof(directory / "addresses.pb.gz", program, addresses, module)
    folded = Folded.parse(run(EBPROF, "symbolize", "--lines", profile, *flags, env=env).encode())
    stacks = sorted(folded.stacks, key=lambda stack: int(stack[0].removeprefix("sample")))
    assert len(stacks) == folded.total == len(addresses)
    for stack in stacks:
        assert [frame.endswith("_[i]") for frame in stack[1:]] == [False] + [True] * (len(stack) - 2), stack
    return [[] if "+0x" in stack[1] else [parse_frame(text) for text in reversed(stack[1:])] for stack in stacks]


def llvm_symbolize(program, addresses):
    answers = run("llvm-symbolizer", "--output-style=JSON", "--no-demangle", "-e", program,
                  stdin="".join(f"{address:#x}\n" for address in addresses))
    return [[Frame(frame["FunctionName"], Path(frame["FileName"]).name if frame["Line"] else "", frame["Line"])
             for frame in json.loads(answer)["Symbol"]] for answer in answers.splitlines()]


def source_line(path, text):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)
