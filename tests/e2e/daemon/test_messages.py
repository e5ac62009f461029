"""What the daemon says: at a terminal, and when it cannot do what was asked."""

import contextlib
import os
import pty
import re
import select

import pytest

from support import PATIENCE_S, ROOT, workload

UNUSED_UID = 1 << 30
NO_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def hiding(*directories):
    """A prefix under which these directories are empty."""
    mounts = "".join(f"mount -t tmpfs none {path} && " for path in directories if os.path.isdir(path))
    return ["unshare", "--mount", "sh", "-c", mounts + 'exec "$@"', "sh"]


@pytest.fixture
def sleeper(spawn):
    return spawn(workload("stay"), "sleep").ready().pid


def assert_refused(daemon, status, *words):
    message, = daemon.finish(status).log.splitlines()
    assert message.startswith("ebprofd: ") and "profiling" not in message
    assert "; " in message, "a cure follows the cause"
    for word in words:
        assert re.search(word, message)
    assert not daemon.output and not (daemon.directory and daemon.windows())


def test_help_leads_with_examples_and_version_is_one_line(launch):
    text = launch("--help").finish().output.decode()
    assert text.index("ebprofd --offcpu -p 1234") < text.index("Usage:") < text.index("--interval")
    assert launch("--version").finish().output.decode() == f"ebprofd {(ROOT / 'VERSION').read_text().strip()}\n"


def test_the_manual_has_every_option(launch):
    manual = (ROOT / "docs/ebprofd.md").read_text()
    flags = re.findall(r"^ +(?:-\w, )*(--[a-z-]+)", launch("--help").finish().output.decode(), re.MULTILINE)
    assert len(flags) > 40 and not [flag for flag in flags if not re.search(f"`{flag}[` \\[]", manual)]


@pytest.mark.parametrize("arguments, words", [
    (["-F", "fast"], ["fast", "whole number"]),
    (["--interval", "5x"], ["5x", "30s"]),
    (["--ofcpu"], ["did you mean --offcpu"]),
    (["-f", "--cpu", "--offcpu"], ["one kind"]),
])
def test_a_wrong_call_gets_one_message_and_status_2(launch, sleeper, arguments, words):
    assert_refused(launch("-p", sleeper, *arguments), 2, *words)


def test_a_misspelt_config_key_is_named_with_its_line(launch, sleeper, tmp_path):
    (tmp_path / "my.conf").write_text("gzip = yes\nintervall = 5s\n")
    assert_refused(launch("-p", sleeper, "--config", tmp_path / "my.conf"), 2, "my.conf:2", "did you mean interval")


@pytest.mark.parametrize("flag", ["-p", "-t"])
def test_a_dead_target_is_refused(launch, bpf, spawn, sleeper, flag):
    dead = spawn("true")
    dead.wait()
    assert_refused(launch(flag, f"{sleeper},{dead.pid}"), 1, str(dead.pid))


def test_a_thread_given_as_a_process_is_not_an_empty_profile(launch, bpf, spawn):
    threads = spawn(workload("threads")).ready()
    threads.send("start 61")
    assert_refused(launch("-p", threads.report(), 1), 1, "thread", f"-t|-L|--tid|{threads.pid}")


def test_what_is_not_there_is_refused(launch, bpf, sleeper, tmp_path):
    assert_refused(launch("--cgroup", tmp_path / "missing"), 1, "missing")
    assert_refused(launch("--cgroup", tmp_path), 1, "cgroup")
    assert_refused(launch("-p", sleeper, "-C", 9999), 1, "9999")


def test_a_command_that_cannot_start_is_named(launch, bpf):
    daemon = launch("--", "./no-such-program")
    assert daemon.wait() in (1, 127) and re.search("no-such-program.*No such file", daemon.log)


def test_an_unwritable_directory_is_refused_before_the_start(launch, bpf, sleeper, tmp_path):
    (tmp_path / "file").touch()
    assert_refused(launch("-p", sleeper, "-o", tmp_path / "file/below"), 1, "file/below")
    read_only = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o ro none "$0" && exec "$@"', tmp_path]
    assert_refused(launch("-p", sleeper, "-o", tmp_path, prefix=read_only), 1, "(?i)read-only")


@pytest.mark.guest
def test_missing_capabilities_are_named(launch, bpf, sleeper):
    assert_refused(launch("-p", sleeper, prefix=NO_CAPABILITIES), 1, "CAP_(BPF|SYS_ADMIN|PERFMON)", "root")


def test_missing_btf_is_named(launch, bpf, sleeper):
    assert_refused(launch("-p", sleeper, prefix=hiding("/sys/kernel/btf")), 1, "BTF")


@pytest.mark.guest
def test_check_says_what_is_supported_and_what_is_missing(launch, bpf):
    assert "BTF" in launch("--check").finish().output.decode()
    lacking = launch("--check", prefix=NO_CAPABILITIES).finish(1)
    assert re.search("CAP_(BPF|SYS_ADMIN|PERFMON)", lacking.output.decode())


@pytest.mark.guest
def test_it_runs_without_tracefs_and_under_a_memlock_limit_it_cannot_raise(ebprofd, spawn):
    alpha = spawn(workload("alpha")).ready()
    prefix = [*hiding("/sys/kernel/tracing", "/sys/kernel/debug"), "prlimit", "--memlock=65536:65536",
              "setpriv", "--bounding-set=-sys_resource,-ipc_lock"]
    daemon = ebprofd("-F", 999, "-p", alpha.pid, prefix=prefix)
    alpha.go()

    assert daemon.stop().folded("cpu").weight("main", "alpha_work") > 50
    assert daemon.folded("offcpu").weight("main", "[sleeping]")


def test_with_little_lockable_memory_every_cpu_gets_the_same_buffer(ebprofd, sleeper):
    # The allowance is each user's, and goes by the real ID.
    prefix = ["prlimit", "--memlock=0:0", "setpriv", f"--ruid={UNUSED_UID + sleeper}",
              "--bounding-set=-sys_resource,-ipc_lock"]
    sizes = []
    for _ in range(3):
        with open(f"/proc/{ebprofd('--cpu', '-f', '-p', sleeper, prefix=prefix).pid}/maps") as maps:
            ranges = [line.split()[0].split("-") for line in maps if "perf_event" in line]
        sizes.append({int(end, 16) - int(start, 16) for start, end in ranges})
    assert [len(each) for each in sizes] == [1, 1, 1] and min(sizes[2]) < min(sizes[0]), sizes


@pytest.mark.parametrize("rate, warning", [(5, "5 Hz is low"), (2000, "2000 Hz is high")])
def test_an_extreme_rate_is_warned_of_before_the_one_starting_line(ebprofd, sleeper, rate, warning):
    log = ebprofd("-v", "-F", rate, "-p", sleeper, 0.1).finish().log
    assert log.count("profiling") == 1 and log.index(warning) < log.index("profiling")


def test_too_few_samples_are_warned_of(ebprofd, spawn):
    split = spawn(workload("split"), 1200).ready()
    sparse, dense = (ebprofd("-f", "-F", rate, "-p", split.pid) for rate in (10, 999))
    split.go()

    assert re.search("warning.*samples", sparse.stop().log)
    assert "warning" not in dense.stop().log
    assert "\r" not in dense.log and "\033" not in dense.log


def test_a_terminal_gets_a_live_line_and_a_summary(launch, bpf, spawn, cleanup):
    busy = spawn(workload("stay"), "spin", "\033[31mbusy").ready()
    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    daemon = launch("-F", 499, "-p", busy.pid, 2.5, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while select.select([screen], [], [], PATIENCE_S)[0]:
            shown += os.read(screen, 4096)
    text = shown.decode()
    print(text)

    assert daemon.wait() == 0
    updates = re.findall(r"\r[^\r\n]*left[^\r\n]*", text)
    assert len(set(updates)) >= 2 and "samples" in updates[-1] and "lost" in updates[-1]
    summary = text[text.rindex(updates[-1]) + len(updates[-1]):]
    for expected in ("stay_busy", "whole", "named", str(daemon.directory), "ebprof flame"):
        assert expected in summary
    assert "\033[31mbusy" not in text
