"""Flame graphs and timelines in a browser, worked by pointer and keyboard."""

import collections
import json
import re
import subprocess

import pytest
from selenium.webdriver import Keys

from incident import write_incident
from page import ROW_HEIGHT, driver_fixture, page_fixture  # noqa: F401
from pictures import HOSTILE_NAMES, SHOP, WIDTH, draw, folded, random_stacks, read_frames
from serving import NOON, write_four_minutes
from support import EBPROF, wait_until

IN_SECONDS = ["--kind", "cpu", "--rate", "100"]


@pytest.fixture
def shop(page, tmp_path):
    return page.open(draw(tmp_path, "flame", [SHOP], *IN_SECONDS, suffix="html"))


@pytest.mark.parametrize("command, options", [
    ("flame", []), ("flame", ["--reverse", "--icicle"]), ("diff", ["--min-width", "20"]),
])
def test_the_svg_script_draws_what_the_file_holds(page, tmp_path, command, options):
    picture = draw(tmp_path, command, [folded(random_stacks(seed)) for seed in (1, 2)], *options)
    still, live = read_frames(picture.read_bytes()), page.open(picture).svg_frames()

    assert "Total" in page.text("#frames") or "Before" in page.text("#frames")
    assert live.keys() == still.keys()
    for path, frame in still.items():
        assert (live[path].y, live[path].fill, live[path].label) == (frame.y, frame.fill, frame.label)
        assert (live[path].x, live[path].width) == pytest.approx((frame.x, frame.width), abs=0.02)


def test_a_hairline_tower_is_cut_until_it_is_zoomed_into(page, tmp_path):
    tower = ";".join(f"deep{level}" for level in range(60))
    picture = draw(tmp_path, "flame", [f"main;busy 1000\nmain;idle 100\nmain;idle;{tower} 1\n"])
    still = read_frames(picture.read_bytes())
    assert max(map(len, still)) == 31 and page.open(picture).svg_frames().keys() == still.keys()
    page.click_in_svg("idle")
    assert max(page.svg_frames(), key=len)[-1] == "deep59"


def test_the_svg_zooms_searches_and_turns(page, tmp_path):
    thin = "shop;main;serve;render;tiny;" + ";".join(f"deep{level}" for level in range(9)) + " 0.15\n"
    page.open(draw(tmp_path, "flame", [SHOP + thin]))
    height = page.find("svg").size["height"]
    assert not any("tiny" in path for path in page.svg_frames())

    page.click_in_svg("render")
    frames = page.svg_frames()
    assert frames[("shop", "main", "serve", "render", "escape")].width == pytest.approx(WIDTH * 300 / 400.15)
    assert max(frames, key=len)[-1] == "deep8" and page.find("svg").size["height"] > height

    page.click_in_svg("#search")
    page.driver.switch_to.alert.send_keys("parse|escape")
    page.driver.switch_to.alert.accept()
    page.await_text("#matched", "Matched 50.0%, 500")

    for button in "#reset", "#reverse", "#icicle":
        page.click_in_svg(button)
    frames = page.svg_frames()
    assert frames[()].y == 0 and frames[("escape",)].width == pytest.approx(WIDTH * 0.45, abs=1)


def test_pointing_tells_self_and_total_and_clicking_zooms(shop):
    assert shop.frame(0.9, 3) == "Total 6 s (60.0%) · Self 0 s (0.0%) · Samples 600 · serve"
    assert shop.frame(0.9, 4) == "Total 4 s (40.0%) · Self 1 s (10.0%) · Samples 400 · render"
    shop.frame(0.9, 3, click=True)
    assert [shop.name(fraction, 4) for fraction in (0.01, 0.32, 0.35, 0.99)] == ["parse", "parse", "render", "render"]
    shop.driver.back()
    wait_until(lambda: shop.name(0.01, 4) == "write", "Back to undo the zoom")


def test_search_counts_each_stack_once(shop):
    for query, matched in [("parse", "Matched 20.0%, 2 s"), ("^(parse|escape)$", "Matched 50.0%, 5 s"),
                           ("_[k]", "Matched 25.0%, 2.5 s"), ("Parse", "No match"),
                           ("^vfs_write$", "Matched 25.0%, 2.5 s"), ("(\\w+)+Command", "No match")]:
        shop.press("/", query)
        assert shop.text("#matched") == matched
        shop.press(Keys.ESCAPE)
    assert shop.text("#matched") == ""
    for query in "(", "a(?=b)":
        shop.press("/", query)
        assert shop.text("#matched").startswith("Not a valid pattern: ")
        shop.press(Keys.ESCAPE)


