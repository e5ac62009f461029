"""The pictures and the server's page in Chromium, worked by pointer and keyboard."""

import collections
import subprocess

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from browser import chromium
from pictures import HOSTILE_NAMES, SHOP, WIDTH, draw, folded, random_stacks, read_frames
from serving import Server, write_four_minutes
from support import EBPROF, wait_until

ROW_HEIGHT = 20
CHART_LEFT = 76
IN_SECONDS = ["--kind", "cpu", "--rate", "100"]


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, address):
        self.driver.get("about:blank")
        self.driver.get(address if isinstance(address, str) else address.as_uri())
        return self

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)", selector)

    def text(self, selector):
        return "".join(self.texts(selector))

    def await_text(self, selector, words):
        wait_until(lambda: words in self.text(selector), f"'{words}' in {selector}")

    def click(self, text):
        self.driver.find_element(By.XPATH, f"//button[text()='{text}']").click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def mouse(self, *places, press=False):
        actions = ActionChains(self.driver, duration=0)
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(*places[0])
        if press:
            pointer.pointer_down().move_to_location(*places[-1]).pointer_up()
        actions.perform()

    def frame(self, fraction, depth, graph="main > .graph", click=False):
        """What the page says of the frame at this place in a graph."""
        element = self.find(graph)
        box, offset = element.rect, (depth + 0.5) * ROW_HEIGHT
        y = box["y"] + (box["height"] - offset if "upward" in element.get_attribute("class") else offset)
        self.mouse((box["x"] + fraction * element.get_property("clientWidth"), y), press=click)
        return self.text("#details")

    def name(self, *place, **options):
        self.frame(*place, **options)
        return self.text("#details code")

    def rows(self):
        return self.driver.execute_script("""return [...document.querySelectorAll('.rows [role=row]')].map(
            (row) => [...row.querySelectorAll('span, .name')].map((cell) => cell.textContent))""")

    def drag_seconds(self, first, last):
        box = self.find(".chart").rect
        self.mouse(*((box["x"] + CHART_LEFT + (second + 0.5) / 240 * (box["width"] - CHART_LEFT), box["y"] + 40)
                     for second in (first, last)), press=True)

    def svg_frames(self):
        return read_frames(self.driver.execute_script("return new XMLSerializer().serializeToString(document)"))

    def click_in_svg(self, name):
        self.driver.find_element(By.XPATH, f"//*[@id='frames']/*[starts-with(*[1], '{name}\n')]").click()


@pytest.fixture(scope="module")
def driver():
    with chromium() as started:
        yield started


@pytest.fixture
def page(driver):
    yield Page(driver)
    assert [entry for entry in driver.get_log("browser") if "404 (Not Found)" not in entry["message"]] == []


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

    page.find("#search").click()
    page.driver.switch_to.alert.send_keys("parse|escape")
    page.driver.switch_to.alert.accept()
    page.await_text("#matched", "Matched 50.0%, 500")

    for button in "#reset", "#reverse", "#icicle":
        page.find(button).click()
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
                           ("_[k]", "Matched 25.0%, 2.5 s"), ("Parse", "No match"), ("(", "No match")]:
        shop.press("/", query)
        assert shop.text("#matched") == matched
        shop.press(Keys.ESCAPE)
    assert shop.text("#matched") == ""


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
    assert shop.name(0.5, 1, callers) == "serve" and shop.name(0.5, 3, callees) == "escape"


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
    assert page.name(0.4, 1) == "gone"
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


def test_the_server_page_picks_range_kind_and_labels_and_compares(page, tmp_path, cleanup):
    (tmp_path / "token").write_text("secret\n")
    server = cleanup.enter_context(Server(write_four_minutes(tmp_path / "data"), "--token-file", tmp_path / "token"))
    page.open(server.url.replace("//", "//me:secret@") + "/")
    page.await_text(".facts", "35 s in 3,500 samples")
    wait_until(lambda: page.texts("#labels option"), "the labels")
    wait_until(lambda: page.find(".chart").get_attribute("aria-busy") == "false", "the timeline")
    assert page.text("h1") == "web-1"

    page.drag_seconds(10, 29)
    page.await_text(".facts", "3 s in 300 samples")
    page.click("Compare")
    page.drag_seconds(180, 189)
    page.await_text(".facts", "150 ms/s → 250 ms/s")
    page.find("#where").send_keys("pod=front", Keys.ENTER)
    page.await_text(".facts", "100 ms/s → 200 ms/s")
    assert page.frame(0.5, 3).endswith("(+100%) · render")

    page.driver.refresh()
    page.await_text(".facts", "100 ms/s → 200 ms/s")
    page.click("Clear")
    page.find("#kind option[value=offcpu]").click()
    page.await_text("[role=alert]", "no samples in that range have those labels")
    page.find(".chip").click()
    page.await_text(".facts", "1.5 s")
    assert page.name(0.5, 4) == "[sleeping]"
