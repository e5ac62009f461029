"""Choosing samples: conditions on labels, the default kind, two periods, and the hosts of a fleet."""

import json

import pytest

from reports import ebprof, refusal, rows, top
from serving import NOON, Server, write_four_minutes, write_window


@pytest.mark.parametrize("conditions, functions", [
    (["process!=db"], {"render"}),
    (["process~^d"], {"query", "vacuum"}),
    (["pod!~ack$"], {"render"}),
    (["process~^d", "process=shop"], {"render", "query", "vacuum"}),
    (["process~.", "process!=shop"], {"query", "vacuum"}),
    (["container=", "pod!="], {"render", "query", "vacuum"}),
])
def test_conditions(tmp_path, conditions, functions):
    found = top(write_four_minutes(tmp_path), *(f"--where={condition}" for condition in conditions))[1]
    assert {name for name, (own, _) in found.items() if own} == functions


def test_when_nothing_matches_the_values_are_listed(tmp_path):
    write_four_minutes(tmp_path)
    for command in "top", "explain":
        assert "process=shpo; did you mean shop? process has the values db, shop" in refusal(
            command, tmp_path, "--where", "pod=back", "--where", "process=shpo")
    assert "container is not set in any" in refusal("top", tmp_path, "--where", "container~.")
    assert "widen" in refusal("top", tmp_path, "--where", "pod=back", "--where", "process=shop")
    assert "regular expression" in refusal("top", tmp_path, "--where", "pod~(", status=2)


def test_a_directory_with_one_kind_needs_no_kind(tmp_path):
    write_window(tmp_path, NOON, NOON + 10, offcpu=[(NOON, {"process": "db"}, "fsync;[sleeping]", 500)])
    assert ebprof("convert", tmp_path).stdout == "db;fsync;[sleeping] 500\n"
    assert "Off-CPU" in ebprof("timeline", tmp_path).stdout
    write_window(tmp_path, NOON + 10, NOON + 20, cpu=[(NOON + 10, {"process": "db"}, "query", 3)])
    assert ebprof("convert", tmp_path).stdout == "db;query 3\n"


def test_windows_that_are_read_ahead_count_once_beside_damaged_and_other_ones(tmp_path):
    expected_us = 0
    for index in range(30):
        start, kind = NOON + 10 * index, "offcpu" if index % 7 == 3 else "cpu"
        path = write_window(tmp_path, start, start + 10, **{kind: [(start, {"process": "db"}, "query", 1 + index)]})
        if index in (5, 6, 29):
            path.write_text("{")
        elif index == 12:
            for suffix in ".cpu.folded", ".cpu.pb.gz":
                path.with_suffix(suffix).write_text("db;query")
        elif kind == "cpu":
            expected_us += 10_000 * (1 + index)
    done = ebprof("explain", tmp_path, "--kind", "cpu", "--json")
    assert json.loads(done.stdout)["time"]["running_us"] == expected_us
    assert done.stderr.count("that window is left out") == 4


def change_of(function, *arguments):
    return next((row[0], row[1]) for row in rows(ebprof("diff", *arguments).stdout) if function in row)


def test_diff_takes_any_two_periods(tmp_path):
    periods = ("--base-since", NOON + 180, "--base-until", NOON + 200, "--since", NOON, "--until", NOON + 7)
    assert change_of("render", write_four_minutes(tmp_path), *periods) == ("200 ms/s", "100 ms/s")


@pytest.fixture
def fleet(tmp_path):
    """Three hosts as rsync leaves them. In each second all serve for 10 samples, and web-3 collects for 30 more."""
    for host, place in ("web-1", "web-1"), ("web-2", "web-2/var/lib/ebprofd"), ("web-3", "zone/web-3"):
        for start in NOON, NOON + 60:
            samples = [(second, {"process": "app"}, name, weight) for second in range(start, start + 60)
                       for name, weight in [("serve", 10)] + [("collect", 30)] * (host == "web-3")]
            write_window(tmp_path / "fleet" / place, start, start + 60, host=host, cpu=samples)
    return tmp_path / "fleet"


def test_hosts_are_told_apart(fleet, tmp_path):
    by_host = "web-1;serve 1200\nweb-2;serve 1200\nweb-3;collect 3600\nweb-3;serve 1200\n"
    ebprof("convert", fleet, "-o", tmp_path / "all.pb.gz")
    for inputs in [fleet], sorted(fleet.iterdir()), [tmp_path / "all.pb.gz"]:
        assert ebprof("convert", *inputs, "--group-by", "host").stdout == by_host
        assert top(*inputs, "--where", "host=web-3")[0] == 4800
        assert top(*inputs, "--where", "host!=web-3", "--where", "process=app", "--since", NOON + 30)[0] == 1800
    assert "2 min from 2026-03-01 12:00:00 UTC, host web-2" in ebprof("top", fleet, "--where", "host~2").stdout
    assert "host has the values web-1, web-2, web-3" in refusal("top", fleet, "--where", "host=db")
    assert json.loads(ebprof("explain", fleet, "--where", "host=web-1", "--json").stdout)["time"]["running_us"] == 12e6


def test_lost_weight_stays_with_its_host(tmp_path):
    for host, lost in ("web-1", 3), ("web-2", 5):
        write_window(tmp_path / "fleet" / host, NOON, NOON + 60, host=host,
                     cpu=[(NOON, {"process": "app"}, "serve", 10), (NOON, {}, "[lost]", lost)])
    ebprof("convert", tmp_path / "fleet", "-o", tmp_path / "all.pb.gz")
    for source in tmp_path / "fleet", tmp_path / "all.pb.gz":
        def lines(*arguments):
            return set(ebprof("convert", source, *arguments).stdout.splitlines())

        assert lines() == lines("--group-by", "process") == {"app;serve 20", "[lost] 8"}
        assert lines("--group-by", "host") == {"web-1;serve 10", "web-1;[lost] 3", "web-2;serve 10", "web-2;[lost] 5"}
        assert lines("--group-by", "host,process", "--where", "host=web-2") == {
            "web-2;app;serve 10", "web-2;[no process];[lost] 5"}


def test_one_host_against_the_average_of_the_rest(fleet):
    for inputs in [fleet], sorted(fleet.iterdir()):
        assert change_of("serve", *inputs, "--against", "host=web-3") == ("100 ms/s", "100 ms/s")
        assert change_of("collect", *inputs, "--against", "host=web-3")[1] == "300 ms/s"


def test_a_timeline_and_the_server_add_hosts_up(fleet):
    table = rows(ebprof("timeline", *sorted(fleet.iterdir()), "--step", "1m").stdout)
    assert [row[1:3] for row in table if row[0].startswith("2026")] == [["36 s", "600 ms"]] * 2
    with Server(fleet / "web-1", fleet / "zone") as server:
        assert server.text("/profile.folded?group_by=host&where=host!~2").splitlines() == [
            "web-1;serve 1200", "web-3;collect 3600", "web-3;serve 1200"]
        assert server.ask("/profile.folded?where=host~(a{99}){99}").status == 400