def test_a_pattern_that_would_backtrack_for_ever_finds_its_match(page, tmp_path):
    picture = draw(tmp_path, "flame", [f"{'long_name_' * 9} 3\nprocessCommand 1\n"], suffix="html")
    assert page.open(picture.as_uri() + "#search=(%5Cw%2B)%2BCommand").text("#matched") == "Matched 25.0%, 1"


def test_the_keyboard_alone_moves_zooms_and_turns(shop):
    def after(*keys):
        shop.press(*keys)
        return shop.text("#details code")

    assert after(Keys.UP * 3) == "serve"
    assert after(Keys.LEFT) == "handler"
    assert after(Keys.ENTER, Keys.UP, Keys.LEFT) == "clamp"
    assert after(Keys.BACKSPACE, Keys.UP) == "serve"
    assert after("r", "i", Keys.DOWN, Keys.DOWN) == "render"
    assert shop.text("#details").startswith("Total 3 s")
    shop.press("c")
    assert shop.text("[aria-selected=true] .name") == "render"


def test_the_table_sorts_and_counts_recursion_once(page, tmp_path):
    stacks = random_stacks(3)
    own, total = collections.Counter(), collections.Counter()
    for stack, weight in stacks:
        own[stack[-1]] += weight
        total.update(dict.fromkeys(stack, weight))
    expected = [[str(own[name]), str(total[name]), name] for name in sorted(total)]

    page.open(draw(tmp_path, "flame", [folded(stacks)], suffix="html")).click("Table")
    assert page.rows() == sorted(expected, key=lambda row: -int(row[0]))
    page.click("Total")
    assert page.rows() == sorted(expected, key=lambda row: -int(row[1]))
    page.click("Total")
    assert page.rows() == sorted(expected, key=lambda row: int(row[1]))
    page.click("Function")
    assert page.rows() == expected


def test_callers_and_callees(shop):
    shop.press("2", Keys.DOWN, Keys.ENTER)
    callers, callees = "[aria-label=Callers]", "[aria-label=Callees]"
    assert shop.frame(0.5, 0, callers) == "Total 4.5 s (45.0%) · Self 4.5 s (45.0%) · Samples 450 · escape"
    assert shop.frame(0.5, 1, callers).startswith("Total 3 s") and shop.name(0.1, 1, callers) == "parse"

    shop.frame(0.1, 1, callers, click=True)
    assert shop.frame(0.5, 0, callees) == "Total 2 s (20.0%) · Self 500 ms (5.0%) · Samples 200 · parse"
    assert [shop.name(fraction, 1, callers) for fraction in (0.2, 0.8)] == ["parse", "serve"]
    assert shop.name(0.1, 1, callees) == "escape"


def test_a_link_keeps_the_view_and_the_theme(shop):
    light = shop.find("body").value_of_css_property("background-color")
    shop.press("r", "i", "d", Keys.DOWN, Keys.ENTER, "/", "render")
    shop.open(shop.driver.current_url)

    assert [shop.name(0.01, depth) for depth in range(3)] == ["all", "escape", "parse"]
    assert "upward" not in shop.find("main > .graph").get_attribute("class")
    assert shop.text("#matched") == "Matched 40.0%, 4 s"
    assert shop.find("body").value_of_css_property("background-color") != light


def test_a_deep_stack_scrolls_to_its_leaf(page, tmp_path):
    page.open(draw(tmp_path, "flame", ["recur;" * 5000 + "leaf 1\n"], suffix="html"))
    page.driver.execute_async_script("""const graph = document.querySelector('main > .graph');
        graph.addEventListener('scroll', arguments[0]); graph.scrollTop = -graph.scrollHeight""")
    assert page.name(0.5, page.find("main > .graph").size["height"] / ROW_HEIGHT - 1) == "leaf"


def test_names_stay_text_in_the_page_and_it_loads_nothing(page, tmp_path):
    text = "".join(f"{name} 1\n" for name in HOSTILE_NAMES)
    page.open(draw(tmp_path, "flame", [text], "--title", HOSTILE_NAMES[0], suffix="html"))
    assert [page.name((index + 0.5) / len(HOSTILE_NAMES), 1) for index in range(len(HOSTILE_NAMES))] == \
        sorted(HOSTILE_NAMES)
    page.press("2")
    assert [row[-1] for row in page.rows()] == sorted(HOSTILE_NAMES)
    assert page.driver.title == page.text("h1") == HOSTILE_NAMES[0]
    assert page.driver.execute_script("return [document.images.length, performance.getEntriesByType('resource')]") == \
        [0, []]
    assert len(page.open(draw(tmp_path, "flame", [text])).svg_frames()) == len(HOSTILE_NAMES) + 1


