"""What several groups of tests know about the workloads."""

import os
import re
from pathlib import Path

from profiles import Folded

KERNEL_FRAME = re.compile(r".*_\[k\]")
STATES = {"[sleeping]", "[uninterruptible]", "[stopped]", "[runnable]"}
PATH_BITS = 16
CPUS = sorted(os.sched_getaffinity(0))


def stolen_s():
    """Time that a hypervisor kept from us. A thread's CPU clock leaves it out, though the thread was on the CPU."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def tell(process, line):
    process.send(line)
    return process.report()


def start_thread(process, name):
    return tell(process, f"start {(name if isinstance(name, bytes) else name.encode()).hex()}")


def path_number(stack):
    """Which call path of the `paths` workload this is; None unless it is whole, from main() to leaf()."""
    if "[truncated]" in stack or "main" not in stack or "leaf" not in stack:
        return None
    calls = stack[stack.index("main") + 1:stack.index("leaf")]
    calls = [frame for frame in calls if not frame.endswith("_[i]")]
    if len(calls) != PATH_BITS or set(calls) - {"zero", "one"}:
        return None
    return sum(1 << bit for bit, frame in enumerate(calls) if frame == "one")


def in_user_code(folded):
    """Without the samples of a process in exec or exit, which has no user stack."""
    return folded.select(lambda stack: any(not KERNEL_FRAME.fullmatch(frame) for frame in stack[1:]))


def assert_twins_keep_their_names(folded, least_share=0.95):
    """alpha and omega have different functions at the same addresses."""
    for name, other in [("alpha", "omega"), ("omega", "alpha")]:
        own: Folded = in_user_code(folded.where(name))
        assert not own.where(f"{other}_work").total, own
        assert own.weight("_start", "main", f"{name}_work") >= 20, folded
        assert own.share("[truncated]") <= 1 - least_share, own.where("[truncated]")
