"""`perf script` text, speedscope and .cpuprofile, told by their content."""

import collections
import gzip
import json
import subprocess

import pytest

from reports import ebprof, refusal, save, top
from serving import write_four_minutes

PERF_SCRIPT = """\
# ========
# cmdline : /usr/bin/perf record -g
#
pool 2 work  40/41 [001]  10.000000:        300 cycles:u:
\tffffffff81000010 vfs_read+0x1a ([kernel.kallsyms])
\t          4005d0 std::function<int (int)>::operator()(int) const+0x10 (/bin/shop (deleted))
\t          4005e0 (anonymous namespace)::serve(char const*)+0x8 (/bin/shop)
\t    7f0000001000 [unknown] (/lib/libc.so.6)

java    50/51 [000]  10.500000:        100 cycles:u:
\t    7f0000002000 Lshop/Cart;::total->Lshop/Item;::price+0x4 (/tmp/perf-50.map)
\t          401000 net/http.(*conn).serve+0x2 (/bin/shop)

java    50/51 [000]  10.700000:        999 instructions:u:
\t          401000 other (/bin/shop)

              dd    60/60 [000]  11.000000:          7 cycles:u:            402000 copy+0x3 (/bin/dd)
              dd    60/60 [000]  12.000000:          5 cycles:u:            402000 copy+0x9 (/bin/dd)
"""
PERF_FOLDED = """\
dd;copy 12
java;net/http.(*conn).serve;shop/Cart:::total_[j];shop/Item:::price_[i] 100
pool 2 work;[libc.so.6];(anonymous namespace)::serve;std::function<int (int)>::operator();vfs_read_[k] 300
"""
FRAMES = {"frames": [{"name": "main"}, {"name": "lex", "file": "src/lex.c", "line": 7}, {"name": "read_[k]"}]}


def speedscope(*profiles):
    return json.dumps({"shared": FRAMES, "profiles": profiles})


def sampled(unit, samples, weights):
    return {"type": "sampled", "name": "first", "unit": unit, "samples": samples, "weights": weights}


def evented(unit, *events):
    return {"type": "evented", "name": "second", "unit": unit,
            "events": [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]}


def node(number, name, url="", **more):
    return {"id": number, "callFrame": {"functionName": name, "url": url, "lineNumber": 0}, **more}


def cpuprofile(**changes):
    nodes = [node(1, "(root)", children=[2, 4]), node(2, "", "file:///srv/hot.js", children=[3]),
             node(3, "bake", "file:///srv/hot.js", hitCount=2), node(4, "(idle)", hitCount=1)]
    return json.dumps({"nodes": nodes, "samples": [3, 4, 2, 3], "timeDeltas": [9000, 100, 400, 100]} | changes)


SPEEDSCOPE = speedscope(sampled("milliseconds", [[0, 1], [0, 2], [0, 1]], [1.5, 2, 1]),
                        evented("microseconds", ("O", 0, 10), ("O", 1, 11), ("C", 1, 15), ("C", 0, 17)))
BAKE = "(anonymous) (hot.js)_[j];bake (hot.js)_[j]"
FILES = {
    "perf script": (PERF_SCRIPT, PERF_FOLDED),
    "perf script without times": ("dd 7 cycles:\nffffffff81000010 idle ([kernel.kallsyms])\n\n", "dd;idle_[k] 1\n"),
    "perf script without events": ("app 7\n\t4005d0 leaf (/bin/app)\n\t4005e0 main (/bin/app)\n", "app;main;leaf 1\n"),
    "speedscope": (SPEEDSCOPE, "main 3000\nmain;lex 2504000\nmain;read_[k] 2000000\n"),
    "speedscope in fractions": (speedscope(sampled("none", [[0], [0, 1]], [2, 0.25])), "main 2\nmain;lex 0.25\n"),
    "cpuprofile": (cpuprofile(), f"(anonymous) (hot.js)_[j] 100\n{BAKE} 300\n(idle) 400\n"),
    "cpuprofile out of order": (cpuprofile(samples=[3, 4, 3], timeDeltas=[0, 100, -30]), f"{BAKE} 150\n"),
    "cpuprofile of hit counts": (cpuprofile(samples=[]), f"{BAKE} 2\n(idle) 1\n"),
    "nested cpuprofile": (json.dumps({"head": {"id": 1, "functionName": "(root)", "hitCount": 0, "children": [
        {"id": 2, "functionName": "bake", "hitCount": 3}]}}), "bake 3\n"),
}


@pytest.mark.parametrize("name", FILES)
def test_each_reads_the_same_however_it_was_saved(name):
    text, folded = FILES[name]
    for content in (text.encode(), gzip.compress(text.encode()), text.encode("utf-8-sig"),
                    text.replace("\n", "\r\n").encode("utf-16"), text.replace("\n", "\r").encode()):
        assert ebprof("convert", "-", stdin=content).stdout == folded


