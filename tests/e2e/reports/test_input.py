"""What ebprof reads, what it refuses, and how samples are chosen."""

import gzip
import os
import resource
import zlib

import pytest

from reports import ebprof, refusal, save, top
from serving import NOON, message, write_four_minutes, write_window
from support import EBPROF

CLEAN = "app;main;größe 🔥 7\napp;main;read;vfs_read_[k] 30\nmy app;main 12\n"
FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "joined files with boms": "".join("\ufeff" + line for line in CLEAN.splitlines(True)),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "tabs": CLEAN.replace(" 7", "\t7").replace(" 30", " \t 30\t"),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n \n"),
    "no last newline": CLEAN.rstrip(),
    "repeated lines": "my app;main 4\n" * 2 + CLEAN.replace("12", "4"),
    "decimals": CLEAN.replace(" 30", " 3.0e1").replace(" 12", " 11.25\nmy app;main 0.75"),
    "gzip": gzip.compress(CLEAN.encode()),
    "joined gzip": b"".join(gzip.compress(line.encode()) for line in CLEAN.splitlines(True)),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_data_reads_the_same_however_it_was_saved(tmp_path, form):
    path = save(tmp_path, "profile", FORMS[form])
    for result in ebprof("convert", path), ebprof("convert", "-", stdin=path.read_bytes()):
        assert (result.stdout, result.stderr) == (CLEAN, "")


def test_a_banner_is_skipped_with_a_warning():
    banner = "\nSampling at 49 Hertz of all threads by user + kernel stack... Hit Ctrl-C to end.\n^C\n"
    result = ebprof("convert", "-", stdin=(banner + CLEAN).encode())
    assert result.stdout == CLEAN
    assert "skipped 2 lines" in result.stderr and "line 2" in result.stderr


