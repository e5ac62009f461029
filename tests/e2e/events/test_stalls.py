"""Single stalls of a service that logs them itself, and ranges and traces around them."""

import base64
import json
import re
import shutil
from collections import Counter
from typing import NamedTuple

import pytest

from profiles import Folded, read_windows
from reports import ebprof, refusal, rows, save
from support import BUILD, Daemon, Process, long_interval, workload

MS = 1_000_000
LENGTHS_MS = [300, 40, 120]
pytestmark = pytest.mark.alone


class Run(NamedTuple):
    directory: object
    # What the service logged.
    locks: list
    spanning: dict
    spin: dict
    # What `stalls` said while the spanning one was still going on.
    meanwhile: list


def stalls(*arguments):
    return json.loads(ebprof("stalls", "--json", *arguments).stdout)["stalls"]


def moment(ns):
    return f"@{ns // 10**9}.{ns % 10**9:09}"


def between(start_ns, end_ns):
    return "--since", moment(start_ns), "--until", moment(end_ns)


def folded(*arguments):
    result = ebprof("convert", *arguments)
    assert "widened" not in result.stderr
    return Folded.parse(result.stdout.encode())


def ask(service, line):
    service.send(line)
    return service.report()


def record(directory, program, *options):
    with Process(workload(program)) as service, \
            Daemon(*options, *long_interval(), "-p", service.ready().pid, directory=directory) as daemon:
        daemon.started()
        locks = [ask(service, f"lock {ms}") for ms in LENGTHS_MS]
        spin = ask(service, "spin 250")
        service.send("lock 0")
        service.ready()
        daemon.catch_up()
        meanwhile = stalls(directory, "--site", "write_ledger")
        spanning = service.go()
        daemon.stop()
    return Run(directory, locks, spanning, spin, meanwhile)


@pytest.fixture(scope="module")
def run(bpf, tmp_path_factory):
    return record(tmp_path_factory.mktemp("stalls") / "profiles", "hiccups", "--cpu", "--offcpu", "--wall", "--wakers")


@pytest.fixture(scope="module")
def counted_run(bpf, tmp_path_factory):
    """Its stacks are counted in the kernel, which keeps no times. In a small map the busiest one often collides."""
    run = record(tmp_path_factory.mktemp("stalls") / "profiles", "hiccups-fp", "--cpu", "--offcpu", "--unwind", "fp",
                 "--stack-storage-size", "16384")
    assert all(read_windows(run.directory)[0].kinds[kind]["routes"]["counted"] > 10 for kind in ["cpu", "offcpu"])
    return run


def find(listed, logged):
    """The one wait that ends when the logged one does, but for any preemption afterwards."""
    middle_ns = (logged["start_ns"] + logged["end_ns"]) // 2
    found, = [stall for stall in listed if stall["tid"] == logged["tid"]
              and stall["start_ns"] < middle_ns < stall["start_ns"] + stall["duration_us"] * 1000]
    return found


def assert_on_time(stall, logged):
    start_ns, end_ns = stall["start_ns"], stall["start_ns"] + stall["duration_us"] * 1000
    assert logged["start_ns"] - MS < start_ns and end_ns < logged["end_ns"] + MS
    if not logged["preempted"]:
        assert abs(start_ns - logged["start_ns"]) < 2 * MS
        assert abs((end_ns - start_ns) - (logged["end_ns"] - logged["start_ns"])) < 2 * MS


@pytest.mark.guest
def test_each_logged_stall_is_listed_with_the_thread_that_ended_it(run):
    listed = stalls(run.directory, "--min", "20ms", "--kind", "offcpu")

    assert [stall["duration_us"] for stall in listed] == sorted((s["duration_us"] for s in listed), reverse=True)
    for logged in [*run.locks, run.spanning]:
        stall = find(listed, logged)
        assert_on_time(stall, logged)
        assert (stall["thread"], stall["reason"], stall["object"], stall["site"], stall["unfinished"]) == \
            ("worker", "lock", "ledger", "write_ledger", False)
        assert stall["waker"]["tid"] == logged["auditor"] and "audit" in stall["waker"]["stack"]


