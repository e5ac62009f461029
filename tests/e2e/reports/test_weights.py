"""A weight keeps its meaning through every command: levels, rates, units, and the figures in headings."""

import json
import re
import time

import pytest

from reports import ebprof, refusal, rows, top
from serving import NOON, write_four_minutes, write_window

APP = {"process": "app"}
MIB = 1 << 20


def amend(path, **keys):
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def write_folded_window(folder, start, end, kind, lines, figures=(), **keys):
    """A window whose only profile is folded text."""
    path = write_window(folder, start, end)
    path.with_name(f"{path.stem}.{kind}.folded").write_text("".join(f"app;{stack} {n}\n" for stack, n in lines.items()))
    amend(path, kinds={kind: {"total": sum(lines.values()), **dict(figures)}}, **keys)


@pytest.fixture
def leak(tmp_path):
    """A cache of 10 MiB, and a leak that grows by 3 MiB in each of four windows of 10 s."""
    for index in range(4):
        write_folded_window(tmp_path / "leak", NOON + 10 * index, NOON + 10 * index + 10, "alloc",
                            {"cache": 10 * MIB, "leak": 3 * MIB * (index + 1)}, {"unit": "bytes", "live": True})
    return tmp_path / "leak"


def test_memory_in_use_is_the_last_level_with_its_growth(leak):
    for inputs in [leak], sorted(leak.glob("*/*.folded"), reverse=True):
        total, functions = top(*inputs, "--kind", "alloc")
        assert (total, functions["leak"][0], functions["cache"][0]) == (22 * MIB, 12 * MIB, 10 * MIB)
        text = ebprof("top", *inputs, "--kind", "alloc").stdout
        assert "Memory in use" in text and "+9 MiB in the 30 s before" in text, text
    assert top(leak, "--kind", "alloc", "--until", NOON + 25)[0] == 16 * MIB


def test_a_level_is_not_divided_by_time(leak):
    table = rows(ebprof("timeline", leak, "--kind", "alloc", "--step", "20s").stdout)
    assert [row[1] for row in table if row[0].startswith("2026")] == ["16 MiB", "22 MiB"]
    text = ebprof("diff", leak, "--kind", "alloc", "--at", NOON + 10).stdout
    assert "13 MiB to 22 MiB" in text and "/s" not in text, text


def test_a_level_stays_one_in_pprof_and_levels_of_two_hosts_add_up(leak, tmp_path):
    ebprof("convert", leak, "--kind", "alloc", "-o", tmp_path / "last.pb.gz")
    assert top(tmp_path / "last.pb.gz", "--sample-type", "inuse_space")[0] == 22 * MIB
    write_folded_window(tmp_path / "other", NOON, NOON + 10, "alloc", {"cache": MIB}, {"live": True}, host="web-2")
    assert top(leak, tmp_path / "other", "--kind", "alloc")[0] == 23 * MIB


def test_levels_and_sums_are_not_mixed(leak):
    write_folded_window(leak, NOON + 40, NOON + 50, "alloc", {"cache": MIB}, {"live": False})
    assert "cannot be mixed" in refusal("top", leak, "--kind", "alloc")


def test_a_range_inside_a_second_is_widened_and_says_so(tmp_path):
    write_window(tmp_path, NOON, NOON + 3, cpu=[(NOON, APP, "early", 100), (NOON + 1, APP, "stall", 30),
                                                (NOON + 1, APP, "normal", 70), (NOON + 2, APP, "late", 100)])
    period = ("--since", f"{NOON + 1}.3", "--until", f"{NOON + 1}.6")
    assert top(tmp_path, *period)[0] == 100
    assert "widened: from 2026-03-01 12:00:01 UTC to 2026-03-01 12:00:02 UTC" in ebprof("top", tmp_path, *period).stderr
    assert ebprof("top", tmp_path, "--since", NOON + 1, "--until", NOON + 2).stderr == ""
    # The second that holds the cut counts for one side only.
    assert "(+0.0%)" in ebprof("diff", tmp_path, "--at", f"{NOON + 1}.5").stdout


@pytest.mark.parametrize("target", ["host", "command"])
def test_converted_periods_of_one_load_do_not_differ(tmp_path, target):
    path = write_window(tmp_path / "p", NOON, NOON + 18, cpu=[(NOON + s, APP, "work", 50) for s in range(18)])
    amend(path, target={"type": target})
    for name, period in ("short", "--until"), ("long", "--since"):
        ebprof("convert", tmp_path / "p", period, NOON + 5, "-o", tmp_path / f"{name}.pb.gz")
    text = ebprof("diff", tmp_path / "short.pb.gz", tmp_path / "long.pb.gz").stdout
    assert "per second" in text and "500 ms/s to 500 ms/s" in text, text


def test_two_rates_convert_to_samples_at_one_stated_rate(tmp_path):
    write_folded_window(tmp_path, NOON, NOON + 10, "cpu", {"first": 990}, rate_hz=99)
    write_folded_window(tmp_path, NOON + 10, NOON + 20, "cpu", {"second": 490}, rate_hz=49)
    result = ebprof("convert", tmp_path)
    assert result.stdout == "app;first 990\napp;second 990\n" and "--rate 99" in result.stderr


@pytest.mark.parametrize("mark", ["[truncated]", "[missing Ruby frames]"])
def test_the_shares_in_a_heading_are_of_what_was_chosen(tmp_path, mark):
    write_window(tmp_path, NOON, NOON + 2, cpu=[(NOON, APP, "main;work", 75),
                                                (NOON + 1, {"process": "bare"}, f"{mark};run;[bare+0x10]", 25)])
    for choice, whole, named in ((("--where", "process=app"), 100, 100), (("--where", "process=bare"), 0, 50),
                                 (("--focus", "run"), 0, 50), (("--since", NOON + 1), 0, 50), ((), 98, 95)):
        heading = ebprof("top", tmp_path, *choice).stdout
        shares = [float(re.search(rf"([\d.]+)% (of \w+ )?{word}", heading)[1]) for word in ("whole", "named")]
        assert shares == [whole, named], heading


def test_a_period_ends_now_unless_it_is_given_an_end(tmp_path):
    now = int(time.time())
    for start, name in (now - 60, "recent"), (now + 365 * 86400, "misdated"):
        write_window(tmp_path, start, start + 10, cpu=[(start, APP, name, 10)])
    result = ebprof("convert", tmp_path, "--since", "10m")
    assert (result.stdout, result.stderr) == ("app;recent 10\n", "")
    assert top(tmp_path)[0] == 20


def test_an_input_given_twice_is_warned_of(tmp_path):
    write_four_minutes(tmp_path)
    assert "more than once" in ebprof("top", tmp_path, f"{tmp_path}/.").stderr
