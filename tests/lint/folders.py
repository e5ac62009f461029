"""Holds the layout: which folder of src/ may include which, who may use which library, and the size of a file."""

import re
import sys
from collections.abc import Iterator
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


def faults(path: Path) -> Iterator[str]:
    lines = path.read_text().splitlines()
    if len(lines) > MAX_LINES:
        yield f"{path}: {len(lines)} lines; split it to stay within {MAX_LINES}"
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
