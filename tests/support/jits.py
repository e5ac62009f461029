"""For the tests of code that is made at run time."""

from support import ROOT

WORKLOADS = ROOT / "tests/workloads/runtimes"


def advice(window):
    return " ".join(row["advice"] for row in window.metadata["unnamed"])


def record(ebprofd, pid, *options):
    return ebprofd("--cpu", "-F", 999, "-p", pid, *options)


def profile(ebprofd, process, *options):
    daemon = record(ebprofd, process.pid, *options)
    process.go()
    window, = daemon.stop().windows()
    return window
