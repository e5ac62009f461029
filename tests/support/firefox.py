"""Firefox under Selenium. Debian has no geckodriver, so WebDriver's commands go straight to Firefox's own protocol,
Marionette, which has the same ones under other names."""

import contextlib
import json
import re
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator

from selenium import webdriver
from selenium.common.exceptions import WebDriverException

from browser import ENVIRONMENT, find
from support import PATIENCE_S, wait_until

PREFERENCES = {
    "marionette.port": 0,
    # No name is looked up, so it reaches only the addresses that a test gives it.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "devtools.console.stdout.content": True,
    "toolkit.legacyUserProfileCustomizations.stylesheets": True,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
# Without its toolbars, the window can be as narrow as a telephone.
STYLE = ":root, body { min-width: 0 !important; } #navigator-toolbox { display: none !important; }"
COMMANDS = {
    "get": "Navigate", "goBack": "Back", "getCurrentUrl": "GetCurrentURL", "w3cExecuteScript": "ExecuteScript",
    "w3cExecuteScriptAsync": "ExecuteAsyncScript", "actions": "PerformActions", "clickElement": "ElementClick",
    "sendKeysToElement": "ElementSendKeys", "screenshot": "TakeScreenshot", "w3cAcceptAlert": "AcceptAlert",
    "w3cGetAlertText": "GetAlertText", "w3cSetAlertValue": "SendAlertText",
    "getElementValueOfCssProperty": "GetElementCSSValue",
}


class Marionette:
    """Each message is its length, a colon, and JSON."""

    def __init__(self, connection: socket.socket) -> None:
        self.stream = connection.makefile("rwb")
        self.receive()

    def receive(self) -> Any:
        length = b""
        while (digit := self.stream.read(1)) not in b":":
            length += digit
        return json.loads(self.stream.read(int(length)))

    def execute(self, command: str, parameters: dict[str, Any]) -> dict[str, Any]:
        name = COMMANDS.get(command, command[0].upper() + command[1:])
        own = {"newSession": {"unhandledPromptBehavior": "ignore"}, "screenshot": {"full": False}}
        return self.send(f"WebDriver:{name}", own.get(command, parameters))

    def send(self, name: str, parameters: dict[str, Any]) -> dict[str, Any]:
        text = json.dumps([0, 1, name, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(text), text))
        self.stream.flush()
        _, _, error, result = self.receive()
        if error:
            raise WebDriverException(f"{name}: {error['error']}: {error['message']}")
        return {"value": result["value"] if isinstance(result, dict) and "value" in result else result}


class Firefox(webdriver.Remote):  # type: ignore[misc]
    def __init__(self, connection: socket.socket, log: Any) -> None:
        super().__init__(command_executor=Marionette(connection), options=webdriver.FirefoxOptions())
        self.file_detector = webdriver.remote.file_detector.UselessFileDetector()
        self.log = log

    def get_log(self, _: str) -> list[dict[str, str]]:
        """What the pages' scripts have thrown since the last call."""
        return [{"message": line} for line in self.log if re.search(r"JavaScript error: (file|http):", line)]

    def set_color_scheme(self, scheme: str) -> None:
        self.command_executor.send("Marionette:SetContext", {"value": "chrome"})
        self.execute_script("Services.prefs.setIntPref(...arguments)",
                            "layout.css.prefers-color-scheme.content-override", ["dark", "light"].index(scheme))
        self.command_executor.send("Marionette:SetContext", {"value": "content"})

    def set_viewport(self, width: int, height: int) -> None:
        extra = self.execute_script("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        self.set_window_rect(width=width + extra[0], height=height + extra[1])


@contextlib.contextmanager
def firefox() -> Iterator[Any]:
    with contextlib.ExitStack() as stack:
        profile = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        (profile / "user.js").write_text(
            "".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        (profile / "chrome").mkdir()
        (profile / "chrome/userChrome.css").write_text(STYLE)
        process = subprocess.Popen(
            [find("firefox-esr", "firefox"), "--headless", "--marionette", "--remote-allow-system-access",
             "--no-remote", "--profile", profile],
            stdout=stack.enter_context((profile / "log").open("w")), stderr=subprocess.STDOUT,
            env=ENVIRONMENT | {"HOME": str(profile), "MOZ_HEADLESS_WIDTH": "1600", "MOZ_HEADLESS_HEIGHT": "1200"})
        stack.callback(process.wait)
        stack.callback(process.kill)

        announced = profile / "MarionetteActivePort"
        port = wait_until(lambda: announced.exists() and announced.read_text(), "Firefox to start")
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", int(port)), PATIENCE_S))
        yield Firefox(connection, stack.enter_context((profile / "log").open(errors="replace")))
