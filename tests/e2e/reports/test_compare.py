"""diff and check. The rates at which check errs are measured in tests/unit/analysis/check.c."""

import json
import random

import pytest

from reports import ebprof, refusal, rows, save
from serving import NOON, write_four_minutes, write_window


def changes(*arguments):
    """Each function's self before and after and its change, and the whole text."""
    text = ebprof("diff", *arguments).stdout
    return {row[-1 - (row[-1] == "~")]: (row[0], row[1], row[3]) for row in rows(text) if len(row) > 7}, text


@pytest.fixture
def pair(tmp_path):
    return (save(tmp_path, "before", "main;same 100\nmain;slower 100\nmain;gone 200\n"),
            save(tmp_path, "after", "main;same 100\nmain;slower 500\nmain;added 200\n"))


def test_bare_files_are_compared_by_their_totals(pair):
    table, text = changes(*pair)
    assert "absolute totals" in text and "400 to 800 (+100.0%)" in text
    assert [table[name] for name in ("slower", "same", "gone", "added")] == [
        ("100", "500", "+400.0%"), ("100", "100", "+0.0%"), ("200", "0", "gone"), ("0", "200", "new")]


def test_work_and_normalize_change_the_footing_and_say_so(pair):
    table, text = changes(*pair, "--work", "10,50")
    assert "work" in text and table["slower"] == ("10/unit", "10/unit", "+0.0%")
    table, text = changes(*pair, "--normalize")
    assert "shares" in text and table["same"] == ("25.00%", "12.50%", "-50.0%")


def test_two_count_lines_keep_stacks_of_either_side(pair, tmp_path):
    output = tmp_path / "diff.folded"
    assert "totals" in ebprof("diff", *pair, "-o", output).stderr
    assert output.read_text() == "main;added 0 200\nmain;gone 200 0\nmain;same 100 100\nmain;slower 100 500\n"
    ebprof("diff", *pair, "--normalize", "-o", output)
    assert output.read_text() == "main;added 0 200\nmain;gone 400 0\nmain;same 200 100\nmain;slower 200 500\n"


def test_a_service_is_compared_by_the_seconds_that_were_recorded(tmp_path):
    table, text = changes(write_four_minutes(tmp_path), "--at", NOON + 180)
    assert "per second" in text
    assert table["query"] == ("50 ms/s", "50 ms/s", "+0.0%") and table["render"] == ("100 ms/s", "200 ms/s", "+100.0%")


def test_one_command_cut_at_a_time_is_compared_per_second(tmp_path):
    for path in write_four_minutes(tmp_path).glob("*/*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"target": {"type": "command", "value": "make"}}))
    assert changes(tmp_path, "--at", NOON + 180)[0]["query"] == ("50 ms/s", "50 ms/s", "+0.0%")


def window(folder, seconds, samples, **metadata):
    path = write_window(folder, NOON, NOON + seconds, cpu=[(NOON, {"process": "app"}, "work", samples)])
    path.write_text(json.dumps(json.loads(path.read_text()) | metadata))
    return folder


def test_a_command_that_took_twice_as_long_is_twice_as_slow(tmp_path):
    runs = [window(tmp_path / str(seconds), seconds, 100 * seconds, target={"type": "command"}) for seconds in (1, 2)]
    assert changes(*runs)[0]["work"] == ("1 s", "2 s", "+100.0%")
    assert changes(*runs, "--per-second")[0]["work"] == ("1 s/s", "1 s/s", "+0.0%")


def test_rates_do_not_pass_for_changes(tmp_path):
    assert changes(window(tmp_path / "a", 1, 50), window(tmp_path / "b", 1, 500, rate_hz=1000))[0]["work"] == (
        "500 ms/s", "500 ms/s", "+0.0%")


def test_kinds_are_not_compared(tmp_path):
    stem = write_four_minutes(tmp_path) / "2026-03-01/20260301T120000.000Z"
    assert "cannot mix" in refusal("diff", f"{stem}.cpu.pb.gz", f"{stem}.offcpu.pb.gz")


@pytest.fixture
def check(tmp_path):
    """check(OPTION..., FUNCTION=FACTOR...) judges five runs a side that vary by 1%."""
    chance = random.Random(3)

    def side(name, factors):
        weights = {"hot": 60000, "warm": 39700, "cold": 300}
        return [save(tmp_path, f"{name}{run}", "".join(
            f"main;{function} {round(weight * factors.get(function, 1) * chance.gauss(1, 0.01))}\n"
            for function, weight in weights.items())) for run in range(5)]

    def run(*options, status, **factors):
        result = ebprof("check", "--base", *side("base", {}), "--json", "--new", *side("new", factors), *options,
                        status=status)
        report = json.loads(result.stdout)
        assert (result.stderr, report["regression"], report["base_runs"]) == ("", status == 1, 5)
        return [finding["function"] for finding in report["regressions"]]

    return run


def test_check_names_what_got_slower(check):
    assert check(status=0) == []
    assert check(status=0, hot=0.5) == []
    assert check(status=1, hot=0.8, warm=1.3) == ["warm"]


def test_check_sees_a_uniform_slowdown_unless_told_to_look_away(check):
    everything = {"hot": 1.2, "warm": 1.2, "cold": 1.2}
    assert check(status=1, **everything) == [None, "hot", "warm"]
    assert check("--normalize", status=0, **everything) == []
    assert check("--work", "100,120", status=0, **everything) == []
    assert check("--work", "120,120,120,120,120,100,100,100,100,100", status=1) == [None, "hot", "warm"]


def test_check_lets_pass_what_is_too_small_to_matter(check):
    assert check(status=0, hot=1.03, cold=2) == []
    assert check("--min-share", 0.1, status=1, cold=2) == ["cold"]
    assert check("--threshold", 50, status=0, hot=1.3) == []


def test_check_warns_below_five_runs_and_tells_errors_from_regressions(pair, tmp_path):
    before, after = pair
    result = ebprof("check", "--base", before, "--new", after, status=1)
    assert "fewer than 5" in result.stderr and "slower" in result.stdout
    assert "given twice" in ebprof("check", "--base", before, "--base", before, "--new", before).stderr
    for broken in tmp_path / "absent", save(tmp_path, "empty", ""), save(tmp_path, "text", "hello\n"):
        assert broken.name in refusal("check", "--base", before, "--new", broken, status=2)
