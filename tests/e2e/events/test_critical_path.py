"""Critical paths that are known beforehand, against the times that each step logs itself."""

import json
from collections import Counter

import pytest

from reports import ebprof, refusal
from support import workload

# The CPU time and the sleep of each job, in milliseconds, and what it needs. The first four are the path.
JOBS = {"configure": (20, 150, ""), "generate": (20, 400, "configure"), "big": (50, 700, "generate"),
        "link": (20, 200, "big small1 small2 small3 docs"), "small1": (20, 200, "configure"),
        "small2": (20, 750, "configure"), "small3": (20, 150, "generate"), "docs": (20, 1000, "")}
PATH = ["configure", "generate", "big", "link"]
pytestmark = pytest.mark.alone


def path_of(daemon):
    answer = json.loads(ebprof("critical-path", daemon.directory, "--json").stdout)
    steps = answer["steps"]
    for step in steps:
        step["end_ns"] = step["start_ns"] + step["duration_us"] * 1000
    assert all(abs(earlier["end_ns"] - later["start_ns"]) < 1000 for earlier, later in zip(steps, steps[1:]))
    assert sum(step["duration_us"] for step in steps) == answer["duration_us"]
    return steps


def assert_on_path(steps, logged):
    own_ns = sum(max(min(step["end_ns"], logged["end_ns"]) - max(step["start_ns"], logged["start_ns"]), 0)
                 for step in steps if step["pid"] == logged["pid"])
    assert own_ns == pytest.approx(logged["end_ns"] - logged["start_ns"], rel=0.05), logged


@pytest.mark.parametrize("options", [["--wall", "--wakers"], ["--offcpu"]], ids=["wakers", "no wakers"])
def test_a_builds_path_is_the_chain_that_set_its_length(ebprofd, tmp_path, options):
    (tmp_path / "Makefile").write_text("all: link\n" + "".join(
        f"{name}: {needs}\n\t@{workload('chain')} job {name} {cpu} {sleep}\n"
        for name, (cpu, sleep, needs) in JOBS.items()))
    daemon = ebprofd(*options, "--interval", "1s", "--", "env", "-u", "MAKEFLAGS", "make", "-j8").finish()
    steps, jobs = path_of(daemon), {job["name"]: job for job in daemon.reports()}

    for name in PATH:
        assert_on_path(steps, jobs[name])
    assert not {step["pid"] for step in steps} & {job["pid"] for name, job in jobs.items() if name not in PATH}
    commands = [step["cmdline"].split()[2] for step in steps if " job " in (step["cmdline"] or "")]
    assert list(Counter(commands)) == PATH
    assert f"chain {jobs['big']['pid']}: " in ebprof("critical-path", daemon.directory).stdout


@pytest.mark.guest
def test_a_request_is_followed_through_three_processes(ebprofd):
    daemon = ebprofd("--offcpu", "--wakers", "--", workload("chain"), "request").finish()
    steps, logged = path_of(daemon), daemon.reports()

    assert [step["name"] for step in logged] == ["prepare", "parse", "query", "render", "show"]
    for step in logged:
        assert_on_path(steps, step)
    assert {step["process"] for step in steps if step["start_ns"] > logged[0]["start_ns"]} == {"chain", "front", "back"}


def test_what_cannot_be_followed_is_refused_with_the_cure(ebprofd):
    daemon = ebprofd("--cpu", "--", workload("chain"), "job", "alone", 50, 0).finish()
    assert "--wakers" in refusal("critical-path", daemon.directory)

    daemon = ebprofd("--offcpu", "--", "true").finish()
    assert "no events of thread 1 " in refusal("critical-path", daemon.directory, "--tid", 1)
