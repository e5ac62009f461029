"""Tests of what `make rpm` leaves in build/release. They need root, and change nothing outside their own folders."""

import contextlib
import platform
import tarfile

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
    with tarfile.open(released(".tar.gz")) as archive:
        archive.extractall(folder)
    [top] = folder.iterdir()
    return top


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack
