"""Where goroutines wait, in stripped programs. EBPROFD_GO names a toolchain other than the distribution's."""

import json
import os
import re
import subprocess
import time
from collections import Counter

import pytest
from jits import WORKLOADS
from naming import NAMED, run
from profiles import assert_accounted
from support import EBPROF, IN_GUEST, wait_until, workload

GO = os.environ.get("EBPROFD_GO", "go")
# The compiler wraps the function of a `go` statement, and Go's own dump hides that.
OWN_FUNCTION = re.compile(r"main\.(?!start\.)\w+")


def build(build_once, name, flags, *sources):
    def compile_into(folder):
        run(GO, "build", *flags, "-o", folder / "depot", *sources, cwd=WORKLOADS / "depot",
            env={"CGO_ENABLED": "1", "CC": "gcc", "GOCACHE": str(NAMED / "go-cache")})

    return build_once(f"depot-{name}", compile_into) / "depot"


@pytest.fixture
def depot(build_once):
    if IN_GUEST:
        return workload("depot")
    return build(build_once, "web", ["-ldflags=-s -w"], "depot.go", "sockets.go", "web.go")


def record(ebprofd, process, *options, seconds=0.5):
    """A window after the one in which the daemon found the process."""
    daemon = ebprofd("-p", process.pid, *options)
    wait_until(lambda: daemon.cut().kinds.get("goroutines", {}).get("total"), "the first poll")
    time.sleep(seconds)
    daemon.cut()
    daemon.stop()
    assert_accounted(daemon.windows())
    return daemon, daemon.windows()[-2]


def site(frames, reason):
    matches = (OWN_FUNCTION.match(frame.removesuffix("_[i]")) for frame in frames)
    return (*(match[0] for match in matches if match), reason)


def sites_of_dump(dump):
    return Counter(site(reversed(lines[1:]), "[" + re.search(r"\[([^],]*)", lines[0])[1] + "]")
                   for lines in map(str.splitlines, dump.strip().split("\n\n")[1:]))


def assert_equal_to_go(ebprofd, process, total):
    window = record(ebprofd, process, "--goroutines")[1]
    found, wanted = Counter(), sites_of_dump(process.go())
    for stack, weight in window.folded("goroutines").stacks.items():
        assert stack[:2] == ("depot", "runtime.goexit") and stack[-2] == "runtime.gopark", stack
        found[site(stack, stack[-1])] += weight / window.length_us

    assert sum(wanted.values()) == total and len(wanted) == 9
    assert found == pytest.approx(wanted, rel=0.05)


@pytest.mark.guest
def test_goroutines_agree_with_gos_own_dump(ebprofd, spawn, depot):
    total = 200 if IN_GUEST else 10_000
    assert_equal_to_go(ebprofd, spawn(depot, "crowd", total).ready(), total)


def test_a_position_independent_program_is_read(ebprofd, spawn, build_once):
    flags = ["-buildmode=pie", "-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld"]
    assert_equal_to_go(ebprofd, spawn(build(build_once, "pie", flags, "depot.go"), "crowd", 1000).ready(), 1000)


def test_short_waits_are_shared_out_by_their_length(ebprofd, spawn, depot):
    process = spawn(depot, "naps").ready()
    naps = record(ebprofd, process, "--goroutines", seconds=1.5)[1].folded("goroutines").where("[sleep]")
    # A sleep is never shorter than was asked for, and a busy machine lengthens both alike.
    assert 0.62 < naps.share(re.compile(r"main\.longNap.*")) < 0.8, naps


def explain(daemon):
    findings = json.loads(subprocess.check_output([EBPROF, "explain", daemon.directory, "--json"]))["findings"]
    # How long it waits for a CPU is up to the machine's other work.
    return next(finding for finding in findings if finding["reason"] != "cpu")


@pytest.mark.parametrize("scene, wanted", [
    ("channel", ("main.quote", "event", "chan receive")),
    ("mutex", ("main.postEntry", "lock", None)),
    pytest.param("peer", ("main.lookUp", "network", "tcp {}"), marks=pytest.mark.guest),
    ("http", ("main.fetchRates", "network", "tcp {}")),
], ids=["channel", "mutex", "peer", "http"])
def test_what_is_slow_is_the_first_finding_unasked(ebprofd, spawn, depot, scene, wanted):
    peer = spawn(depot, f"slow-{scene}").report() if scene in ("peer", "http") else ""
    # On an emulated CPU, the first look at 10,000 takes the polls' budget for the next minute.
    receivers = "1000" if IN_GUEST else "10000"
    daemon, _ = record(ebprofd, spawn(depot, scene, peer, env={"RECEIVERS": receivers}).ready(), seconds=1)
    first = explain(daemon)

    assert (first["site"], first["reason"], first["object"]) == (*wanted[:2], wanted[2] and wanted[2].format(peer))
    assert first["activity"] == "stalled" and wanted[0] in daemon.log and "waits are missing" not in daemon.log


def test_a_reason_that_is_a_methods_name_is_no_site(tmp_path):
    (tmp_path / "waits.folded").write_text("main.post;sync.(*Mutex).Lock;runtime.gopark;[sync.Mutex.Lock] 700\n")
    report = subprocess.check_output([EBPROF, "explain", tmp_path / "waits.folded", "--kind", "goroutines", "--json"])
    assert [(each["site"], each["reason"]) for each in json.loads(report)["findings"]] == [("main.post", "lock")]


def test_the_summary_says_when_goroutines_were_not_recorded(ebprofd, spawn, depot):
    daemon = ebprofd("--offcpu", "-p", spawn(depot, "channel").ready().pid, "--duration", "500ms").finish()
    assert "Go's waits are missing" in daemon.log and "--goroutines" in daemon.log
    assert set(daemon.windows()[0].kinds) == {"offcpu"}


def test_other_programs_get_no_such_kind_unasked(ebprofd):
    assert set(ebprofd("--", "sleep", "0.1").finish().windows()[0].kinds) == {"cpu", "offcpu"}


def test_a_commands_goroutines_have_its_labels_and_end_with_it(ebprofd, depot):
    daemon = ebprofd("--goroutines", "--", "sh", "-c", f"sleep 1 | {depot} crowd 100; sleep 1").finish()
    window, = daemon.windows()
    folded = subprocess.check_output([EBPROF, "convert", daemon.directory, "--group-by", "cmdline"], text=True)

    assert {line.split(";")[0] for line in folded.splitlines()} == {f"{depot} crowd 100"}
    assert 0 < window.folded("goroutines").weight("main.sender") / 20 < window.length_us - 1_000_000
