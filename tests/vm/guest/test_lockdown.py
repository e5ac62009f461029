"""Lockdown lasts until the next boot, so this is the last test of its guest."""

from shell import sh
from support import Daemon


def test_lockdown_is_named_once_it_forbids_reading_the_kernel():
    sh("mount -t securityfs none /sys/kernel/security; echo integrity >/sys/kernel/security/lockdown")
    with Daemon("-f", 0.1) as daemon:
        daemon.finish()

    sh("echo confidentiality >/sys/kernel/security/lockdown; umount /sys/kernel/security")
    with Daemon("--check") as check, Daemon("-f", 0.1) as daemon:
        assert "lockdown=confidentiality" in check.finish(1).output.decode()
        assert "lockdown=confidentiality" in daemon.finish(1).log
