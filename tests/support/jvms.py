"""The JVMs to test: the distribution's, and those that `make test-runtimes` names in EBPROFD_JAVAS."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from support import BUILD

CLASSES = BUILD / "workloads/java"
MISSING = "[missing Java frames]"


class Java(NamedTuple):
    home: Path
    version: int

    def command(self, *flags, tool="java"):
        return [self.home / "bin" / tool, *flags]


def describe(program):
    said = subprocess.run([program, "-fullversion"], capture_output=True, text=True, check=True).stderr
    return Java(Path(program).resolve().parents[1], int(re.findall(r'"(?:1\.)?(\d+)', said)[0]))


# A guest's packages are unpacked and not set up, so it has no `java` on its path.
USUAL = shutil.which("java") or str(max(Path("/usr/lib/jvm").glob("*/bin/java")))
JAVAS = [describe(path) for path in os.environ.get("EBPROFD_JAVAS", USUAL).split()]
each_java = pytest.mark.parametrize("java", JAVAS, ids=lambda one: f"java{one.version}")


def methods(stack):
    """The Java methods of a stack, without the JVM's stubs and the classes that it makes for lambdas and handles."""
    names, is_java = [], False
    for frame in stack:
        is_java = frame.endswith("_[j]") or (is_java and frame.endswith("_[i]"))
        names += [frame[:-4]] * is_java
    return [name for name in names if not re.search(r"^Stub:|\$\$Lambda|LambdaForm\$|\$Holder\.", name)]


def whole(folded):
    return folded.select(lambda stack: not {MISSING, "[truncated]", "[unknown]_[j]"} & set(stack))


def disguise(jvm):
    """Makes a running JVM claim to be Java 99."""
    base, library = re.search(r"^(\w+)-.* (/.*/libjvm\.so)$", Path(f"/proc/{jvm.pid}/maps").read_text(), re.M).groups()
    symbols = subprocess.check_output(["nm", "--no-sort", library], text=True)
    offset = re.search(r"^(\w+) . _ZN19Abstract_VM_Version17_vm_major", symbols, re.M)[1]
    with open(f"/proc/{jvm.pid}/mem", "wb") as memory:
        memory.seek(int(base, 16) + int(offset, 16))
        memory.write(bytes([99]))
    return jvm
