"""What the tests of PHP, Ruby and Perl share. Each runs on the distribution's interpreter, and on those that
`make test-runtimes` names in EBPROFD_PHPS, EBPROFD_RUBIES and EBPROFD_PERLS."""

import json
import os
import re
import subprocess
import urllib.request
from pathlib import Path
from typing import Sequence

import pytest
from profiles import Folded
from support import EBPROF, ROOT, stat_fields, wait_until

SCRIPTS = ROOT / "tests/workloads/runtimes"
KERNEL = re.compile(r".*_\[k\]")
NATIVE = re.compile(r"(?!.*_\[[jk]\]$).*")


def each(name, variable):
    paths = os.environ.get(variable, f"/usr/bin/{name}").split()
    return pytest.mark.parametrize(name, paths, ids=lambda path: Path(path).parents[1].name)


def play_scene(shop, ebprofd, *options):
    """Profiles a script from its line of input to its end."""
    daemon = ebprofd("-F", 999, "-p", shop.ready().pid, *options)
    shop.send()
    assert shop.wait() == 0
    return daemon.finish()


def wait_until_asleep(pid):
    wait_until(lambda: stat_fields(pid)[0] == "S", "the script to wait")


def script_frames(stack: Sequence[str]) -> list[str]:
    return [frame for frame in stack if frame.endswith("_[j]")]


def functions(stack):
    return [frame.rpartition(" (")[0] for frame in script_frames(stack)]


def rooted(folded, *entries):
    """The stacks that are whole, with every frame of the script from one of these entries."""
    def is_rooted(stack):
        frames = script_frames(stack)
        is_marked = any(frame.startswith(("[missing", "[truncated", "[unknown]_[j]")) for frame in stack)
        return frames and frames[0] in entries and not is_marked

    return folded.select(is_rooted)


def lines_of(folded, function):
    found = (re.fullmatch(rf"{re.escape(function)} \(.*:(\d+)\)_\[j\]", frame) for frame in folded.frames)
    return {int(match[1]) for match in found if match}


def line_with(path, text):
    [number] = [number for number, line in enumerate(path.read_text().split("\n"), 1) if text in line]
    return number


def fetch(url):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()


def main_reason(directory, function):
    """Why the function was blocked, for the most part."""
    command = [EBPROF, "convert", directory, "--kind", "offcpu", "--focus", function, "--where", "state=sleeping",
               "--group-by", "reason"]
    waits = Folded.parse(subprocess.check_output(command))
    return max(waits.roots, key=waits.weight)


def first_finding(directory):
    return json.loads(subprocess.check_output([EBPROF, "explain", "--json", directory]))["findings"][0]


def set_variable(path, name, start):
    """Overwrites the first bytes of an exported variable, in a program or library."""
    listing = subprocess.check_output(["objdump", "--dynamic-syms", "--section-headers", path], text=True)
    address, section = re.search(rf"^(\w+) .* (\.\S+)\s.* {name}$", listing, re.MULTILINE).groups()
    base, offset = re.search(rf" {section} +\w+ +(\w+) +\w+ +(\w+)", listing).groups()
    with open(path, "r+b") as file:
        file.seek(int(address, 16) - int(base, 16) + int(offset, 16))
        file.write(start)


def compiled_values(source, *command):
    """The numbers that a C source gives with VALUE_OF(name, number). It is compiled and not run."""
    macro = '#define VALUE_OF(name, number) __asm__ volatile("# layout " #name " %c0" : : "i"((long)(number)))\n'
    text = subprocess.run([*command, "-w", "-S", "-o-", "-I", ROOT / "src", "-I", ROOT / "include", "-xc", "-"],
                          input=macro + source, text=True, check=True, stdout=subprocess.PIPE).stdout
    return {name: int(number) for name, number in re.findall(r"# layout (\S+) (\d+)", text)}


def assert_layout(own_header, row, their_headers, expressions, *flags):
    """`expressions` gives, for each of our constants or of the fields of `row`, what their headers have for it."""
    def body(values):
        return "void f(void) {" + "".join(f"VALUE_OF({name}, {value});" for name, value in values.items()) + "}"

    ours = {name: name if name.isupper() else f"{row}.{name}" for name in expressions}
    found = compiled_values(f'#include "{own_header}"\n{body(ours)}', "cc", "-O")
    includes = "".join(f"#include <{header}>\n" for header in their_headers)
    theirs = compiled_values(includes + body(expressions), "cc", "-O", *flags)
    assert len(found) == len(ours) and found == theirs, set(theirs.items()) - set(found.items())
