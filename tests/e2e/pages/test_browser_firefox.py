"""Each page once in Firefox. `make test-firefox` runs all the tests of the pages there."""

from firefox import firefox
from incident import write_incident
from page import USUAL_SIZE, Page
from pictures import SHOP, draw
from serving import Server

import test_browser as flames
import test_browser_serve as server_page
import test_browser_threads as threads


def test_every_page_works_in_firefox(tmp_path):
    directory = write_incident(tmp_path / "data")
    with Server(directory) as server, firefox() as driver:
        page = Page(driver)
        for width in 390, 800, 1400:
            server_page.solve_the_incident(page.resize(width, 900), server)

        lanes = threads.Lanes(page.resize(*USUAL_SIZE), threads.draw_lanes(directory), threads.AROUND_THE_STALL)
        threads.test_a_wait_shows_its_reason_stack_and_waker_and_leads_to_what_the_waker_did(page, lanes)
        flames.test_pointing_tells_self_and_total_and_clicking_zooms(
            page.open(draw(tmp_path, "flame", [SHOP], *flames.IN_SECONDS, suffix="html")))
        flames.test_the_svg_opens_on_its_root_fits_the_window_and_zooms_by_keys(page, tmp_path)
        assert page.complaints() == []