@pytest.mark.parametrize("content, cause", [
    (EBPROF.read_bytes()[:4096], "ELF"),
    (b"PERFILE2" + bytes(100), "perf.data"),
    (b'{\n  "format": 1\n}\n', "JSON"),
    (b'<?xml version="1.0"?><svg/>', "SVG"),
    (b"\xfd7zXZ\0\0", "xz"),
    (bytes(range(256)) * 8, "binary"),
    (b"    read\n    main\n    -                app (12)\n        5\n\n" * 50, "BCC's -f"),
    (b"a;b 1 2\na;c 3 0\n", "two counts"),
    (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "damaged"),
    (gzip.compress(CLEAN.encode())[:-4] + bytes(4), "damaged"),
    (gzip.compress(CLEAN.encode() * 9, 0).replace(b"main", b"maim", 1), "damaged"),
    (CLEAN.encode("utf-16-le"), "without a byte-order mark"),
    (CLEAN.encode("utf-16")[:-1], "save it as UTF-8"),
    (gzip.compress(b"\n" * (2 << 20)), "blank lines"),
    (gzip.compress(b"a;b 1\n" + b"x\n" * (2 << 20)), "most others"),
    (b"", "no samples"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_file_of_another_kind_is_named(tmp_path, content, cause):
    text = refusal("top", save(tmp_path, "input.folded", content))
    assert cause in text and "input.folded" in text


@pytest.mark.parametrize("beyond", range(9))
def test_a_gzip_trailer_may_straddle_two_reads(beyond):
    """Input is read 128 KiB at a time."""
    member = gzip.compress(CLEAN.encode())
    name = b"x" * (128 * 1024 + beyond - len(member) - 1) + b"\0"
    with_name = member[:3] + bytes([gzip.FNAME]) + member[4:10] + name + member[10:]
    assert ebprof("convert", "-", stdin=with_name).stdout == CLEAN


def test_a_gzip_bomb_is_refused_early():
    packer = zlib.compressobj(wbits=31)
    member = packer.compress((b" " * 4095 + b"\n") * 4096) + packer.flush()
    assert "limit" in refusal("top", "-", stdin=gzip.compress(CLEAN.encode()) + member * 1000)


def foreign_pprof(value):
    """As a profiler of native code writes it: no names, and addresses in the process's own layout."""
    strings = ["", "wall", "milliseconds", "/lib/libz.so.1"]
    return message((1, message((1, 1), (2, 2))), (2, message((1, 7), (2, value))),
                   (3, message((1, 1), (2, 0x7F0000), (3, 0x800000), (4, 0x2000), (5, 3))),
                   (4, message((1, 7), (2, 1), (3, 0x7F0040))), *((6, text.encode()) for text in strings))


def test_foreign_pprof_keeps_its_unit_and_its_unnamed_code():
    assert top("-", stdin=foreign_pprof(3)) == (3_000_000, {"[libz.so.1+0x2040]": (3_000_000, 3_000_000)})
    assert "negative" in refusal("top", "-", stdin=foreign_pprof(2**64 - 1))
    assert "holds wall, not cpu" in refusal("top", "-", "--kind", "cpu", stdin=foreign_pprof(3))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return write_four_minutes(tmp_path_factory.mktemp("profiles"))


@pytest.mark.parametrize("options, expected", [
    ([], "db;main;query 900\ndb;main;vacuum 200\nshop;main;render 2400\n"),
    (["--kind", "offcpu"], "db;main;fsync;[sleeping] 1500000\n"),
    (["--since", "2026-03-01T12:00:50Z", "--until", "2026-03-01 12:01:10"],
     "db;main;query 100\nshop;main;render 200\n"),
    (["--since", "2026-03-01T13:03:30+01:00", "--until", NOON + 211, "--where", "pod=back"],
     "db;main;query 5\ndb;main;vacuum 200\n"),
    (["--since=20260301T120300.000Z", "--group-by", "pod,process", "--focus", "rend"], "front;shop;main;render 1200\n"),
    (["--group-by", "none", "--ignore", "vacuum", "--ignore", "^render$"], "main;query 900\n"),
])
def test_samples_are_chosen_from_a_directory(store, options, expected):
    assert ebprof("convert", store, *options).stdout == expected


def test_a_lone_window_file_knows_what_its_neighbours_say(store):
    window = store / "2026-03-01/20260301T120000.000Z.cpu.folded"
    heading = ebprof("top", window).stdout
    assert "9 s in 900 samples" in heading and "100 Hz" in heading and "web-1" in heading
    assert ebprof("convert", window, "--where", "pod=back").stdout == "db;main;query 300\n"


@pytest.mark.parametrize("damage", [("}}", "},}"), ('"end_ns"', '"end"')])
def test_a_lone_window_file_warns_of_damaged_metadata(tmp_path, damage):
    path = write_window(tmp_path, NOON, NOON + 60, cpu=[(NOON, {"process": "db"}, "main", 7)])
    path.write_text(path.read_text().replace(*damage))
    result = ebprof("top", path.with_suffix(".cpu.folded"))
    assert f"{path} is damaged" in result.stderr and "On-CPU time: 7 samples" in result.stdout


def test_inputs_are_summed_unless_their_units_differ(store, tmp_path):
    window = store / "2026-03-01/20260301T120000.000Z"
    bare = save(tmp_path, "bare", "db;main;query 1\n")
    assert top(f"{window}.cpu.folded", f"{window}.cpu.pb.gz", bare)[1]["query"] == (601, 601)
    assert "count twice" in ebprof("top", f"{window}.cpu.folded", f"{window}.cpu.pb.gz").stderr
    assert "cannot mix" in refusal("top", f"{window}.cpu.folded", f"{window}.offcpu.folded")
    assert "--kind" in refusal("top", f"{window}.offcpu.folded", bare)
    assert top("--kind", "offcpu", f"{window}.offcpu.folded", bare)[0] == 500001


def test_only_the_period_asked_for_is_read(tmp_path):
    for path in write_four_minutes(tmp_path).glob("*/20260301T120[03]*.cpu.*"):
        path.write_text("ruined")
    result = ebprof("convert", tmp_path, "--since", NOON + 60, "--until", NOON + 120)
    assert (result.stdout, result.stderr) == ("db;main;query 300\nshop;main;render 600\n", "")


def test_many_windows_add_up_whatever_state_their_files_are_in(tmp_path):
    for second in range(45):
        samples = [(NOON + second, {"process": "db"}, f"main;f{second % 7}", 1 + second),
                   (NOON + second, {"process": "db"}, "main", 100)]
        path = write_window(tmp_path, NOON + second, NOON + second + 1, cpu=samples).with_suffix(".cpu.folded")
        text = path.read_bytes()
        if second % 5 == 1:
            path.with_suffix(".folded.gz").write_bytes(gzip.compress(text))
            path.unlink()
        elif second % 5:
            path.write_bytes([text.replace(b"\n", b"\r\n"), b"db;stray 1\n" + text, text[:-2]][second % 5 - 2])
    assert top(tmp_path) == (5535, {"db": (0, 5535), "main": (4500, 5535)} | {
        f"f{rest}": (sum(range(rest + 1, 46, 7)),) * 2 for rest in range(7)})
    assert top(tmp_path, "--focus", "f0", "--since", NOON + 1)[0] == sum(range(8, 46, 7))


def test_a_selection_that_cannot_be_honoured_is_refused(store):
    for option, cause in (("--since=1h", "no times"), ("--where=pid=1", "no labels"), ("--group-by=pid", "no labels")):
        assert cause in refusal("top", "-", option, stdin=CLEAN.encode())
    assert "did you mean process" in refusal("top", store, "--where", "proces=db")
    assert "no samples match" in refusal("top", store, "--where", "process=nobody")


@pytest.mark.parametrize("arguments, words", [
    (["tpo", "x"], "did you mean top"),
    (["top"], "usage"),
    (["top", "x", "--sinse", "1h"], "did you mean --since"),
    (["top", "x", "--since"], "needs a value"),
    (["top", "x", "--since", "2026-02-30"], "not a time"),
    (["top", "x", "--since", "1m", "--until", "2m"], "not before"),
    (["top", "x", "--kind", "gpu"], "offcpu"),
    (["top", "x", "--where", "db"], "LABEL=VALUE"),
    (["top", "x", "--focus", "a("], "regular expression"),
    (["top", "x", "-n", "ten"], "whole number"),
    (["convert", "x", "-o", "x.png"], ".pb.gz"),
    (["diff", "x"], "two inputs"),
    (["diff", "x", "y", "--work", "5,0"], "above 0"),
    (["diff", "x", "y", "--work", "5,6", "--normalize"], "only one"),
    (["check", "--base", "x"], "both sides"),
    (["timeline", "x", "--step", "0"], "whole seconds"),
])
def test_a_wrong_call_gets_one_message(arguments, words):
    assert words in refusal(*arguments, status=2)


def test_help_leads_with_examples():
    overview = ebprof("--help").stdout
    commands = [line.split()[0] for line in overview.split("Commands:\n")[1].split("\n\n")[0].splitlines()]
    assert {"flame", "diff", "top", "tree", "callers", "graph", "timeline", "convert", "check"} <= set(commands)
    for text in overview, *(ebprof(command, "--help").stdout for command in commands):
        assert text.index("Examples:") < text.index("Usage:")
    assert ebprof("--version").stdout.startswith("ebprof ")


def test_a_failed_write_loses_nothing(tmp_path):
    source, earlier = save(tmp_path, "a.folded", CLEAN), save(tmp_path, "b.folded", "kept 1\n")
    assert "replace an input" in refusal("convert", source, "--focus", "read", "-o", source)
    base = save(tmp_path, "c.txt", CLEAN)
    assert "replace an input" in ebprof("check", "--base", base, "--new", source, "-o", base, status=2).stderr
    assert "too large" in refusal("convert", source, "-o", earlier,
                                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)))
    assert (source.read_text(), earlier.read_text()) == (CLEAN, "kept 1\n")
    assert sorted(os.listdir(tmp_path)) == ["a.folded", "b.folded", "c.txt"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_keeps_characters_of_every_length(encoding):
    text = "main;a\xe9\u07ff\u0800\u20ac\U00010000\U0001f600 7\n"
    wide = f"\ufeff{text}".encode(encoding)
    assert text in ebprof("convert", "-", stdin=wide).stdout
    long = f"{'x😀' * 1500} 1\n"
    assert ebprof("convert", "-", stdin=f"\ufeff{long}".encode(encoding)).stdout == long
    halves = [f"\ufeffa{half}".encode(encoding, "surrogatepass") for half in ("\ud800b 1\n", "\udc00 1\n", "\ud800")]
    for damaged in wide[:-1], *halves, *[wide + b"\x11" * 4] * ("32" in encoding):
        assert "UTF" in refusal("top", "-", stdin=damaged)
