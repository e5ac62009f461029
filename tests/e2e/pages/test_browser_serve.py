"""The page of `ebprof serve` in a browser."""

import signal
import socket
import time

import pytest
from selenium.webdriver import Keys

from incident import record_incident, write_incident
from page import CHART_LEFT, driver_fixture, page_fixture  # noqa: F401
from serving import NOON, Server, write_four_minutes, write_window
from support import wait_until

TEN_SECONDS = "since=2026-03-01T12:00:10Z&until=2026-03-01T12:00:20Z"


@pytest.fixture
def serve(cleanup, page):
    def start(directory, *options):
        server = cleanup.enter_context(Server(directory, *options))
        cleanup.callback(page.driver.get, "about:blank")
        return server

    return start


@pytest.fixture
def minutes(serve, tmp_path):
    return serve(write_four_minutes(tmp_path / "data"))


def write_second(directory, start, weight=100, **labels):
    return write_window(directory, start, start + 1, cpu=[(start, {"process": "shop"} | labels, "main;work", weight)])


def test_the_page_picks_range_kind_and_labels_and_compares(page, tmp_path, serve):
    (tmp_path / "token").write_text("secret\n")
    server = serve(write_four_minutes(tmp_path / "data"), "--token-file", tmp_path / "token")
    page.open(server.url.replace("//", "//me:secret@") + "/")
    page.await_text(".facts", "35 s in 3,500 samples")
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
    page.await_text("[role=alert]", "no samples")
    page.find(".chip").click()
    page.await_text(".facts", "1.5 s")
    assert page.name(0.5, 4) == "[sleeping]"


def solve_the_incident(page, server):
    page.open(server.url + "/").await_text("#series", "frontback")
    page.await_text("#stalls", "/srv/ledger")
    box = page.box(".chart")
    x = CHART_LEFT + 12.5 / 20 * (box["width"] - CHART_LEFT)
    page.mouse((box["x"] + x, box["y"] + 40))
    assert page.text(".chart .tooltip .figures") == "front340 ms/sback240 ms/s"
    assert [page.pixel(".chart canvas", x, y) for y in (95, 25)] == ["#f59e5b", "#5f9df0"]

    page.drag_seconds(12, 12, length=20)
    page.await_text("#findings", "340 msRunningrender")
    assert page.texts("#findings .what code") == ["render", "audit", "save", "add_up", "fetch_cart"]
    page.await_answers()
    assert page.texts("#stalls .what")[:3] == ["300 msLockaudit12:00:12.200", "250 msDisksave12:00:12.240",
                                               "240 msRunningadd_up12:00:12.000"]

    page.click("Flame", "#findings .finding:nth-of-type(5)")
    page.await_text(".viewer .facts", "reason=disk")
    assert page.frame(0.5, 4) == "Total 250 ms (100.0%) · Self 0 s (0.0%) · save"
    page.click("Threads", "#findings .finding:nth-of-type(5)")
    page.await_text("#wait", "Disk, 250 ms")
    page.click("Threads", "#stalls")
    page.await_text("#wait", "Lock, 300 ms")
    assert page.text("#in-sight") == "900 ms in sight"
    page.click("Flame", "#stalls")
    page.await_text(".viewer .facts", "tid=101")
    assert page.clipped() == []


@pytest.mark.parametrize("width", [390, 800, 1400])
def test_a_spike_leads_to_its_findings_and_stalls_and_those_to_lanes_and_stacks(page, serve, tmp_path, width):
    solve_the_incident(page.resize(width, 900), serve(write_incident(tmp_path)))


def test_one_switch_hides_idle_time_in_timeline_graph_and_downloads(page, serve, tmp_path):
    server = serve(write_incident(tmp_path))
    page.open(server.url + "/#kind=offcpu").await_text("#series", "cron")
    page.click("Hide idle")
    page.await_text(".viewer .facts", "Total4.52 s")
    wait_until(lambda: page.texts("#series button") == ["front", "back"], "the timeline without idle time")
    assert "nap" not in server.text("/" + page.find(".downloads a:last-child").get_dom_attribute("href"))

    page.find("#group_by option[value=reason]").click()
    wait_until(lambda: page.texts("#series button") == ["network", "lock", "disk"], "the timeline by reason")
    page.click("lock", "#series")
    page.await_text(".viewer .facts", "Total300 ms")


@pytest.mark.parametrize("size", [(683, 650), (500, 800)])
def test_a_comparison_in_a_small_window_has_room_for_its_graph(page, minutes, size):
    page.resize(*size).open(f"{minutes.url}/#{TEN_SECONDS}&base_since={NOON + 180}&base_until={NOON + 190}")
    page.await_text(".facts", "250 ms/s → 150 ms/s")
    assert page.box("main > .graph")["height"] >= 260 and page.clipped() == []


def test_ranges_hours_apart_are_compared_and_the_timeline_zooms_both_ways(page, serve, tmp_path):
    write_second(tmp_path, NOON - 5 * 3600, weight=50)
    page.open(f"{serve(write_four_minutes(tmp_path)).url}/#{TEN_SECONDS}").await_text(".facts", "150 samples")
    page.click("Zoom in")
    page.click("Compare")
    page.click("Zoom out")
    assert (page.link()["chart_since"], page.link()["chart_until"]) == ("2026-03-01T11:59:55Z", "2026-03-01T12:00:35Z")

    page.find("#period option[value='6h']").click()
    page.await_answers()
    page.find(".chart").send_keys(Keys.RIGHT)
    page.await_text(".facts", "150 ms/s → 500 ms/s")


