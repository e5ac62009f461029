"""One of ebprof's pages in a browser, worked by pointer and keyboard."""

import contextlib
import os
import urllib.parse

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from browser import chromium
from firefox import firefox
from pictures import read_frames
from support import wait_until

ROW_HEIGHT = 20
CHART_LEFT = 76
USUAL_SIZE = (1400, 900)
# A request that fails is logged, and some tests make one fail.
EXPECTED_MESSAGE = "Failed to load resource"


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

    def await_answers(self):
        wait_until(lambda: not self.texts("[aria-busy=true]:not([hidden])"), "the server's answers")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def link(self):
        return dict(urllib.parse.parse_qsl(self.run("return location.hash.slice(1)")))

    def box(self, selector):
        """Where it is in the window, once it has been scrolled into sight."""
        return self.run("""const node = document.querySelector(arguments[0]);
            node.scrollIntoView({block: 'nearest'});
            return node.getBoundingClientRect().toJSON()""", selector)

    def resize(self, width, height):
        if hasattr(self.driver, "set_viewport"):
            self.driver.set_viewport(width, height)
        else:
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                        {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        wait_until(lambda: self.run("return [innerWidth, innerHeight]") == [width, height], "the window's new size")
        return self

    @contextlib.contextmanager
    def dark_system(self):
        def prefer(scheme):
            if hasattr(self.driver, "set_color_scheme"):
                self.driver.set_color_scheme(scheme)
            else:
                self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                            {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

        prefer("dark")
        try:
            yield
        finally:
            prefer("light")

    def settle(self):
        self.driver.execute_async_script(
            "const [done] = arguments; requestAnimationFrame(() => requestAnimationFrame(() => done()))")

    def click(self, text, inside="body"):
        """The first button in sight whose text starts so."""
        self.run("""return [...document.querySelectorAll(`${arguments[1]} button`)]
            .find((node) => node.offsetParent && node.textContent.startsWith(arguments[0]))""", text, inside).click()

    def pixel(self, selector, x, y):
        """Of a canvas, as #rrggbb; None where nothing is drawn."""
        *color, opacity = self.run("""const [selector, x, y] = arguments;
            const copy = document.createElement('canvas').getContext('2d');
            copy.drawImage(document.querySelector(selector), -x, -y);
            return [...copy.getImageData(0, 0, 1, 1).data]""", selector, int(x), int(y))
        return "#" + bytes(color).hex() if opacity else None

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def mouse(self, *places, press=False):
        actions = ActionChains(self.driver, duration=0)
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(*places[0])
        if press:
            pointer.pointer_down().move_to_location(*places[-1]).pointer_up()
        actions.perform()

    def double_click(self, x, y):
        """The second click is made up, since a busy machine could put it too long after the first."""
        self.mouse((x, y), press=True)
        self.settle()
        self.run("""const [clientX, clientY] = arguments;
            document.elementFromPoint(clientX, clientY)
                .dispatchEvent(new MouseEvent('click', {clientX, clientY, detail: 2, bubbles: true}))""", x, y)

    def frame(self, fraction, depth, graph="main > .graph", click=False):
        """What the page says of the frame at this place in a graph."""
        element = self.find(graph)
        box, offset = self.box(graph), (depth + 0.5) * ROW_HEIGHT
        y = box["y"] + (box["height"] - offset if "upward" in element.get_attribute("class") else offset)
        self.mouse((box["x"] + fraction * element.get_property("clientWidth"), y), press=click)
        return self.text("#details")

    def name(self, *place, **options):
        self.frame(*place, **options)
        return self.text("#details code")

    def rows(self):
        return self.driver.execute_script("""return [...document.querySelectorAll('.rows [role=row]')].map(
            (row) => [...row.querySelectorAll('span, .name')].map((cell) => cell.textContent))""")

    def drag_seconds(self, first, last, length=240):
        self.await_answers()
        box = self.box(".chart")
        self.mouse(*((box["x"] + CHART_LEFT + (second + 0.5) / length * (box["width"] - CHART_LEFT), box["y"] + 40)
                     for second in (first, last)), press=True)

    def svg_frames(self):
        return read_frames(self.driver.execute_script("return new XMLSerializer().serializeToString(document)"))

    def click_in_svg(self, name):
        """A frame by its name, or a button by its #id. Firefox's driver cannot click an SVG group by itself."""
        path = f"//*[@id='{name[1:]}']" if name[0] == "#" else f"//*[@id='frames']/*[starts-with(*[1], '{name}\n')]"
        box = self.run("return arguments[0].getBoundingClientRect().toJSON()", self.driver.find_element(By.XPATH, path))
        self.mouse((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2), press=True)

    def complaints(self):
        return [entry for entry in self.driver.get_log("browser") if EXPECTED_MESSAGE not in entry["message"]]

    def clipped(self):
        """What sticks out of the window at a side, so that it can be reached only by scrolling sideways."""
        return self.run("""return [...document.querySelectorAll('body *')].filter((node) => node.offsetParent &&
            !node.closest('.rows, .stack, .finding, #details') &&
            node.getBoundingClientRect().right > document.documentElement.clientWidth + 1)
            .map((node) => node.outerHTML)""")


@pytest.fixture(scope="module", name="driver")
def driver_fixture():
    with firefox() if os.environ.get("EBPROF_BROWSER") == "firefox" else chromium() as started:
        yield started


@pytest.fixture(name="page")
def page_fixture(driver):
    page = Page(driver).resize(*USUAL_SIZE)
    yield page
    driver.get("about:blank")
    assert page.complaints() == []
