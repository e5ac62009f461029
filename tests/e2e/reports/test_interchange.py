"""Other tools read what we write, and we read what they write, with the same figures."""

import base64
import json
import os
import re
import subprocess

import pytest

from pictures import SHOP
from reports import ebprof, refusal, save, top
from serving import message, write_four_minutes
from support import BUILD, ROOT, wait_until, workload

SPEEDSCOPE = BUILD / "speedscope/node_modules/speedscope/dist/release"


def go(*arguments, cwd=None):
    environment = os.environ | {"GOCACHE": str(BUILD / "go-cache"), "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    return subprocess.check_output(["go", *arguments], cwd=cwd, env=environment).decode()


def go_top(path, *options):
    text = go("tool", "pprof", "-top", "-nodefraction=0", "-nodecount=1000000", "-symbolize=none", *options, path)
    table = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$", text, re.M)
    return int(re.search(r"of (\d+)\w* total", text)[1]), {name: (int(own), int(total)) for own, total, name in table}


def as_pprof_names(report, factor=1):
    total, functions = report
    return total * factor, {re.sub(r"_\[[kj]]$", "", name): (own * factor, within * factor)
                            for name, (own, within) in functions.items()}


@pytest.fixture(scope="module")
def real_profile():
    """A profile of a Java server, taken with perf, that speedscope ships as its example."""
    return next(SPEEDSCOPE.glob("perf-vertx-stacks*.txt"))


def test_go_tool_pprof_agrees_on_converted_text(real_profile, tmp_path):
    for source in real_profile, save(tmp_path, "shop", SHOP):
        ebprof("convert", source, "-o", tmp_path / "out.pb.gz")
        assert go_top(tmp_path / "out.pb.gz") == as_pprof_names(top(source))
        assert ebprof("convert", tmp_path / "out.pb.gz").stdout == ebprof("convert", source).stdout


def test_go_tool_pprof_sees_time_and_labels(tmp_path):
    store, output = write_four_minutes(tmp_path / "profiles"), tmp_path / "out.pb.gz"
    ebprof("convert", store, "-o", output)
    assert go_top(output, "-unit=ms", "-tagfocus=pod=back") == (35000, {
        "query": (9000, 9000), "vacuum": (2000, 2000), "main": (0, 11000)})
    assert go_top(output, "-sample_index=samples")[0] == 3500
    ebprof("convert", store, "--kind", "offcpu", "-o", output)
    assert go_top(output, "-unit=ms")[1]["fsync"] == (0, 1500)


def test_the_daemons_pprof_holds_its_folded_file_with_labels_and_build_ids(ebprofd, spawn):
    program = spawn(workload("split"), 200).ready()
    daemon = ebprofd("-F", 999, "-p", program.pid)
    program.go()
    daemon.stop()
    paths = sorted(daemon.directory.glob("*/*.pb.gz"))
    for path in paths:
        assert ebprof("convert", path).stdout == path.with_suffix("").with_suffix(".folded").read_text()

    cpu = max((path for path in paths if ".cpu." in path.name), key=lambda path: path.stat().st_size)
    assert go_top(cpu, "-sample_index=samples") == as_pprof_names(top(cpu, "--group-by", "none"))
    raw = go("tool", "pprof", "-raw", "-symbolize=none", cpu)
    notes = subprocess.run(["readelf", "-n", workload("split")], capture_output=True, text=True).stdout
    assert re.search(r"Build ID: (\w+)", notes)[1] in raw and f"pid:[{program.pid}]" in raw and "second:[" in raw
    assert top(daemon.directory, "--group-by", "pid")[1][str(program.pid)][1] == daemon.folded("cpu").total


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    go("run", ROOT / "tests/workloads/programs/self_profiling.go", cwd=folder)
    return folder


@pytest.mark.parametrize("name, ours, theirs, function", [
    ("cpu", [], ["-sample_index=samples"], "main.spin"),
    ("allocs", [], ["-unit=byte"], "main.allocate"),
    ("allocs", ["--sample-type", "inuse_objects"], ["-sample_index=inuse_objects"], "main.allocate"),
    ("block", ["--kind", "locks"], ["-unit=ns"], "main.main"),
])
def test_we_agree_with_go_on_its_own_profiles(go_profiles, name, ours, theirs, function):
    report = top(go_profiles / name, *ours)
    assert report == go_top(go_profiles / name, *theirs) and report[1][function][1] > 0


def test_gos_labels_lines_and_rate_are_understood(go_profiles):
    cpu = go_profiles / "cpu"
    assert top(cpu, "--where", "job=deep")[1] == go_top(cpu, "-sample_index=samples", "-tagfocus=job=deep")[1]
    assert re.search(r"main\.spin \(self_profiling\.go:\d+\)", ebprof("top", cpu, "--lines").stdout)
    assert "100 Hz" in ebprof("top", cpu).stdout
    assert "alloc_space" in refusal("top", go_profiles / "allocs", "--sample-type", "cpu")


def test_speedscope_agrees_on_our_export(tmp_path):
    # Guests collect this file too, and have no Selenium.
    from browser import chromium

    export, source = tmp_path / "out.speedscope.json", save(tmp_path, "shop", SHOP + 'shop;say "\\<é>" 1000\n')
    ebprof("convert", source, "--rate", 100, "-o", export)
    script = save(tmp_path, "load.js", "speedscope.loadFileFromBase64(%s, %s)" % (
        json.dumps(export.name), json.dumps(base64.b64encode(export.read_bytes()).decode())))

    with chromium() as driver:
        driver.get(f"{(SPEEDSCOPE / 'index.html').as_uri()}#localProfilePath={script}&view=sandwich")
        table = wait_until(lambda: driver.execute_script(
            "return [...document.querySelectorAll('tbody tr, table > tr')].filter(row => row.querySelector('td'))"
            ".map(row => [...row.cells].map(cell => cell.textContent))"), "speedscope's table")

    def samples(cell):
        number, unit = re.match(r"([\d.]+)(\w+)", cell).groups()
        return round(float(number) * {"s": 100, "ms": 0.1, "ns": 1e-7}[unit])

    seen = {name: (samples(own), samples(total)) for total, own, name in table}
    assert seen == {name.replace("clamp", "clamp_[i]"): weights for name, weights in top(source)[1].items()}


@pytest.mark.parametrize("ids", [(1, 2, 3), (1, 3, 2), (1, 2, 1 << 60), (9, 1, 2), (1, 2, 2), (1, 7, 7), (0, 1, 2)])
def test_pprof_ids_may_be_any_numbers_that_differ(ids):
    fields = [(1, message((1, 1), (2, 2))), *((6, text) for text in (b"", b"samples", b"count", b"a", b"b", b"c\0"))]
    for name, number in enumerate(ids, 3):
        fields += [(5, message((1, number), (2, name))), (4, message((1, number), (4, message((1, number)))))]
    profile = message(*fields, (2, message(*((1, number) for number in reversed(ids)), (2, 5))))
    if len(set(ids) - {0}) == len(ids):
        assert ebprof("convert", "-", stdin=profile).stdout == "a;b;c? 5\n"
    else:
        assert "damaged" in refusal("convert", "-", stdin=profile)
