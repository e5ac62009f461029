"""Tests of what `make rpm` leaves in build/release. They need root, and change nothing outside their own folders."""

import contextlib
import platform
import subprocess

import pytest

from support import ROOT

VERSION = (ROOT / "VERSION").read_text().strip()


@pytest.fixture(scope="session")
def released():
    """released(ENDING) is the file for this machine. A guest has it among its extra files."""

    def find(ending):
        pattern = f"ebprofd-{VERSION}-*{platform.machine()}{ending}"
        [path] = [*ROOT.glob(f"build/release/{pattern}"), *ROOT.glob(f"build/vm/extra/{pattern}")]
        return path

    return find


@pytest.fixture(scope="session")
def unpacked(released, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    subprocess.run(["tar", "-xf", released(".tar.gz"), "--strip-components=1", "-C", folder], check=True)
    return folder


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack
