"""Many files on a mount that has stopped answering cost only their own process's stacks, through a reload too."""

import signal
import sys
from pathlib import Path

import pytest

from profiles import Folded, assert_accounted
from support import ROOT, wait_until, workload

LIBRARY = "void spin(void) { for (volatile int i = 0; i < 1000000; i++); }"
VICTIM = """
import ctypes, sys
libraries = [ctypes.CDLL(f"{sys.argv[1]}/library{number}.so") for number in range(200)]
print("ready", flush=True)
for line in sys.stdin:
    for library in libraries:
        library.spin()
    print("{}", flush=True)
"""


@pytest.mark.sanitized
@pytest.mark.parametrize("ignored", ["any", "close"])
def test_200_dead_files_and_a_reload_leave_the_others_whole(ebprofd, spawn, cgroup, compile_c, tmp_path, ignored):
    if not Path("/dev/fuse").exists():
        pytest.skip("this kernel has no FUSE")
    mount, config = tmp_path / "mount", tmp_path / "ebprofd.conf"
    mount.mkdir()
    config.write_text("cpu\nfrequency = 999\ninterval = 24h\n")
    daemon = ebprofd("--config", config, "--cgroup", cgroup.path)
    victim = spawn(*cgroup.wrap("unshare", "--mount", sys.executable, ROOT / "tests/workloads/silent_fuse.py", mount,
                                compile_c("library.so", LIBRARY, "-shared", "-fPIC"), ignored,
                                sys.executable, "-c", VICTIM, mount))
    victim.report()
    victim.ready().go()
    daemon.cut()
    daemon.signal(signal.SIGHUP)
    daemon.wait_for_log("reloaded")
    wait_until(mount.with_suffix(".ignored").exists, "the daemon to touch the mount")
    victim.go()
    daemon.cut()

    # It begins only now, so that its mappings and its files have yet to be read.
    before = len(daemon.windows())
    spawn(*cgroup.wrap(workload("alpha"))).ready().go()
    daemon.cut()
    newcomer = sum((window.folded() for window in daemon.windows()[before:]), Folded()).where("alpha", "alpha_work")
    assert newcomer.total > 50 and newcomer.share("_start", "main", "alpha_work") >= 0.99, daemon.folded()
    # The kernel lets no process end while one of its threads waits for FUSE.
    victim.close()
    assert_accounted(daemon.stop().windows())
