"""Java with no flags: how many stacks are whole and named, and what that costs.

Shares are taken at 999 Hz, and costs with the default settings. EBPROFD_JAVAS names another JVM, of 17 or later.
"""

import os
import subprocess
import tempfile

from harness import Bench, Figures
from jit_watch import measure, watch
from jits import WORKLOADS
from support import BUILD, Process

JETTY = ":".join(f"/usr/share/java/{name}.jar" for name in
                 ["jetty9-server", "jetty9-util", "jetty9-http", "jetty9-io", "servlet-api"])
JAVA = [os.environ.get("EBPROFD_JAVAS", "java").split()[0], "-Xmx256m", "-cp",
        f"{BUILD}/bench/java:{BUILD}/workloads/java:{JETTY}"]


def compile_sources(seconds: float, at_high_rate: bool) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        with Process(*JAVA, "Services", "javac", folder, *WORKLOADS.glob("*.java")) as java:
            return watch(java.ready().pid, seconds, at_high_rate)


def serve(seconds: float, at_high_rate: bool) -> Figures:
    with Process(*JAVA, "Services", "jetty", stderr=subprocess.DEVNULL) as java:
        url = f"http://127.0.0.1:{java.ready().report()}/bread"
        with Process("wrk", "-t1", "-c16", "-d1h", url, stdout=subprocess.DEVNULL):
            return watch(java.pid, seconds, at_high_rate)


def churn(seconds: float, at_high_rate: bool) -> Figures:
    with Process(*JAVA, "-XX:ReservedCodeCacheSize=4m", "-XX:+UseSerialGC", "Bakery", "churn", 3600) as java:
        java.ready().send()
        return watch(java.pid, seconds, at_high_rate)


def main() -> None:
    bench = Bench(__doc__)
    measure(bench, "javac", compile_sources)
    measure(bench, "Jetty", serve)
    measure(bench, "a 4 MB code cache, and classes unloaded", churn, whole_percent=None)


if __name__ == "__main__":
    main()
