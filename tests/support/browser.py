"""Chromium, found on PATH, for the tests and benchmarks of the pictures."""

import contextlib
import os
import shutil
from typing import Any, Iterator

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--no-proxy-server", "--window-size=1440,900",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# Far from UTC, so that a page which uses local time is found out.
ENVIRONMENT = os.environ | {"TZ": "Asia/Tokyo"}


def find(*names: str) -> str:
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, f"{names[0]} is not on PATH: run `./quickstart install test`"
    return path


@contextlib.contextmanager
def chromium(*flags: str) -> Iterator[Any]:
    options = webdriver.ChromeOptions()
    options.binary_location = find("chromium", "chromium-browser")
    # It does not start as root with its sandbox on.
    for flag in [*FLAGS, *flags, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    driver = webdriver.Chrome(service=Service(find("chromedriver"), env=ENVIRONMENT), options=options)
    try:
        yield driver
    finally:
        driver.quit()