def test_arrows_move_a_linked_range_in_one_step_of_the_history(page, minutes):
    page.open(f"{minutes.url}/#{TEN_SECONDS}").await_text("#series", "front")
    page.find(".chart").send_keys(Keys.RIGHT * 3, Keys.SHIFT, Keys.RIGHT)
    assert page.text("#hint") == "2026-03-01 12:00:13 to 12:00:24 UTC"
    page.driver.back()
    page.await_text("#hint", "12:00:10 to 12:00:20")


def test_a_link_takes_the_times_that_the_options_take(page, serve, tmp_path):
    now = int(time.time())
    for age, weight in (1200, 700), (120, 300):
        write_second(tmp_path, now - age, weight)
    url = serve(write_four_minutes(tmp_path)).url
    for link, words in [("since=10m", "300 samples"), ("since=1h&until=10m", "700 samples"),
                        ("since=2026-03-01T12:00:10&until=2026-03-01T12:00:20", "150 samples")]:
        page.open(f"{url}/#{link}").await_text(".facts", f" in {words}")
    assert page.run("return new Date().getTimezoneOffset()") != 0
    page.open(f"{url}/#since=soon").await_text("#hint", "“soon” is not a time")


def test_the_pickers_offer_what_any_window_has_and_hint_at_mistakes(page, serve, tmp_path):
    write_window(tmp_path, NOON - 7200, NOON - 7199, offcpu=[(NOON - 7200, {"process": "db"}, "main;[sleeping]", 5)])
    for second in range(20):
        write_second(tmp_path, NOON + second, pod=f"pod{second}")
    page.open(serve(tmp_path).url + "/#period=6h").await_text("#kind", "Off-CPU time")
    page.find("#where").click()
    wait_until(lambda: len(page.texts("#labels option")) >= 21, "the labels of all windows")

    page.find("#where").send_keys("proces=shop", Keys.ENTER)
    page.await_text(".viewer [role=alert]", "did you mean process")
    page.find(".chip").click()
    page.find("#where").send_keys("process=shpo", Keys.ENTER)
    page.await_text(".viewer [role=alert]", "did you mean shop")


def test_a_download_takes_the_filter_being_typed_and_is_named_for_its_contents(page, minutes):
    page.open(f"{minutes.url}/#{TEN_SECONDS}").await_text(".facts", "150 samples")
    page.run("""document.addEventListener('click', (event) => {
        if (event.target.download) window.saved = [event.target.download, event.target.getAttribute('href')];
        event.preventDefault(); })""")
    page.find("#where").send_keys("pod=back")
    page.find(".downloads a:last-child").click()
    name, address = page.run("return window.saved")
    assert name == "web-1-cpu-pod_back-20260301T120010Z-20260301T120020Z.folded"
    assert minutes.text("/" + address) == "db;main;query 50\n"


def test_letters_typed_during_a_load_are_no_shortcuts(page, minutes):
    page.open(f"{minutes.url}/#{TEN_SECONDS}").await_text(".facts", "150 samples")
    minutes.popen.send_signal(signal.SIGSTOP)
    try:
        page.click("Clear")
        page.press("rid/ren")
    finally:
        minutes.popen.send_signal(signal.SIGCONT)
    page.await_text(".facts", "3,500 samples")
    page.press("der")
    assert page.link() == {"search": "render"}


def test_the_page_follows_new_windows_and_says_when_they_have_stopped(page, serve, tmp_path):
    now = int(time.time())
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind(str(tmp_path / ".control"))
        daemon.listen()
        page.open(serve(tmp_path).url + "/").await_text("[role=alert]", "its first window is not finished yet")
        for count in 1, 2:
            write_second(tmp_path, now - 10 + count)
            page.await_text(".facts", f"{count}00 samples")
        assert page.text("#status").startswith("Live") and page.text("#period option:checked") == "Last 15m"
        daemon.setblocking(False)
        pytest.raises(BlockingIOError, daemon.accept)
    page.await_text("#status", "Not recording")
    assert page.text("#period option:checked") == "Last 15m recorded"


def test_a_server_that_hangs_is_told_and_the_page_recovers(page, minutes):
    page.open(f"{minutes.url}/#{TEN_SECONDS}").await_text(".facts", "150 samples")
    minutes.popen.send_signal(signal.SIGSTOP)
    try:
        page.click("Clear")
        page.await_text("#status", "does not answer")
        page.await_text("[role=alert]", "does not answer")
    finally:
        minutes.popen.send_signal(signal.SIGCONT)
    page.await_text(".facts", "3,500 samples")


def test_a_window_that_is_cut_short_is_told(page, serve, tmp_path):
    record_incident(0, 10).write(tmp_path)
    metadata = record_incident(10, 20).write(tmp_path)
    for path in metadata.parent.glob(f"{metadata.stem}.cpu.*"):
        path.write_bytes(path.read_bytes()[:50])
    page.open(serve(tmp_path).url + "/")
    for place in ".viewer .facts .warning", "#series", "#findings":
        page.await_text(place, "1 damaged window")


def test_hosts_are_stacked_and_one_is_compared_with_the_rest(page, serve, tmp_path):
    for host, weight in ("web-1", 10), ("web-2", 30), ("web-3", 80):
        write_window(tmp_path / host, NOON, NOON + 1, host=host, cpu=[(NOON, {"process": "shop"}, "main;work", weight)])
    page.open(serve(tmp_path).url + "/#group_by=host").await_text("#series", "web-3web-2web-1")
    assert page.text("h1") == "3 hosts"
    page.await_text(".facts", "120 samples")

    page.find("#group_by option[value='']").click()
    page.find("#where").send_keys("host=web-3", Keys.ENTER)
    page.await_text(".facts", "80 samples")
    page.click("Against the rest")
    page.await_text(".facts", "200 ms/s → 800 ms/s")
