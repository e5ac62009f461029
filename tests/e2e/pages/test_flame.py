"""The SVG as an image viewer sees it, with no script."""

import collections
import json
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from incident import write_incident
from pictures import HOSTILE_NAMES, SHOP, SVG, WIDTH, all_text, draw, folded, random_stacks, read_frames
from serving import NOON, write_four_minutes, write_window
from support import EBPROF


def flame(tmp_path, text, *options):
    return draw(tmp_path, "flame", [text], *options).read_bytes()


def totals(stacks):
    sums = collections.Counter()
    for stack, weight in stacks:
        sums.update({stack[:depth]: weight for depth in range(len(stack) + 1)})
    return sums


def hue(frame):
    red, _, blue = bytes.fromhex(frame.fill[1:])
    return "red" if red - blue > 20 else "blue" if blue - red > 20 else "grey"


@pytest.mark.parametrize("reverse", [False, True])
def test_every_frame_is_as_wide_as_its_weight_and_sorted_by_name(tmp_path, reverse):
    for seed in range(10):
        stacks = random_stacks(seed)
        expected = totals((stack[::-1] if reverse else stack, weight) for stack, weight in stacks)
        frames = read_frames(flame(tmp_path, folded(stacks), *["--reverse"] * reverse))

        assert {path: frame.width for path, frame in frames.items()} == \
            pytest.approx({path: WIDTH * weight / expected[()] for path, weight in expected.items()}, abs=0.02)
        for depth in range(1, 7):
            row = [path for path in frames if len(path) == depth]
            assert sorted(row, key=lambda path: frames[path].x) == sorted(row)


def test_self_and_total_are_in_real_units(tmp_path):
    render = ("shop", "main", "serve", "render")
    cases = {
        (): "400, 40.0%; self 100",
        ("--kind", "cpu", "--rate", "100"): "400 samples, 4 s, 40.0%; self 1 s",
        ("--kind", "offcpu"): "400 µs, 40.0%; self 100 µs",
        ("--kind", "alloc"): "400 B, 40.0%; self 100 B",
    }
    for options, figures in cases.items():
        assert read_frames(flame(tmp_path, SHOP, *options))[render].figures == figures
    assert read_frames(flame(tmp_path, "a 0.25\nb 1.5\n"))[("b",)].figures == "1.5, 85.7%; self 1.5"
    assert read_frames(flame(tmp_path, f"a {3 << 40}\n", "--kind", "alloc"))[("a",)].figures.startswith("3 TiB")


def test_icicle_has_the_root_on_top(tmp_path):
    upright, icicle = (read_frames(flame(tmp_path, SHOP, *options)) for options in ([], ["--icicle"]))
    assert upright[()].y > upright[("shop",)].y and icicle[()].y < icicle[("shop",)].y
    assert upright.keys() == icicle.keys()


def test_each_sort_of_frame_has_its_own_colour_and_legend(tmp_path):
    names = ["f", "f_[k]", "f_[j]", "f_[i]", "[sleeping]", "[uninterruptible]", "[runnable]", "[lost]", "[a.so+0x10]"]
    svg = flame(tmp_path, "".join(f"{name} 1\n" for name in names))
    assert len({read_frames(svg)[(name,)].fill for name in names}) == len(names)
    assert {"User", "Kernel", "JIT or interpreted", "Inlined", "Sleeping or stopped"} < set(all_text(svg))
    assert "Kernel" not in all_text(flame(tmp_path, "f 1\n"))
    java = all_text(flame(tmp_path, "java/lang/Thread.run_[0];java/util/HashMap.get_[1] 1\n"))
    assert "JIT or interpreted" in java and "User" not in java


def test_a_picture_says_what_it_rests_on(tmp_path):
    svg = subprocess.check_output([EBPROF, "flame", write_four_minutes(tmp_path / "profiles")])
    assert {"On-CPU time", "35 s in 3,500 samples", "cpu-clock", "100 Hz", "web-1", "98.0% whole, 95.0% named",
            "3 min from 2026-03-01 12:00:00 UTC"} < set(all_text(svg))


def test_a_picture_says_what_is_missing(tmp_path):
    text = " ".join(filter(None, all_text(flame(tmp_path, "p;a 6\np;[truncated];b 3\np;[lost] 1\n"))))
    assert "Truncated 30.0% Lost 10.0%" in text
    assert read_frames(flame(tmp_path, "a 9999\n[lost] 1\n"))[("a",)].figures.startswith("9,999, 99.9%")
    assert "context switches" in all_text(flame(tmp_path, SHOP, "--kind", "offcpu"))
    assert "ignore escape" in all_text(flame(tmp_path, SHOP, "--ignore", "escape"))
    assert "Not recorded event, rate, period, host, stack quality" in text