def test_the_diff_page_shows_both_sides(page, tmp_path):
    page.open(draw(tmp_path, "diff", ["gone 100\nslow 100\n", "new 100\nslow 200\n"], suffix="html"))
    assert page.frame(0.1, 1) == "Before 100 (50.0%) · After 0 (0.0%) · Change −100 (gone) · Self −100 (gone) · gone"
    assert page.name(0.4, 1) == "new"
    page.click("Before")
    assert page.name(0.41, 1) == "gone"
    page.click("Table")
    assert page.rows() == [["+100", "+100", "0", "100", "new"], ["+100", "+100", "100", "200", "slow"],
                           ["−100", "−100", "100", "0", "gone"]]


def test_the_timeline_gives_the_command_that_draws_a_spike(page, tmp_path):
    directory = write_four_minutes(tmp_path / "it's here")
    subprocess.run([EBPROF, "timeline", directory, "--step", "1s", "--where", "pod=back", "-o", tmp_path / "t.html"],
                   check=True)
    page.open(tmp_path / "t.html").drag_seconds(10, 19)
    assert page.text("#range").startswith("500 ms from 2026-03-01 12:00:10 to 12:00:20 UTC")
    assert "where pod=back" in page.text(".facts")

    page.find("#spikes button").click()
    subprocess.run(page.text("#command").replace("ebprof", str(EBPROF), 1), shell=True, check=True, cwd=tmp_path)
    assert page.open(tmp_path / "flame.html").frame(0.5, 3).endswith("Samples 200 · vacuum")


def test_the_table_and_the_callers_agree_with_the_commands(page, tmp_path):
    renamed = {"B": "b_[i]", "b_[k]": "c_[k]"}
    stacks = [(tuple(renamed.get(name, name) for name in stack), weight) for stack, weight in random_stacks(4)]
    page.open(draw(tmp_path, "flame", [folded(stacks)], suffix="html")).click("Table")
    source = tmp_path / "input0.folded"
    top = json.loads(subprocess.check_output([EBPROF, "top", source, "--json"]))["functions"]
    assert sorted(page.rows()) == sorted([str(row["self"]), str(row["total"]), row["name"]] for row in top)

    told = re.findall(r"^ *(\d+) .* (caller|callee|total|self) +(.*?)(?: +\(recursive\))?$",
                      subprocess.check_output([EBPROF, "callers", "^b$", source], text=True), re.M)
    page.open(page.driver.current_url.replace("tab=table", "tab=callers&selected=b"))
    for role, graph in ("caller", "[aria-label=Callers]"), ("callee", "[aria-label=Callees]"):
        page.run("document.querySelector(arguments[0]).focus()", graph)
        page.press(Keys.UP if role == "caller" else Keys.DOWN, Keys.LEFT * 7)
        drawn = set()
        for _ in range(7):
            drawn.add(re.match(r"Total (\d+) .* · (.*)", page.text("#details")).groups())
            page.press(Keys.RIGHT)
        assert drawn == {(weight, name.removesuffix("_[k]")) for weight, word, name in told
                         if word == role}
    total, own = (next(weight for weight, word, _ in told if word == wanted) for wanted in ("total", "self"))
    assert re.match(rf"Total {total} .* Self {own} ", page.frame(0.5, 0, "[aria-label=Callers]"))


def test_a_double_click_opens_only_what_was_under_the_pointer(page, tmp_path):
    tower = ";".join(f"f{depth}" for depth in range(1, 100))
    page.open(draw(tmp_path, "flame", [f"{tower} 1\n"], suffix="html"))
    box = page.box("main > .graph")
    page.double_click(box["x"] + 100, box["bottom"] - 30.5 * ROW_HEIGHT)
    assert page.link()["zoom"].endswith("\nf30")

    page.open(draw(tmp_path, "flame", [SHOP], suffix="html")).click("Table")
    row = page.box(".rows [role=row]:nth-child(6)")
    name = page.rows()[5][-1]
    page.double_click(row["right"] - 50, row["y"] + 10)
    assert page.link() == {"tab": "callers", "selected": name}


def test_the_keyboard_shows_its_focus_and_opens_no_hidden_row(shop):
    shop.press(Keys.UP)
    assert shop.find("main > .graph").value_of_css_property("outline-style") == "solid"
    shop.press("2", Keys.DOWN, "/", "render", Keys.ENTER, Keys.ENTER)
    assert shop.link() == {"tab": "table", "selected": "escape", "search": "render"}
    assert shop.find(".rows").value_of_css_property("outline-style") == "solid"