def test_idle_waits_are_left_out(run):
    def reasons(verdict):
        return {stall["reason"] for stall in stalls(run.directory, verdict, "next_request", "--site", "next_request")}

    assert "pipe" in reasons("--busy-in") and reasons("--idle-in") <= {"cpu", "running"}


def test_a_stall_that_spans_windows_is_listed_while_it_lasts(run):
    windows = read_windows(run.directory)
    stall, = [stall for stall in run.meanwhile if stall["unfinished"]]

    assert run.spanning["start_ns"] < windows[0].end_ns < windows[1].end_ns < run.spanning["end_ns"]
    assert abs(stall["start_ns"] + stall["duration_us"] * 1000 - windows[1].end_ns) < MS and "waker" not in stall
    assert_on_time(find(stalls(run.directory, "--since", moment(windows[2].start_ns + 1)), run.spanning), run.spanning)
    assert_on_time(find(stalls(run.directory, "--until", moment(windows[0].end_ns - 1)), run.spanning), run.spanning)


@pytest.mark.guest
def test_stalls_and_samples_that_are_counted_in_the_kernel_keep_their_times(counted_run):
    listed, spin = stalls(counted_run.directory, "--min", "20ms", "--kind", "offcpu"), counted_run.spin

    for logged in counted_run.locks:
        assert_on_time(find(listed, logged), logged)
    in_all = folded(counted_run.directory).weight("rebuild_index")
    assert folded(counted_run.directory, *between(spin["start_ns"] - MS, spin["end_ns"] + MS)) \
        .weight("rebuild_index") == in_all > 10


@pytest.mark.guest
def test_a_long_run_is_listed_with_its_stack(run):
    found = find(stalls(run.directory, "--kind", "cpu"), run.spin)

    assert found["reason"] == "running" and "rebuild_index" in found["stack"]
    assert found["start_ns"] < run.spin["start_ns"] + MS
    assert found["start_ns"] + found["duration_us"] * 1000 > run.spin["end_ns"] - MS
    assert 245_000 < found["duration_us"] - found["queued_us"] < 400_000


def test_a_sites_waits_are_counted_and_ranked(run):
    answer = json.loads(ebprof("stalls", run.directory, "--site", "write_ledger", "--where", "reason=lock", "--json",
                               "--min", "20ms").stdout)
    lengths = sorted(find(answer["stalls"], logged)["duration_us"] for logged in [*run.locks, run.spanning])

    figures = answer["distribution"]
    assert [figures[key] for key in ["count", "median_us", "p99_us", "max_us"]] == [4, lengths[1], *[lengths[3]] * 2]
    assert "ended by hiccups" in ebprof("stalls", run.directory, "--site", "write_ledger").stdout


@pytest.mark.parametrize("kind", ["offcpu", "wall", "wakers"])
def test_a_range_inside_a_stall_has_its_stack_alone(run, kind):
    stall = find(stalls(run.directory, "--site", "write_ledger"), run.locks[1])
    start_ns = stall["start_ns"] + 3 * MS

    inside = folded(run.directory, "--kind", kind, "--where", "thread=worker", *between(start_ns, start_ns + 30 * MS))
    assert len(inside.stacks) == 1 and abs(inside.weight("handle_request", "write_ledger") - 30_000) <= 2


@pytest.mark.parametrize("kind", ["cpu", "offcpu", "wall"])
def test_adjoining_ranges_add_up_to_the_whole(run, kind):
    windows = read_windows(run.directory)
    cuts = [windows[0].start_ns, run.locks[0]["start_ns"] + 7 * MS, run.spin["start_ns"] + 111 * MS, windows[-1].end_ns]

    parts = [folded(run.directory, "--kind", kind, *between(*ends)) for ends in zip(cuts, cuts[1:])]
    assert sum(parts, Folded()).stacks == folded(run.directory, "--kind", kind).stacks


