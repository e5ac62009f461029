"""Programs that ship with frame pointers, and with neither unwind tables nor symbols."""

import subprocess

import pytest

from support import ROOT

CHROMIUM = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
            "--disable-component-update", "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
FUNCTIONS = 60


def source_with_a_jump_table():
    """Every case is reached only through the table and leads back to it, so no path shows the loop's frame."""
    helpers = "".join(f"FRAME static long step{n}(long v) {{ return leaf(v + {n}) * {n + 2}; }}\n"
                      for n in range(FUNCTIONS))
    cases = "".join(f"case{n}: value = step{n}(value); goto *next[{(n + 1) % FUNCTIONS}];\n" for n in range(FUNCTIONS))
    labels = ", ".join(f"&&case{n}" for n in range(FUNCTIONS))
    return f"""
        #include "{ROOT}/tests/workloads/workload.h"
        static volatile long left = 40000;
        FRAME static long leaf(long v) {{
            for (volatile int i = 0; i < 3000; i++) v++;
            if (!--left) _exit(0);
            return v;
        }}
        {helpers}
        FRAME static void dispatch(long value) {{
            static void *volatile next[] = {{ {labels} }};
            goto *next[0];
            {cases}
        }}
        int main(int argc, char **argv) {{ dispatch(argc); return !argv; }}
    """


@pytest.mark.parametrize("keeps_frame_pointers", [True, False])
def test_frame_pointers_are_followed_only_if_the_program_keeps_them(ebprofd, compile_c, tmp_path, keeps_frame_pointers):
    (tmp_path / "table.c").write_text(source_with_a_jump_table())
    program = compile_c("table", tmp_path / "table.c", "-g0", "-fno-asynchronous-unwind-tables",
                        "-fno-optimize-sibling-calls", f"-f{'no-' * keeps_frame_pointers}omit-frame-pointer")
    stacks = ebprofd("--cpu", "-F", 1999, "--", program, stdin=subprocess.DEVNULL).finish().folded().where("leaf")
    assert stacks.total > 20
    if keeps_frame_pointers:
        assert stacks.share("_start", "main", "dispatch", "leaf") == 1, stacks
    else:
        assert stacks.share("[truncated]", "dispatch", "leaf") == 1, stacks


def test_chromium_is_whole(ebprofd, tmp_path):
    page = ROOT / "tests/workloads/runtimes/busy.html"
    daemon = ebprofd("--cpu", "-F", 199, "--ring-size", "128M", "--", *CHROMIUM, f"--user-data-dir={tmp_path}",
                     page.as_uri(), stdin=subprocess.DEVNULL)
    stacks = daemon.finish().folded()
    assert stacks.total > 100 and stacks.share("[truncated]") < 0.1, stacks.where("[truncated]")
