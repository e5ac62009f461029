"""The lanes of `ebprof threads`, on the incident of tests/support/incident.py."""

import json
import re
import subprocess

import pytest
from selenium.webdriver import Keys

from incident import AUDITOR, STALL, US, WORKERS, Recording, Thread, record_incident, write_incident
from page import driver_fixture, page_fixture  # noqa: F401
from pictures import HOSTILE_NAMES, read_slices
from serving import NOON, write_four_minutes
from support import EBPROF, wait_until

RULER, ROW, LEFT = 26, 24, 210
LOCK, DISK, RUNNING, IDLE = "#fb847a", "#fdb156", "#7fd48f", "#e3e6eb"
# shop, its two workers, its idle threads; the auditor; the idle processes.
WORKER_ROW, SPARES_ROW, AUDITOR_ROW = 1, 3, 4
AROUND_THE_STALL = (12 * US, 13 * US)


def draw_lanes(directory, *options):
    picture = directory.parent / "threads.html"
    subprocess.run([EBPROF, "threads", directory, *options, "-o", picture], check=True)
    return picture


class Lanes:
    def __init__(self, page, picture, view):
        self.page, self.view = page, view
        page.open(f"{picture.as_uri()}#from={NOON * US + view[0]}&to={NOON * US + view[1]}")

    def place(self, row, time):
        """In the canvas."""
        width = self.page.find(".lanes").get_property("clientWidth") - LEFT
        return LEFT + width * (time - self.view[0]) / (self.view[1] - self.view[0]), RULER + ROW * row + 16

    def colour(self, row, time):
        return self.page.pixel(".lanes canvas", *self.place(row, time))

    def press_on(self, *places):
        box = self.page.box(".lanes")
        points = [self.place(*place) for place in places]
        self.page.mouse(*((box["x"] + x, box["y"] + y) for x, y in points), press=True)

    def row_count(self):
        return (self.page.run("return parseInt(document.querySelector('.lanes .sheet').style.height)") - RULER) // ROW


@pytest.fixture
def lanes(page, tmp_path):
    return Lanes(page, draw_lanes(write_incident(tmp_path / "data")), AROUND_THE_STALL)


def facts(page, inside):
    return dict(zip(page.texts(f"{inside} .facts dt"), page.texts(f"{inside} .facts dd")))


def test_a_wait_shows_its_reason_stack_and_waker_and_leads_to_what_the_waker_did(page, lanes):
    assert [lanes.colour(WORKER_ROW, time) for time in (12_195_000, 12_205_000, 12_495_000)] == [IDLE, LOCK, LOCK]
    assert [lanes.colour(AUDITOR_ROW, time) for time in (12_235_000, 12_245_000, 12_900_000)] == [RUNNING, DISK, IDLE]

    lanes.press_on((WORKER_ROW, 12_300_000))
    assert page.text("#wait > b") == "Lock, 300 ms"
    assert facts(page, "#wait") == {"Thread": "shop · worker-0 101", "From": "12:00:12.200 UTC", "In": "audit",
                                    "On": "/srv/ledger", "Woken by": "auditor 200"}
    assert page.texts(".stack li") == ["[sleeping]", "flock", "audit", "serve", "main",
                                       "unlock_ledger", "close_books", "main"]
    page.click("Follow the waker")
    assert page.text("#wait > b") == "Disk, 250 ms" and facts(page, "#wait")["On"] == "/srv/books"
    assert page.open(page.driver.current_url).text("#wait > b") == "Disk, 250 ms"


def test_a_drag_gives_the_flame_graph_of_just_that_span_and_those_threads(page, lanes):
    lanes.press_on((WORKER_ROW, 12_250_000), (WORKER_ROW, 12_450_000))
    assert facts(page, ".drawer")["Threads"] == "worker-0 101"
    assert [page.name(fraction, 5) for fraction in (0.01, 0.99)] == ["audit", "audit"]
    assert float(re.match(r"Total (\d+) ms", page.frame(0.5, 0))[1]) == pytest.approx(200, abs=2)

    page.open(page.driver.current_url.split("#")[0] + f"#span={NOON * US + 12 * US},{NOON * US + 13 * US}&idle=hide")
    page.click("Table")
    totals = {row[-1]: row[1] for row in page.rows()}
    assert {name: totals.get(name) for name in ("audit", "save", "add_up", "render", "fetch_cart", "accept")} == {
        "audit": "300 ms", "save": "250 ms", "add_up": "240 ms", "render": "340 ms", "fetch_cart": "170 ms",
        "accept": None}


def test_idle_threads_are_folded_until_they_are_asked_for(page, lanes):
    assert lanes.row_count() == 6 and lanes.colour(SPARES_ROW, 12_900_000) is None
    lanes.press_on((SPARES_ROW, 12_900_000))
    assert lanes.row_count() == 9 and lanes.colour(SPARES_ROW + 1, 12_900_000) == IDLE
    page.find("#lanes").send_keys("cron")
    assert lanes.row_count() == 1


