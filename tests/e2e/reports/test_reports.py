"""top, tree, callers, graph and timeline, on profiles whose answers are known."""

import json
import random
import re
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from pictures import HOSTILE_NAMES, SVG, folded, random_stacks
from reports import ebprof, refusal, rows, top
from serving import NOON, write_four_minutes, write_window

PROFILE = b"""\
main;parse;lex 300
main;parse;parse;parse;lex 100
main;parse 100
main;render;lex_[i] 50
main;render;write_[k] 449
main;rare 1
"""


def test_top_counts_recursion_once_and_inlined_code_with_its_function():
    assert top("-", stdin=PROFILE) == (1000, {"main": (0, 1000), "parse": (100, 500), "lex": (450, 450),
                                              "render": (0, 499), "write_[k]": (449, 449), "rare": (1, 1)})


def test_top_shows_time_and_a_margin_only_where_it_knows_them():
    assert ["1 s", "10.0%", "±1.9", "5 s", "50.0%", "±3.1", "parse"] in rows(
        ebprof("top", "-", "--rate", 100, stdin=PROFILE).stdout)
    assert ["100 us", "10.0%", "500 us", "50.0%", "parse"] in rows(
        ebprof("top", "-", "--kind", "offcpu", stdin=PROFILE).stdout)


def test_the_margin_holds_the_true_share_nineteen_times_in_twenty():
    chance = random.Random(1)
    drawn = chance.choices(range(500), k=20000)
    report = json.loads(ebprof("top", "-", "--json", stdin=folded(((f"f{i}",), 1) for i in drawn).encode()).stdout)
    held = [abs(row["self"] / len(drawn) - 1 / 500) <= row["self_share_margin"] for row in report["functions"]]
    assert 0.92 < sum(held) / len(held) < 0.98


def read_tree(*options, stdin):
    """Each path's first figure."""
    lines = ebprof("tree", "-", "--unit", "occurrences", *options, stdin=stdin).stdout.splitlines()[2:]
    column, path, found = lines[0].index("FUNCTION"), [], {}
    for line in lines[1:]:
        name = line[column:].lstrip()
        path[(len(line) - column - len(name)) // 2:] = [name]
        found[tuple(path)] = int(line.split()[0].replace(",", ""))
    return found


def test_tree_puts_the_heaviest_first_and_accounts_for_what_it_hides():
    assert list(read_tree("--depth", 2, stdin=PROFILE).items()) == [
        (("main",), 1000), (("main", "parse"), 500), (("main", "render"), 499), (("main", "(1 lighter)"), 1)]


@pytest.mark.parametrize("seed", range(4))
def test_tree_agrees_with_the_stacks(seed):
    stacks, expected = random_stacks(seed), {}
    for stack, weight in stacks:
        path = stack[::-1] if seed % 2 else stack
        for depth in range(len(path)):
            expected[path[:depth + 1]] = expected.get(path[:depth + 1], 0) + weight
    assert read_tree("--min-share", 0, *["--reverse"] * (seed % 2), stdin=folded(stacks).encode()) == expected


def test_callers_shows_both_directions():
    table = rows(ebprof("callers", "^pars", "-", "--unit", "occurrences", stdin=PROFILE).stdout)[3:]
    assert [(row[0], row[2], row[3]) for row in table] == [
        ("500", "caller", "main"), ("100", "caller", "parse"), ("500", "total", "parse"), ("100", "self", "parse"),
        ("400", "callee", "lex"), ("100", "callee", "parse")]
    assert "no function matches" in refusal("callers", "absent", "-", stdin=PROFILE)
    assert "caller" in ebprof("callers", "a[0]+b", "-", stdin=b"main;a[0]+b 1\n").stdout


def read_graph(*options, stdin):
    dot = ebprof("graph", "-", *options, stdin=stdin).stdout
    graph = json.loads(subprocess.check_output(["dot", "-Tdot_json"], input=dot.encode()))
    names = [node["label"].split("\\n")[0] for node in graph["objects"]]
    return {(names[edge["tail"]], names[edge["head"]]): (edge["label"].strip(), edge.get("class"), edge.get("style"))
            for edge in graph["edges"]}


def test_graph_marks_the_hot_path():
    assert read_graph(stdin=PROFILE) == {
        ("main", "parse"): ("500", "hot", None), ("parse", "lex"): ("400", "hot", None),
        ("parse", "parse"): ("100", None, None), ("main", "render"): ("499", None, None),
        ("render", "write_[k]"): ("449", None, None), ("render", "lex"): ("50", None, None)}


def test_graph_keeps_the_weight_that_passes_through_functions_left_out():
    stacks = folded((("main", f"step{i}", "copy"), 1) for i in range(10))
    assert read_graph("--min-share", 20, stdin=stacks.encode()) == {("main", "copy"): ("10", "hot", "dashed")}


def test_graph_leaves_out_a_light_call_through_functions_left_out():
    stacks = b"main;parse;copy 900\nmain;log;copy 1\n"
    assert read_graph(stdin=stacks).keys() == {("main", "parse"), ("parse", "copy")}


def test_svg_without_graphviz_says_what_to_do(tmp_path):
    assert "install graphviz" in refusal("graph", "-", "-o", tmp_path / "g.svg", stdin=PROFILE, env={"PATH": "/none"})
    assert not list(tmp_path.iterdir())


def test_names_stay_text(tmp_path):
    names = [*HOSTILE_NAMES, "\\N\\G\\l\\", '"]}', "&#65&lt"]
    stacks = folded((("main", name), 1) for name in [*names, "\x1b[2J\x07\x9b\uffff"]).encode()

    ebprof("graph", "-", "-o", tmp_path / "graph.svg", stdin=stacks)
    assert set(names) <= {node.text for node in ElementTree.parse(tmp_path / "graph.svg").iter(f"{SVG}text")}
    assert set(names) <= set(top("-", stdin=stacks)[1])
    ebprof("convert", "-", "-o", tmp_path / "p.speedscope.json", stdin=stacks)
    frames = json.loads((tmp_path / "p.speedscope.json").read_text())["shared"]["frames"]
    assert set(names) <= {frame["name"] for frame in frames}
    for command in ["top"], ["tree"], ["callers", "main", "-n", 0], ["convert"]:
        text = ebprof(*command, "-", stdin=stacks).stdout
        assert all(name in text for name in names) and not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)