def test_names_stay_text(tmp_path):
    text = "".join(f"{name} 1\n" for name in HOSTILE_NAMES).encode() + b"bell\x07\x1b[0m\xff\xef\xbf\xbf. 1\n"
    svg = flame(tmp_path, text, "--title", "<b>&\x01")
    root = ElementTree.fromstring(svg)

    assert set(read_frames(svg)) == {(), ("bell??[0m??.",), *((name,) for name in HOSTILE_NAMES)}
    assert "<b>&?" in all_text(svg)
    assert len(root.findall(f".//{SVG}script")) == 1
    assert set(HOSTILE_NAMES) < set(json.loads(root.findtext(f"{SVG}metadata"))["names"])


def test_labels_fit_their_frames(tmp_path):
    frames = read_frames(flame(tmp_path, f"{'x' * 500} 10\n{'名' * 500} 10\nwide 95\nnarrow 1\n"))
    assert [frames[(name,)].label for name in ("x" * 500, "名" * 500, "wide", "narrow")] == \
        ["x" * 12 + "…", "名" * 6 + "…", "wide", None]


def test_thin_frames_keep_their_room_and_all_stay_in_the_data(tmp_path):
    names = [f"名前{index:0100}" for index in range(20000)]
    svg = flame(tmp_path, "main;wide 20000\n" + "".join(f"main;{name} 1\n" for name in names))
    assert read_frames(svg)[("main", "20,000 thin frames")].width == pytest.approx(WIDTH / 2)

    pieces = [piece.text for piece in ElementTree.fromstring(svg).findall(f"{SVG}metadata")]
    assert len(pieces) > 1
    assert json.loads("".join(pieces))["names"] == ["all", "main", "wide", *names]


def test_min_width_joins_thin_frames_and_leaves_out_their_callees(tmp_path):
    frames = read_frames(flame(tmp_path, "a;deep 2\nb;deep 2\nc;deep 1156\n", "--min-width", "3"))
    assert {path: frame.width for path, frame in frames.items()} == \
        {(): 1160, ("2 thin frames",): 4, ("c",): 1156, ("c", "deep"): 1156}


def test_a_stack_5000_deep_is_drawn_whole(tmp_path):
    assert flame(tmp_path, ";".join(["recur"] * 5000) + " 1\n").count(b"<title>recur (") == 5000


def test_line_ends_and_order_do_not_change_the_picture(tmp_path):
    assert flame(tmp_path, "\ufeff" + "\r\n".join(SHOP.splitlines()[::-1])) == flame(tmp_path, SHOP)


def test_no_script_leaves_only_the_drawing(tmp_path):
    svg = flame(tmp_path, SHOP, "--no-script", "--width", "800")
    assert {node.tag.removeprefix(SVG) for node in ElementTree.fromstring(svg).iter()} == \
        {"svg", "g", "rect", "path", "text", "title"}
    assert read_frames(svg)[()].width == 760


@pytest.mark.parametrize("options, status, words", [
    (["-o", "f.png"], 2, ".svg or .html"),
    (["-o", "f.svg", "--width", "10"], 2, "--width"),
    (["-o", "f.svg", "--color", "red"], 2, "reason or code"),
    (["-o", "f.html", "--no-script"], 2, "is for SVG"),
    (["-o", "f.svg", "--focus", "absent"], 1, "--focus"),
    (["-o", "/dev/full"], 1, "No space left"),
])
def test_what_cannot_be_drawn_is_explained(tmp_path, options, status, words):
    result = subprocess.run([EBPROF, "flame", "-", *options], input=SHOP, text=True, capture_output=True, cwd=tmp_path)
    assert result.returncode == status and words in result.stderr
    assert not list(tmp_path.iterdir())


def test_diff_is_red_for_slower_and_blue_for_faster_and_keeps_what_vanished(tmp_path):
    sides = ["m;same 100\nm;slower 100\nm;faster 200\nm;vanished;deep 100\n",
             "m;same 100\nm;slower 300\nm;faster 100\nm;appeared 100\n"]
    svg = draw(tmp_path, "diff", sides).read_bytes()
    found = {path[-1]: (hue(frame), round(800 * frame.width / WIDTH), frame.figures.split(";")[0])
             for path, frame in read_frames(svg).items() if len(path) > 1}
    assert found == {
        "same": ("grey", 100, "100 → 100, ±0%"),
        "slower": ("red", 300, "100 → 300, +200%"),
        "faster": ("blue", 200, "200 → 100, −50%"),
        "appeared": ("red", 100, "0 → 100, new"),
        "vanished": ("blue", 100, "100 → 0, gone"),
        "deep": ("blue", 100, "100 → 0, gone"),
    }