def test_the_keyboard_alone_selects_follows_and_zooms_to_under_a_millisecond(page, lanes):
    page.press(Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert page.text("#wait > b") == "Lock, 300 ms"
    page.press("n")
    assert page.text("#wait > b") == "Network, 10 ms"
    page.press("p", "f", "p")
    assert page.text("#wait > b") == "Running, 240 ms"
    page.press("z")
    assert page.text("#in-sight") == "720 ms in sight"
    page.press("+" * 10)
    assert page.text("#in-sight") == "703 µs in sight"
    wait_until(lambda: int(page.link()["from"]) == NOON * US + 12_240_000 - 469, "the link to keep the view")
    page.press("0", Keys.ESCAPE)
    assert page.text("#in-sight") == "20 s in sight" and not page.find(".drawer").is_displayed()


def test_a_short_stall_shows_in_an_hour(page, tmp_path):
    recording, middle = Recording(0, 3600), 1800 * US
    times = [0, middle, middle + 12_000, 3600 * US]
    for start, end, activity in zip(times, times[1:], ["idle", "stalled", "idle"]):
        recording.wait(AUDITOR, start, end, "main;wait", "lock", activity)
    recording.write(tmp_path / "data")
    lanes = Lanes(page, draw_lanes(tmp_path / "data"), (0, 3600 * US))
    x, y = lanes.place(0, middle)
    assert LOCK in [page.pixel(".lanes canvas", x + offset, y + 1) for offset in (-1, 0, 1)]
    lanes.press_on((0, middle))
    assert page.text("#wait > b") == "Lock, 12 ms"


def test_what_is_missing_is_not_drawn_as_running(page, tmp_path):
    between_waits = 12_110_000
    record_incident(0, 10).write(tmp_path / "data").with_suffix(".events").write_bytes(b"damaged")
    record_incident(10, 20).write(tmp_path / "data")
    assert Lanes(page, draw_lanes(tmp_path / "data"), AROUND_THE_STALL).colour(WORKER_ROW, between_waits)
    assert facts(page, "")["Without events"] == "1 of 2 windows"

    filtered = Lanes(page, draw_lanes(tmp_path / "data", "--where", "reason=network"), AROUND_THE_STALL)
    assert filtered.colour(WORKER_ROW, 12_300_000) is None and filtered.colour(WORKER_ROW, 12_150_000) == IDLE


def test_the_gaps_of_a_kernel_thread_are_not_drawn_as_running(page, tmp_path):
    recording = Recording(0, 1)
    for start in 0, 900_000:
        recording.wait(AUDITOR, start, start + 100_000, "ret_from_fork_[k];kthread_[k];io_schedule_[k]", "disk")
    recording.write(tmp_path / "data")
    lanes = Lanes(page, draw_lanes(tmp_path / "data"), (0, US))
    assert [lanes.colour(0, time) for time in (50_000, 500_000)] == [DISK, None]


def test_names_stay_text_and_the_page_loads_nothing(page, tmp_path):
    recording, name = Recording(0, 1), HOSTILE_NAMES[0]
    recording.wait(Thread(name, 1, name, 1, None), 0, US, ";".join(HOSTILE_NAMES), "lock", object=name)
    recording.write(tmp_path / "data")
    Lanes(page, draw_lanes(tmp_path / "data"), (0, US)).press_on((0, US // 2))
    assert page.texts(".stack li")[:0:-1] == HOSTILE_NAMES and facts(page, "#wait")["On"] == name
    assert page.driver.title == "Threads" and page.run("return performance.getEntriesByType('resource')") == []


def test_past_the_limit_long_waits_stay_and_the_rest_keep_their_weight(tmp_path):
    for start_s in range(0, 60, 10):
        recording = Recording(start_s, start_s + 10)
        for start in range(start_s * US, (start_s + 10) * US, 5000):
            recording.wait(WORKERS[1], start, start + 2000, "main;short", "disk")
        recording.work(AUDITOR, start_s * US, (start_s + 10) * US, "main;work")
        recording.wait(WORKERS[0], start_s * US + STALL[0] % US, start_s * US + STALL[1] % US, "main;long", "lock")
        recording.write(tmp_path / "data")
    picture = draw_lanes(tmp_path / "data", "--limit", "2000")
    slices = list(read_slices(json.loads(re.search(r'class="data">(.*?)</script>', picture.read_text(), re.S)[1])))

    assert 1000 < len(slices) < 2200 and [one.length for one in slices if one.type == 0] == [300_000] * 6
    assert sum(one.weight for one in slices if one.type == 3) == pytest.approx(24 * US, rel=0.1)
    assert sum(one.weight for one in slices if one.type == 4) == pytest.approx(60 * US, rel=0.1)
    assert "exact from 64 ms" in picture.read_text()


@pytest.mark.parametrize("write, options, status, words", [
    (write_four_minutes, ["-o", "t.html"], 1, "has no events"),
    (write_incident, ["-o", "t.svg"], 2, ".html"),
    (write_incident, ["-o", "t.html", "--focus", "absent"], 1, "none match"),
])
def test_what_cannot_be_drawn_is_explained(tmp_path, write, options, status, words):
    result = subprocess.run([EBPROF, "threads", write(tmp_path / "data"), *options], text=True, capture_output=True,
                            cwd=tmp_path)
    assert result.returncode == status and words in result.stderr and not list(tmp_path.glob("t.*"))
