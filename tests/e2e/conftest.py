"""Fixtures for all end-to-end tests. Whatever one of them starts is ended with the test."""

import contextlib
import fcntl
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
collect_ignore_glob = ["pages/test_browser*.py"] if support.IN_GUEST else []


def pytest_addoption(parser):
    parser.addoption("--daemon", type=Path, help="another build of ebprofd to test, such as one with a sanitizer")


def pytest_configure(config):
    if daemon := config.getoption("--daemon"):
        support.EBPROFD = daemon.resolve()
        os.environ["TSAN_OPTIONS"] = "halt_on_error=1"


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


def assert_no_sanitizer_report(daemon):
    """The helper is replaced when a sanitizer ends it, so the daemon's exit status does not tell."""
    assert "Sanitizer" not in daemon.log and "runtime error:" not in daemon.log


@pytest.fixture
def launch(cleanup, tmp_path):
    """launch(ARGUMENT...) starts a support.Daemon and does not wait. Without -f or -o it gets a new directory.
    Without --interval or --config, its windows end only when they are cut."""
    numbers = itertools.count()

    def start(*arguments, **options):
        own = set(itertools.takewhile(lambda word: word != "--", arguments))
        if not {"-f", "-df", "-o", "--interval", "--config"} & own:
            arguments = (*support.long_interval(), *arguments)
        if not {"-f", "-df", "-o"} & own:
            options.setdefault("directory", tmp_path / f"profiles{next(numbers)}")
        daemon = cleanup.enter_context(support.Daemon(*arguments, **({"cwd": tmp_path} | options)))
        # pytest shows this if the test fails.
        cleanup.callback(lambda: print(f"$ {shlex.join(daemon.popen.args)}\n{daemon.log[-8000:]}"))
        cleanup.callback(assert_no_sanitizer_report, daemon)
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
def disk_folder(tmp_path, cleanup):
    """On a block device. A guest's own files are in memory."""
    if subprocess.check_output(["stat", "-fc", "%T", tmp_path], text=True).strip() not in ("tmpfs", "overlayfs"):
        return tmp_path.resolve()
    folder, image = tmp_path / "disk", tmp_path / "disk.img"
    folder.mkdir()
    subprocess.run(["mkfs.ext4", "-q", image, "16M"], check=True)
    subprocess.run(["mount", "-o", "loop", image, folder], check=True)
    cleanup.callback(subprocess.run, ["umount", folder], check=True)
    return folder


@pytest.fixture
def map_of(cleanup):
    """The path of a process's perf map, which is removed after the test."""
    def path(pid):
        for name in [f"perf-{pid}.map", f".java_pid{pid}"]:
            cleanup.callback(Path("/tmp", name).unlink, missing_ok=True)
        return Path(f"/tmp/perf-{pid}.map")

    return path


@pytest.fixture(scope="session")
def build_once(tmp_path_factory):
    """build_once(NAME, BUILD) gives a folder that BUILD(folder) has filled, once for all of pytest's workers."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if os.environ.get("PYTEST_XDIST_WORKER") else own

    def find(name, build):
        folder = shared / f"built-{name}"
        folder.mkdir(exist_ok=True)
        with open(folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "done").exists():
                build(folder)
                (folder / "done").touch()
        return folder

    return find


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