@pytest.mark.parametrize("options, colour, figures, basis", [
    ([], "red", "100 → 200", "absolute totals"),
    (["--normalize"], "grey", "25.0% → 25.0%", "shares"),
    (["--work", "10,40"], "blue", "10/unit → 5/unit", "per unit of work"),
])
def test_diff_follows_its_basis_and_says_which(tmp_path, options, colour, figures, basis):
    svg = draw(tmp_path, "diff", ["a 100\nb 300\n", "a 200\nb 600\n"], *options).read_bytes()
    frame = read_frames(svg)[("a",)]
    assert hue(frame) == colour and frame.figures.startswith(figures)
    assert any(basis in text for text in filter(None, all_text(svg)))


def test_waits_are_coloured_by_reason_unless_code_is_asked_for(tmp_path):
    command = [EBPROF, "flame", write_incident(tmp_path), "--kind", "offcpu", "--no-script"]
    svg = subprocess.check_output([*command, "--hide-idle"])
    fills = {path[-1]: frame.fill for path, frame in read_frames(svg).items() if path}
    assert fills["audit"] == fills["flock"] and fills["fetch_cart"] == fills["recv"]
    assert fills["auditor"] == fills["save"]
    assert len({fills["audit"], fills["fetch_cart"], fills["save"], read_frames(svg)[()].fill}) == 4
    assert {"Lock", "Network", "Disk", "Several reasons", "without idle time"} < set(all_text(svg))

    assert "Idle" in all_text(subprocess.check_output(command))
    by_code = all_text(subprocess.check_output([*command, "--color", "code"]))
    assert "User" in by_code and "Lock" not in by_code


def test_a_stack_with_two_reasons_is_one_frame(tmp_path):
    samples = [(NOON, {"process": "p", "activity": "stalled", "reason": reason}, stack, weight)
               for reason, stack, weight in [("lock", "main;f", 300), ("disk", "main;f", 100),
                                             ("disk", "main;f;g", 400), ("lock", "main;h", 200)]]
    write_window(tmp_path, NOON, NOON + 1, offcpu=samples)
    for options, path, figures in [([], ("p", "main", "f"), "800 µs, 80.0%; self 400 µs"),
                                   (["--reverse"], ("f",), "400 µs, 40.0%; self 400 µs")]:
        frames = read_frames(subprocess.check_output([EBPROF, "flame", tmp_path, "--kind", "offcpu", *options]))
        assert frames[path].figures == figures


def test_a_wait_that_is_in_progress_joins_the_tower_of_the_finished_ones(tmp_path):
    frames = read_frames(flame(tmp_path, """\
nap;hrtimer_nanosleep_[k];do_nanosleep_[k];schedule_[k];[sleeping] 30
nap;hrtimer_nanosleep_[k];[sleeping] 10
other;hrtimer_nanosleep_[k];[sleeping] 10
fork;both_[k];io_schedule_[k];schedule_[k];[uninterruptible] 10
fork;both_[k];mutex_lock_[k];schedule_[k];[uninterruptible] 10
fork;both_[k];[uninterruptible] 10
read;poll_[k];driver_[k];schedule_[k];[sleeping] 10
read;poll_[k];[sleeping] 10
"""))
    leaves = {path[:-1]: frame.figures.split(",")[0] for path, frame in frames.items() if path and path[-1][0] == "["}
    assert leaves.pop(("nap", "hrtimer_nanosleep_[k]", "do_nanosleep_[k]", "schedule_[k]")) == "40"
    assert list(leaves.values()) == ["10"] * 6


def test_the_wakers_graph_names_its_halves(tmp_path):
    svg = flame(tmp_path, "reader;read;--;write;writer 5\n", "--kind", "wakers")
    assert read_frames(svg)[("reader", "read", "--")].label == "woken by" and "Two halves" in all_text(svg)


def test_a_spike_that_the_period_cuts_is_offered_only_from_there(tmp_path):
    command = [EBPROF, "timeline", write_four_minutes(tmp_path), "--step", "4s", "--since", "2026-03-01T12:03:29Z"]
    assert "--since 2026-03-01T12:03:29Z --until 2026-03-01T12:03:32Z" in subprocess.check_output(command, text=True)
