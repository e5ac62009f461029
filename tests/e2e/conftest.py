"""Fixtures for all end-to-end tests. Whatever one of them starts is ended with the test."""

import contextlib
import itertools
import os
import shlex
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("profiles", "support", "watching")

import support  # noqa: E402
from watching import watch, watcher_for  # noqa: E402, F401

# A guest has no Selenium to import.
collect_ignore = ["pages/test_browser.py"] if support.IN_GUEST else []


def pytest_collection_modifyitems(config, items):
    if not support.IN_GUEST:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("guest_only")])
        items[:] = [item for item in items if not item.get_closest_marker("guest_only")]


def pytest_itemcollected(item):
    if item.get_closest_marker("guest_only"):
        item.add_marker("guest")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI: {report.longrepr}"


def pytest_terminal_summary(terminalreporter):
    reason = support.why_no_bpf()
    if reason and (skipped := terminalreporter.stats.get("skipped")):
        terminalreporter.write_sep("!", f"{len(skipped)} TESTS DID NOT RUN. {reason}", red=True, bold=True)


@pytest.fixture(scope="session")
def bpf():
    if reason := support.why_no_bpf():
        pytest.skip(reason)


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def setting(cleanup):
    """setting(PATH, VALUE) writes a file of /proc/sys or /sys until the test ends. Only a guest may be changed."""

    def change(path, value):
        assert support.IN_GUEST
        cleanup.callback(Path(path).write_text, Path(path).read_text())
        Path(path).write_text(str(value))

    return change


@pytest.fixture
def spawn(cleanup):
    """spawn(COMMAND...) starts a support.Process."""
    return lambda *command, **options: cleanup.enter_context(support.Process(*command, **options))


@pytest.fixture
def launch(cleanup, tmp_path):
    """launch(ARGUMENT...) starts a support.Daemon and does not wait. Without -f or -o it gets a new directory."""
    numbers = itertools.count()

    def start(*arguments, **options):
        own = itertools.takewhile(lambda word: word != "--", arguments)
        if not {"-f", "-df", "-o"} & set(own):
            options.setdefault("directory", tmp_path / f"profiles{next(numbers)}")
        daemon = cleanup.enter_context(support.Daemon(*arguments, **({"cwd": tmp_path} | options)))
        # pytest shows this if the test fails.
        cleanup.callback(lambda: print(f"$ {shlex.join(daemon.popen.args)}\n{daemon.log[-4000:]}"))
        return daemon

    return start


@pytest.fixture
def ebprofd(bpf, launch):
    """As launch, and returns once the daemon is recording."""
    return lambda *arguments, **options: launch(*arguments, **options).started()


@pytest.fixture
def cgroup(bpf, cleanup):
    return cleanup.enter_context(support.Cgroup())


@pytest.fixture
def compile_c(tmp_path):
    """compile_c(NAME, TEXT or PATH, FLAG...) builds a program at test time, so not in a guest."""

    def build(name, source, *flags, compiler="gcc"):
        if not isinstance(source, Path):
            text, source = source, tmp_path / f"{name}.c"
            source.write_text(text)
        subprocess.run([compiler, "-O2", "-D_GNU_SOURCE", "-pthread", f"-I{support.ROOT}/tests/workloads",
                        source, "-o", tmp_path / name, *flags], check=True)
        return tmp_path / name

    return build
