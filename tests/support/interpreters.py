"""The Pythons to test: the distribution's, and those that `make test-runtimes` names in EBPROFD_PYTHONS."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

PATHS = os.environ.get("EBPROFD_PYTHONS", "/usr/bin/python3").split()
PY_SPY = os.environ.get("EBPROFD_PY_SPY")


class Python(NamedTuple):
    path: str
    minor: int
    free_threaded: bool
    include: str


def describe(path):
    script = (
        "import sys, sysconfig as c;"
        "print(sys.version_info.minor, c.get_config_var('Py_GIL_DISABLED') or 0, c.get_path('include'))"
    )
    minor, free_threaded, include = subprocess.check_output([path, "-c", script], text=True).strip().split(" ", 2)
    return Python(path, int(minor), free_threaded == "1", include)


each_python = pytest.mark.parametrize("python", list(map(describe, PATHS)), ids=lambda one: Path(one.include).name)