@pytest.mark.parametrize("width", [390, 800])
def test_a_narrow_table_keeps_room_for_names_and_its_figures_apart(page, tmp_path, width):
    sides = ["main;a_long_function_name 1234567\n", "main;a_long_function_name 123456789\n"]
    page.resize(width, 650).open(draw(tmp_path, "diff", sides, "--kind", "cpu", "--rate", "100", suffix="html"))
    assert page.box("#details")["width"] > 0.8 * width
    for tab in "Table", "Callers":
        page.click(tab)
        page.settle()
        assert page.box(".rows .name")["width"] > 150 and page.clipped() == []
        assert page.run("""return [...document.querySelectorAll('.rows .number')].filter((cell) => cell.offsetParent)
            .every((cell) => cell.firstChild.getBoundingClientRect().left >= cell.getBoundingClientRect().left)""")


@pytest.fixture
def waits(tmp_path):
    def draw_waits(suffix):
        picture = tmp_path / f"waits.{suffix}"
        subprocess.run([EBPROF, "flame", write_incident(tmp_path / "data"), "--kind", "offcpu", "-o", picture],
                       check=True)
        return picture

    return draw_waits


def test_one_switch_hides_idle_time_and_another_colours_by_code(page, waits):
    page.open(waits("html"))
    assert page.texts(".legend span") == ["Lock", "Disk", "Network", "Idle", "Several reasons"]
    page.click("Hide idle")
    assert "Shown, without idle time4.52 s" in page.text(".facts") and "Idle" not in page.text(".legend")
    assert page.frame(0.08, 4) == "Total 300 ms (6.6%) · Self 0 s (0.0%) · audit"
    box = page.box("main > .graph")
    assert page.pixel("main > .graph canvas", 0.08 * box["width"], box["height"] - 4 * ROW_HEIGHT - 3) == "#fb847a"
    page.frame(0.5, 3)
    assert page.text(".tooltip .figures").endswith("Network3.97 s87.8%Lock300 ms6.6%")

    page.press("w", "2")
    assert "User" in page.text(".legend") and "nap" not in [row[-1] for row in page.rows()]
    page.press("h")
    assert "nap" in [row[-1] for row in page.rows()]


def test_the_svg_colours_as_the_file_does_and_hides_idle_time(page, waits):
    picture = waits("svg")
    still, live = read_frames(picture.read_bytes()), page.open(picture).svg_frames()
    assert {path: frame.fill for path, frame in live.items()} == {path: frame.fill for path, frame in still.items()}
    page.click_in_svg("#hide-idle")
    assert page.svg_frames()[("shop", "main", "serve", "audit")].width == pytest.approx(WIDTH * 300 / 4520)


def test_the_svg_opens_on_its_root_fits_the_window_and_zooms_by_keys(page, tmp_path):
    page.resize(390, 600).open(draw(tmp_path, "flame", [SHOP + "shop;" + "deep;" * 80 + "leaf 100\n"]))
    root, dock = (page.run("return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector)
                  for selector in ("#frames g", "#dock"))
    assert 0 < root["top"] < root["bottom"] < dock["top"]
    assert 300 < root["right"] < 390

    page.press(Keys.UP * 3, Keys.ENTER)
    frames = page.svg_frames()
    assert frames[("shop", "main", "serve")].width == frames[()].width
    page.press(Keys.BACKSPACE)
    assert page.svg_frames()[("shop", "main", "serve")].width == pytest.approx(0.6 * frames[()].width)


def test_the_svg_follows_a_dark_system(page, tmp_path):
    picture = draw(tmp_path, "flame", [SHOP])
    with page.dark_system():
        dark = page.open(picture).svg_frames()[("shop",)].fill
        assert page.find("#paper").value_of_css_property("fill") == "rgb(20, 19, 22)"
    assert page.open(picture).svg_frames()[("shop",)].fill == read_frames(picture.read_bytes())[("shop",)].fill != dark


def test_the_wakers_graph_says_which_half_is_which(page, tmp_path):
    page.open(draw(tmp_path, "flame", ["reader;read;--;write;writer 5\n"], "--kind", "wakers", suffix="html"))
    assert [page.frame(0.5, depth).split(" · ")[-1] for depth in (2, 3, 4)] == \
        ["In the waiter: read", "woken by", "In the waker: write"]


def test_a_bar_that_the_period_cuts_offers_only_its_own_part(page, tmp_path):
    subprocess.run([EBPROF, "timeline", write_four_minutes(tmp_path / "data"), "--step", "5s", "--since", str(NOON + 3),
                    "--until", str(NOON + 21), "-o", tmp_path / "t.html"], check=True)
    page.open(tmp_path / "t.html").find(".chart").send_keys(Keys.RIGHT)
    assert page.text("#range").startswith("300 ms from 2026-03-01 12:00:03 to 12:00:05 UTC")
    subprocess.run(page.text("#command").replace("ebprof", str(EBPROF), 1), shell=True, check=True, cwd=tmp_path)
    assert "300 ms in 30 samples" in page.open(tmp_path / "flame.html").text(".facts")
