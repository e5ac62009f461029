"""Code that is moved keeps its own names, and gets no other's."""

import mmap
import re
import struct
import subprocess
import zipfile

import pytest

from naming import PROGRAMS, run
from support import workload

FAST = ("--cpu", "-F", 999)
LOADER = PROGRAMS / "homemade_loader.c"
# With the head of one extra field.
ZIP_HEADER_BYTES = 34


@pytest.mark.parametrize("is_attached", [False, True], ids=["command", "attached"])
@pytest.mark.parametrize("way", [(), ("mremap",)], ids=["mmap", "mremap"])
def test_code_copied_into_huge_pages_keeps_its_names_and_callers(ebprofd, spawn, compile_c, way, is_attached):
    program = compile_c("huge_text", PROGRAMS / "huge_text.c", "-fno-toplevel-reorder", "-no-pie")
    if is_attached:
        target = spawn(program, *way).ready()
        daemon = ebprofd(*FAST, "-p", target.pid)
        target.send()
    else:
        daemon = ebprofd(*FAST, "--", program, *way, stdin=subprocess.DEVNULL)

    folded = daemon.finish().folded()
    assert folded.share("_start", "main", "copied_caller", "copied_leaf") > 0.9, folded


def build_library(compile_c, name, *flags):
    return compile_c(f"{name}.so", LOADER, f"-DLIBRARY={name}", "-shared", "-fPIC", "-nostdlib", "-Wl,-e,enter", *flags)


def test_each_library_in_a_zip_archive_has_its_own_names_and_callers(ebprofd, compile_c, tmp_path):
    offsets = []
    with open(tmp_path / "app.zip", "wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name in "first", "second":
            member = zipfile.ZipInfo(f"{name}.so")
            start = file.tell() + ZIP_HEADER_BYTES + len(member.filename)
            padding = -start % mmap.PAGESIZE
            member.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            archive.writestr(member, build_library(compile_c, name).read_bytes())
            offsets.append(start + padding)

    daemon = ebprofd(*FAST, "--", compile_c("loader", LOADER), "archive", tmp_path / "app.zip", *offsets,
                     stdin=subprocess.DEVNULL).finish()
    for name in "first", "second":
        assert daemon.folded().share("_start", "main", "run_library", "enter", name) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("protection", [mmap.PROT_EXEC, mmap.PROT_EXEC | mmap.PROT_WRITE], ids=["fixed", "writable"])
@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_code_moved_to_a_librarys_place_does_not_get_its_names(ebprofd, spawn, cgroup, compile_c, frames, protection):
    command = compile_c("loader", LOADER, frames), "move", build_library(compile_c, "unloaded", frames)
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path)
    program = spawn(*cgroup.wrap(*command, mmap.PROT_READ | protection)).ready()
    daemon.catch_up()
    program.go()
    folded = daemon.stop().folded()

    assert folded.weight("run_library", "enter", "unloaded") > 150, folded
    assert folded.weight("[unknown]_[j]") > 150 and not folded.weight("run_moved", "unloaded"), folded


@pytest.mark.parametrize("is_attached", [False, True], ids=["command", "attached"])
def test_a_program_started_through_the_loader_has_its_own_name(ebprofd, spawn, is_attached):
    loader = re.search(r"interpreter: (.*)]", run("readelf", "-l", workload("alpha")))[1]
    if is_attached:
        program = spawn(loader, workload("alpha")).ready()
        daemon = ebprofd(*FAST, "--group-by", "process,thread", "-p", program.pid)
        program.go()
        daemon.stop()
    else:
        daemon = ebprofd(*FAST, "--group-by", "process,thread", "--", loader, workload("alpha"), 100).finish()
    assert {stack[:2] for stack in daemon.folded().where("alpha_work").stacks} == {("alpha", "alpha")}
