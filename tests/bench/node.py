"""Node with no flags: how many stacks are whole and named, and what that costs.

The TypeScript compiler is the one that `make lint` installs, or EBPROFD_TSC. Shares are taken at 999 Hz, and costs with
the default settings.
"""

import os
import subprocess

from harness import Bench, Figures
from jit_watch import measure, watch
from support import BUILD, ROOT, Process

NODE = os.environ.get("EBPROFD_NODES", "node").split()[0]
TSC = os.environ.get("EBPROFD_TSC") or BUILD / "lint/node/node_modules/typescript/lib/tsc.js"
KITCHEN = ROOT / "tests/workloads/runtimes/kitchen.js"
# Compiles the page's scripts again and again, each time with a new copy of the compiler.
COMPILE = """process.argv.splice(1, 9, "tsc", "--allowJs", "--checkJs", "--noEmit", "--target", "es2022", %r);
process.exit = () => {}; require("fs").writeSync(1, "ready\\n"); console.log = process.stdout.write = () => {};
for (;;) { require(%r); require.cache[%r] = undefined }"""


def compile_scripts(seconds: float, at_high_rate: bool) -> Figures:
    with Process(NODE, "-e", COMPILE % (str(ROOT / "src/web/viewer.js"), str(TSC), str(TSC))) as node:
        return watch(node.ready().pid, seconds, at_high_rate)


def serve(seconds: float, at_high_rate: bool) -> Figures:
    with Process(NODE, KITCHEN, "serve") as node:
        url = f"http://127.0.0.1:{node.ready().go()}/file"
        with Process("wrk", "-t1", "-c16", "-d1h", url, stdout=subprocess.DEVNULL):
            return watch(node.pid, seconds, at_high_rate)


def churn(seconds: float, at_high_rate: bool) -> Figures:
    with Process(NODE, "--stress-compaction", KITCHEN, "churn", 3600) as node:
        node.ready().send()
        return watch(node.pid, seconds, at_high_rate)


def main() -> None:
    bench = Bench(__doc__)
    measure(bench, "tsc", compile_scripts)
    measure(bench, "an HTTP server", serve)
    measure(bench, "--stress-compaction", churn, whole_percent=None)


if __name__ == "__main__":
    main()
