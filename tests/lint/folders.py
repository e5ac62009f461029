"""Holds the layout: which folder of src/ may include which, who may use which library, and the size of a file."""

import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

MAX_LINES = 500

# Besides itself, base and include/, a folder may use only these. A row also serves the folders beneath it.
USES = {
    "base": "",
    "cli": "",
    "machine": "",
    "wire": "",
    "helper": "wire machine",
    "kernel": "",
    "cgroup": "",
    "process": "",
    "target": "process",
    "object": "wire machine target process",
    "unwind": "machine object",
    "runtime": "machine object process profile target unwind",
    "options": "cli kernel profile",
    "resolve": "kernel object options process profile runtime target unwind",
    "alloc": "kernel object process resolve store target",
    "account": "events kernel process profile resolve",
    "export": "account cgroup events kernel object options profile resolve runtime store",
    "pipeline": "account alloc cgroup events export kernel object options resolve runtime store target",
    "profile": "",
    "events": "profile",
    "format": "profile",
    "store": "analysis events format profile",
    "analysis": "events profile",
    "web": "",
    "render": "analysis cli events profile web",
    "serve": "analysis cli events format profile render store",
    "push": "cli format profile store",
    "ebprofd": "analysis cgroup cli events format kernel object options pipeline profile render store",
    "ebprof": "analysis cli events format helper object profile push render serve store",
}

# The daemon is privileged, so it may start the helper but never call the parsers that run there.
EXCEPTIONS = {("src/ebprofd/main.c", "helper/keeper.h")}
# These lists of names hold no code.
EXCEPTIONS |= {(f"src/analysis/activity/{name}.c", "runtime/known_frames.h") for name in ["clues", "site"]}

LIBRARY_USERS = {
    "bpf/": {"kernel"},
    "curl/": {"push", "ebprof"},
    "microhttpd.h": {"serve"},
    "libelf.h": {"helper"},
    "gelf.h": {"helper"},
    "dwarf.h": {"helper", "unwind"},
    "elfutils/libdw": {"helper"},
}

# Only a runtime's own folder, and the two tables, may name it in code. Comments and texts for people may.
RUNTIME_NAME = re.compile(r"(?i)(?<![a-z0-9])(python|jvm|hotspot|v8|php|ruby|perl|dotnet|erlang|goroutine|is_go)"
                          r"(?![a-z0-9])")
MAY_NAME_RUNTIMES = {
    "src/runtime/*/*", "include/abi/runtimes.h", "include/abi/walkers.h", "src/runtime/known_frames.h",
    # Go's table of functions is a file format, and so are other profilers' files.
    "src/helper/*", "src/format/*",
}
# These name one thing each.
MAY_NAME = {
    "jvm": ["src/options/*", "src/resolve/runtimes.c", "src/pipeline/recorder.c"],  # the flag --jvm-maps
    # What the helper found: the file's code has no .eh_frame, and moves its stacks.
    "is_go": ["src/wire/facts.h", "src/object/*", "src/unwind/walk.c", "src/alloc/*", "src/runtime/capture.c"],
    # How much of a stack to copy must be known at a process's first sample, before the daemon has seen its files.
    # Goroutines' waits are a kind of profile, with verdicts of its own.
    "goroutine": ["bpf/core/stack_copy.h", "include/abi/records.h", "src/analysis/*", "src/render/text/*"],
}
NOT_CODE = re.compile(r"""/\*.*?\*/|//[^\n]*|'(\\.|[^'\\])'|(?<!#include )"(\\.|[^"\\\n])*\"""", re.DOTALL)

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def include_fault(path: Path, header: str) -> str | None:
    folder, used = path.parts[1], header.split("/")[0]
    if ".." in Path(header).parts:
        return f'include "{header}" by its folder, not by a relative path'
    for prefix, users in LIBRARY_USERS.items():
        if header.startswith(prefix) and folder not in users:
            return f"only {' and '.join(sorted(users))} may include {header}"
    if used in USES and used not in {folder, "base", *USES[folder].split()} and (str(path), header) not in EXCEPTIONS:
        return f"src/{folder} may not use src/{used}"
    return None


def runtime_faults(path: Path) -> Iterator[str]:
    if path.parts[0] == "tests" or any(fnmatch(str(path), pattern) for pattern in MAY_NAME_RUNTIMES):
        return
    code = NOT_CODE.sub(lambda match: "\n" * match[0].count("\n"), path.read_text())
    for number, line in enumerate(code.splitlines(), 1):
        for name in RUNTIME_NAME.findall(line):
            if not any(fnmatch(str(path), pattern) for pattern in MAY_NAME.get(name.lower(), [])):
                yield f"{path}:{number}: only its own folder of src/runtime may name {name}; extend runtime/runtime.h"


def faults(path: Path) -> Iterator[str]:
    lines = path.read_text().splitlines()
    if len(lines) > MAX_LINES:
        yield f"{path}: {len(lines)} lines; split it to stay within {MAX_LINES}"
    yield from runtime_faults(path)
    if path.parts[0] != "src":
        return
    if path.parts[1] not in USES:
        yield f"{path}: src/{path.parts[1]} has no row in {__file__}"
        return
    for number, line in enumerate(lines, 1):
        if (match := INCLUDE.match(line)) and (fault := include_fault(path, match[1])):
            yield f"{path}:{number}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for name in sys.argv[1:] for fault in faults(Path(name))) or 0)