def test_perf_script_keeps_events_apart_and_has_labels(tmp_path):
    path = save(tmp_path, "perf.txt", PERF_SCRIPT)
    assert ebprof("convert", path, "--sample-type", "instructions").stdout == "java;other 999\n"
    assert "no faults samples" in refusal("top", path, "--sample-type", "faults")
    assert ebprof("convert", path, "--where", "pid=60", "--group-by", "tid").stdout == "60;copy 12\n"


def test_the_period_of_a_clock_is_time():
    text = "".join(f"app 7 {second}.5: 10101010 cpu-clock:pppH:\n\t4005d0 main (/bin/app)\n\n" for second in range(50))
    heading = ebprof("top", "-", "--kind", "cpu", stdin=text.encode()).stdout
    assert "On-CPU time: 505 ms in 50 samples" in heading and "99 Hz" in heading


def test_numbers_at_the_end_of_a_tracepoint_are_not_counts():
    text = "".join(f"    demo  41 [001]  17.00202{i}: raw_syscalls:sys_exit: NR 0 = {value}\n"
                   for i, value in enumerate([0, 94758298685440, 832]))
    assert top("-", stdin=text.encode()) == (3, {"demo": (3, 3)})


def test_folded_text_that_looks_like_perf_script_stays_folded():
    assert top("-", stdin=b"dd 12\nadd 7\napp;log 12 1.5: error: 3\n")[0] == 22


def test_speedscope_keeps_threads_and_lines():
    assert ebprof("convert", "-", "--where", "thread=second", "--lines",
                  stdin=SPEEDSCOPE.encode()).stdout == "main 3000\nmain;lex (lex.c:7) 4000\n"


@pytest.mark.parametrize("kind", ["cpu", "offcpu"])
def test_our_own_speedscope_reads_back_with_its_meaning(tmp_path, kind):
    store, path = write_four_minutes(tmp_path / "profiles"), tmp_path / "all.speedscope.json"
    ebprof("convert", store, "--kind", kind, "-o", path)
    assert ebprof("top", path).stdout == ebprof("top", store, "--kind", kind).stdout


def test_a_real_cpuprofile_has_the_shares_of_its_own_samples(tmp_path):
    script = save(tmp_path, "hot.js", """
        function spin(ms) { for (const end = Date.now() + ms; Date.now() < end;); }
        function bake() { spin(200); }
        bake();""")
    subprocess.run(["node", "--cpu-prof", "--cpu-prof-name=out", script], cwd=tmp_path, check=True)
    recorded = json.loads((tmp_path / "out").read_text())
    names = {entry["id"]: entry["callFrame"]["functionName"] for entry in recorded["nodes"]}
    own_us = collections.Counter()
    for sample, until_next_us in zip(recorded["samples"], recorded["timeDeltas"][1:]):
        own_us[names[sample]] += until_next_us
    functions = top(tmp_path / "out")[1]
    assert functions["spin (hot.js)_[j]"][0] == pytest.approx(own_us["spin"], rel=0.05)
    assert functions["bake (hot.js)_[j]"][1] >= functions["spin (hot.js)_[j]"][0]


@pytest.mark.parametrize("content, cause", [
    (SPEEDSCOPE[:-20], "cut short"),
    (speedscope(sampled("none", [[3]], [1])), "table lacks"),
    (speedscope(sampled("none", [[0], [0]], [1])), "lacks a stack or a weight"),
    (speedscope(sampled("none", [[0]], [-1])), "negative"),
    (speedscope(sampled("seconds", [[0]], [1e30])), "limit"),
    (speedscope(sampled("bytes", [[0]], [1]), sampled("seconds", [[0]], [1])), "mixes the units"),
    (speedscope(evented("none", ("O", 0, 0))), "never closes"),
    (speedscope(evented("none", ("O", 0, 0), ("O", 1, 1), ("C", 0, 2))), "event 3"),
    (cpuprofile(samples=[9, 9]), "node is missing"),
    (cpuprofile(timeDeltas=[1]), "no time"),
    (cpuprofile(nodes=[node(3, "loop", children=[3])]), "limit"),
    ('{"nodes": [' + "0," * 10_000_000 + "0]}", "limit"),
    ("app 7 1.5: cycles:\n" + "\t1 f (x)\n" * 100_001, "limit"),
], ids=lambda value: value if len(value) < 30 else "")
def test_a_damaged_file_is_refused_with_its_cause(content, cause):
    assert cause in refusal("top", "-", stdin=content.encode())
