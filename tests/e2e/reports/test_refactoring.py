"""`ebprof check` passes a change that only moves weight, and says where it went."""

import json

import pytest

from reports import ebprof, save

BASE = {"parse": 1000, "parse;memcpy": 200, "render": 800, "[app+0x1a40]": 500, "[app+0x1b00]": 100}


def check(folder, changes, status):
    sides = []
    for side, weights in ("base", BASE), ("new", BASE | changes):
        sides += [f"--{side}"] + [save(folder, f"{side}{run}", "".join(
            f"app;main;{stack} {weight * (98 + run) // 100}\n" for stack, weight in weights.items()))
            for run in range(5)]
    report = json.loads(ebprof("check", "--json", *sides, status=status).stdout)
    return [{finding["function"] for finding in report[key]} for key in ("regressions", "moved")]


@pytest.mark.parametrize("changes, moved", [
    ({"parse": 0, "parse;memcpy": 0, "parse_v2": 700, "parse_v2;memcpy": 200}, "parse_v2"),
    ({"parse": 400, "parse;lex": 600}, "lex"),
    ({"[app+0x1a40]": 0, "[app+0x1b00]": 500, "[app+0x1bc0]": 100}, "[app+0x1b00]"),
])
def test_weight_that_moved_is_no_regression(tmp_path, changes, moved):
    slower, found = check(tmp_path, changes, status=0)
    assert not slower and moved in found


@pytest.mark.parametrize("changes, culprit", [
    ({"parse": 0, "parse;memcpy": 0, "parse_v2": 1300, "parse_v2;memcpy": 200}, "parse_v2"),
    ({"parse;validate": 300, "render": 500}, "validate"),
])
def test_new_code_that_costs_more_is_named(tmp_path, changes, culprit):
    assert culprit in check(tmp_path, changes, status=1)[0]
