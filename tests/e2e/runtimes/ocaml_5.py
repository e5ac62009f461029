"""OCaml 5, which Debian 12 lacks. `make test-runtimes` names this file, and the compiler's prefix in EBPROFD_OCAML."""

import os
import re
import shutil
from pathlib import Path

from naming import run
from support import ROOT


def test_the_collector_has_its_callers_in_ocaml_and_in_c(spawn, ebprofd, tmp_path):
    prefix = Path(os.environ["EBPROFD_OCAML"])
    source = shutil.copy(ROOT / "tests/workloads/runtimes/garbage.ml", tmp_path)
    run(prefix / "bin/ocamlopt", "-g", "-cc", "gcc", source, "-o", tmp_path / "garbage",
        env={"OCAMLLIB": str(prefix / "lib/ocaml"), "PATH": f"{os.environ['PATH']}:{prefix}/bin"})
    process = spawn(tmp_path / "garbage").ready()
    daemon = ebprofd("--cpu", "-F", 499, "--interval", "1h", "-p", process.pid)

    # The daemon learns of the other stacks from the first samples.
    process.go()
    daemon.cut()
    daemon.cut()
    process.go()
    stacks = daemon.cut().folded()
    assert stacks.share("_start", "main", "caml_start_program", re.compile(r"camlGarbage.turn_\d+")) > 0.95, stacks
    assert stacks.share("main", "caml_call_gc") > 0.2, stacks