@pytest.mark.parametrize("command", [["top"], ["tree"], ["callers", "f"], ["graph"]], ids=lambda words: words[0])
def test_the_deepest_stack_is_no_trouble(command):
    assert "leaf" in ebprof(*command, "-", stdin=b"f;" * 99_999 + b"leaf 1\n").stdout


def test_timeline_shows_gaps_and_keeps_the_total(tmp_path):
    table = rows(ebprof("timeline", write_four_minutes(tmp_path), "--step", "1m").stdout)
    assert [row[:3] for row in table if row[0].startswith("2026")] == [
        ["2026-03-01T12:00:00Z", "9 s", "150 ms"], ["2026-03-01T12:01:00Z", "9 s", "150 ms"],
        ["2026-03-01T12:02:00Z", "not recorded for 1 min"], ["2026-03-01T12:03:00Z", "17 s", "283 ms"]]


@pytest.mark.parametrize("command", [["top"], ["timeline", "--step", "1m"]])
def test_stack_quality_is_averaged_by_weight_and_never_rounded_up_to_all(tmp_path, command):
    for start, weight, whole, named in (NOON, 30, 1.0, 1.0), (NOON + 60, 10, 0.9999, 0.2):
        path = write_window(tmp_path, start, start + 60, cpu=[(start, {"process": "db"}, "main", weight)])
        path.write_text(path.read_text().replace("0.98", str(whole)).replace("0.95", str(named)))
    assert "99.9% whole stacks, 80.0% named frames" in ebprof(*command, tmp_path).stdout


def test_stack_quality_is_weighed_by_what_a_filter_keeps(tmp_path):
    paths = []
    for start, stack, kept, dropped in (NOON, "kept", 30, 1), (NOON + 60, "kept" + ";[db+0x10]" * 4, 10, 900):
        samples = [(start, {"process": "db"}, stack, kept), (start, {"process": "db"}, "dropped", dropped)]
        paths.append(write_window(tmp_path, start, start + 60, cpu=samples).with_suffix(".cpu.folded"))
    assert "80.0% named frames" in ebprof("top", *paths, "--focus", "kept").stdout


def test_a_spike_comes_with_the_options_that_draw_it(tmp_path):
    write_four_minutes(tmp_path)
    for source in tmp_path, tmp_path / "2026-03-01/20260301T120300.000Z.cpu.pb.gz":
        text = ebprof("timeline", source, "--where", "process=db", "--step", "1s").stdout
        assert text.count("<- spike") == 1
        assert top(source, *text.splitlines()[-1].split()) == (225, {
            "vacuum": (200, 200), "render": (20, 20), "query": (5, 5), "main": (0, 225), "db": (0, 205),
            "shop": (0, 20)})


def test_sampling_noise_is_no_spike(tmp_path):
    chance = random.Random(2)
    samples = [(NOON + chance.randrange(100), {"process": "db"}, "main", 1) for _ in range(300)]
    write_window(tmp_path, NOON, NOON + 100, cpu=samples)
    text = ebprof("timeline", tmp_path).stdout
    assert len(re.findall(r"^2026", text, re.MULTILINE)) == 100 and "spike" not in text
