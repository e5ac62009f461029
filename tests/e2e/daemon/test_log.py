"""A stderr that nobody reads holds nothing up."""

import contextlib
import os
import pty
import signal
import termios

import pytest

from support import wait_until, workload


def full_pipe():
    ours, theirs = os.pipe()
    os.set_blocking(theirs, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(theirs, b"\n" * 4096)
    os.set_blocking(theirs, True)
    return ours, theirs


def stopped_terminal():
    """As after Ctrl-S. The status line is written to a terminal four times a second."""
    ours, theirs = pty.openpty()
    termios.tcflow(theirs, termios.TCOOFF)
    return ours, theirs


@pytest.fixture
def unread(bpf, cleanup, launch, spawn):
    def start(make_stderr):
        ours, theirs = make_stderr()
        cleanup.callback(os.close, ours)
        cleanup.callback(os.close, theirs)
        target = spawn(workload("stay"), "sleep").ready()
        return launch("--verbose", "--interval", "1s", "-p", target.pid, stderr=theirs), ours

    return start


@pytest.mark.parametrize("make_stderr", [full_pipe, stopped_terminal])
def test_windows_are_written_and_sigterm_is_obeyed(unread, make_stderr):
    daemon, _ = unread(make_stderr)
    before = len(daemon.wait_for_windows(3))
    daemon.signal(signal.SIGTERM)

    assert daemon.popen.wait(2) == 0
    assert len(daemon.windows()) > before


def test_a_reader_that_comes_late_gets_all_the_lines_in_order(unread):
    daemon, ours = unread(full_pipe)
    daemon.wait_for_windows(1)
    os.set_blocking(ours, False)
    log = bytearray()

    def has_read(text):
        with contextlib.suppress(BlockingIOError):
            log.extend(os.read(ours, 1 << 20))
        return text in log

    wait_until(lambda: has_read(b"profiling pid"), "the first line")
    daemon.stop()
    wait_until(lambda: has_read(b"next: ebprof flame"), "the closing summary")
    assert b"dropped" not in log
