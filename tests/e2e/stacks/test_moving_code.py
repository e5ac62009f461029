"""Code that is moved keeps its own names, and gets no other's."""

import subprocess

import pytest

from naming import PROGRAMS

FAST = ("--cpu", "-F", 999)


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
