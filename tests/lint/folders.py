"""Holds the layout: which folder of src/ may include which, who may use which library, and the size of a file."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

MAX_LINES = 500

# Besides itself, base and include/, a folder may use only these.
LIBRARY_USES: dict[str, set[str]] = {
    "base": set(),
    "kernel": set(),
    "proc": set(),
    "object": set(),
    "profile": set(),
    "runtime": {"proc", "object"},
    "unwind": {"proc", "object"},
    "symbolize": {"proc", "object", "runtime", "profile"},
    "format": {"profile"},
    "store": {"format", "profile"},
    "report": {"profile"},
    "net": {"store", "report", "format", "profile"},
}
USES = LIBRARY_USES | {"ebprofd": set(LIBRARY_USES) - {"net"}, "ebprof": set(LIBRARY_USES) - {"kernel"}}

LIBRARY_USERS = {"bpf/": {"kernel"}, "curl/": {"net", "ebprof"}, "microhttpd.h": {"net", "ebprof"}}

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def include_fault(folder: str, header: str) -> str | None:
    if ".." in Path(header).parts:
        return f'include "{header}" by its folder, not by a relative path'
    for prefix, users in LIBRARY_USERS.items():
        if header.startswith(prefix) and folder not in users:
            return f"only {' and '.join(sorted(users))} may include {header}"
    used = header.split("/")[0]
    if used in USES and used not in USES[folder] | {folder, "base"} and not Path("include", header).exists():
        return f"src/{folder} may not use src/{used}"
    return None


def faults(path: Path) -> Iterator[str]:
    lines = path.read_text().splitlines()
    if len(lines) > MAX_LINES:
        yield f"{path}: {len(lines)} lines; split it to stay within {MAX_LINES}"
    if path.parts[0] != "src":
        return
    folder = path.parts[1]
    if folder not in USES:
        yield f"{path}: src/{folder} has no row in {__file__}"
        return
    for number, line in enumerate(lines, 1):
        if (match := INCLUDE.match(line)) and (fault := include_fault(folder, match[1])):
            yield f"{path}:{number}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for name in sys.argv[1:] for fault in faults(Path(name))) or 0)
