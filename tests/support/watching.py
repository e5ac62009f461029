"""One daemon for a row of tests, each of which gets a window of its own.

Under emulation it takes longer to start a daemon than to run most tests."""

import contextlib
import signal

import pytest

from profiles import Window, assert_accounted
from support import Cgroup, Daemon, long_interval, wait_until


class Watcher:
    """A daemon on a cgroup. What a test profiles goes into a cgroup below that one."""

    def __init__(self, daemon, cgroup):
        self.daemon = daemon
        self.cgroup = cgroup
        self.seen = set()

    def cut(self):
        """As Daemon.cut(), without reading the earlier windows again."""
        def unseen():
            assert self.daemon.popen.poll() is None, self.daemon.log
            return set(self.daemon.directory.glob("[0-9]*/[0-9]*.json")) - self.seen

        self.daemon.signal(signal.SIGUSR1)
        paths = wait_until(unseen, "the window")
        self.seen |= paths
        return Window(max(paths))


class Recording:
    def __init__(self, watcher, cgroup, spawn):
        self.watcher = watcher
        self.cgroup = cgroup
        self.spawn = lambda *command, **options: spawn(*cgroup.wrap(*command), **options)

    def cut(self):
        window = self.watcher.cut()
        assert_accounted([window])
        return window

    def run(self, *command, **options):
        assert self.spawn(*command, **options).wait() == 0
        return self.cut()


@pytest.fixture(scope="module")
def watcher_for(bpf, tmp_path_factory):
    """Keeps only the last daemon, since even an idle one samples."""
    def find(options, prefix):
        if (options, prefix) not in current:
            current.clear()
            stack.close()
            cgroup = stack.enter_context(Cgroup())
            daemon = Daemon(*options, *long_interval(), "--cgroup", cgroup.path, prefix=prefix,
                            directory=tmp_path_factory.mktemp("profiles"))
            current[options, prefix] = Watcher(stack.enter_context(daemon).started(), cgroup)
        return current[options, prefix]

    current = {}
    with contextlib.ExitStack() as stack:
        yield find


@pytest.fixture
def watch(watcher_for, cleanup, spawn):
    """watch(OPTION...) begins a window, and returns its Recording."""
    def begin(*options, prefix=()):
        watcher = watcher_for(options, tuple(prefix))
        watcher.cut()
        # pytest shows this if the test fails.
        cleanup.callback(lambda: print(watcher.daemon.log[-4000:]))
        return Recording(watcher, cleanup.enter_context(Cgroup(watcher.cgroup)), spawn)

    return begin