def test_a_timeline_of_milliseconds_shows_the_stall(run):
    stall = find(stalls(run.directory, "--site", "write_ledger"), run.locks[0])
    start_ns = stall["start_ns"] // (20 * MS) * 20 * MS + 20 * MS

    table = rows(ebprof("timeline", run.directory, "--kind", "offcpu", "--step", "20ms", "--focus", "write_ledger",
                        *between(start_ns, start_ns + 200 * MS)).stdout)
    bars = [row[1].split() for row in table if re.fullmatch(r".*\.\d\d0Z", row[0])]
    assert [(float(number), unit) for number, unit in bars] == [(20, "ms")] * 10


def test_a_damaged_file_costs_only_its_own_windows_events(run, tmp_path):
    directory = shutil.copytree(run.directory, tmp_path / "profiles", ignore=shutil.ignore_patterns(".control"))
    first = read_windows(directory)[0].path.with_suffix(".events")
    first.write_bytes(first.read_bytes()[:-9])

    result = ebprof("stalls", directory, "--json", "--site", "write_ledger", "--min", "20ms")
    stall, = json.loads(result.stdout)["stalls"]
    assert_on_time(stall, run.spanning)
    assert f"{first.name}: it is damaged" in result.stderr
    assert folded(directory, "--kind", "wall").stacks == folded(run.directory, "--kind", "wall").stacks
    inside_a_second_ns = run.locks[0]["start_ns"] // (100 * MS) * 100 * MS + 150 * MS
    assert "widened" in ebprof("top", directory, "--kind", "wall", "--since", moment(inside_a_second_ns)).stderr


def test_no_events_leaves_no_file_and_stalls_says_so(ebprofd):
    daemon = ebprofd("--offcpu", "--no-events", "--", "sleep", "0.1").finish()

    assert daemon.windows() and not list(daemon.directory.glob("*/*.events"))
    assert "--no-events" in refusal("stalls", daemon.directory)


@pytest.fixture(scope="module")
def trace(run):
    path = run.directory.parent / "run.trace.json"
    ebprof("convert", run.directory, "-o", path)
    return path


def test_a_trace_has_the_profiles_totals_and_a_flow_for_each_wake_up(run, trace):
    content, wall = json.loads(trace.read_text()), folded(run.directory, "--kind", "wall", "--where", "thread=worker")
    events, origin_us = content["traceEvents"], content["otherData"]["start_us"]
    totals = Counter()
    for event in events:
        if event["ph"] == "X" and event["tid"] == run.spin["tid"]:
            totals[event["name"]] += event["dur"]

    for name, slack in [("write_ledger", 0.05), ("rebuild_index", 0.2), ("[sleeping]", 0.05)]:
        assert totals[name] == pytest.approx(wall.weight(name), rel=slack)
    starts = {event["id"]: event for event in events if event["ph"] == "s"}
    for logged in run.locks:
        assert [end for end in events if end["ph"] == "f" and end["tid"] == logged["tid"]
                and starts[end["id"]]["tid"] == logged["auditor"]
                and logged["start_ns"] < (origin_us + end["ts"]) * 1000 < logged["end_ns"]]


def time_in(trace, name):
    return sum(event["dur"] for event in json.loads(trace.read_text())["traceEvents"] if event["name"] == name)


def test_speedscope_and_chrome_open_the_trace_and_agree(run, tmp_path):
    # Guests collect this file too, and have no Selenium.
    from browser import chromium
    from trace_importers import import_in_devtools, import_in_speedscope

    trace = tmp_path / "worker.trace.json"
    # speedscope's table has only the rows that fit on the screen.
    ebprof("convert", run.directory, "--where", "thread=worker", "--hide", "kernel,runtime,inlined", "-o", trace)
    script = save(tmp_path, "load.js", "speedscope.loadFileFromBase64(%s, %s)" % (
        json.dumps(trace.name), json.dumps(base64.b64encode(trace.read_bytes()).decode())))

    with chromium() as driver:
        in_speedscope = import_in_speedscope(driver, BUILD, script)
        in_devtools = import_in_devtools(driver, trace)
    for name in ["write_ledger", "rebuild_index", "next_request"]:
        assert in_speedscope[name] == pytest.approx(time_in(trace, name), rel=0.01)
        assert in_devtools[name] == time_in(trace, name) > 0
