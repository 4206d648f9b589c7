"""Chromium, and the page as a reader sees it."""

import json
from urllib.parse import parse_qsl, urlencode, urlsplit

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from harness import programs
from harness.loopback import HOST, session
from harness.objects import node
from harness.wait import until


def start_chromium(folder):
    folder.mkdir(exist_ok=True)
    options = webdriver.ChromeOptions()
    options.binary_location = programs.system("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in ("--headless=new", f"--user-data-dir={folder}", "--disable-gpu", "--lang=en-US",
                 "--no-sandbox",  # its sandbox refuses root
                 "--disable-dev-shm-usage", "--disable-smooth-scrolling", "--disable-lcd-text",
                 "--remote-debugging-pipe",  # it ends when the pipe to its driver closes
                 f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}", "--no-proxy-server",
                 "--disable-background-networking", "--disable-component-update"):
        options.add_argument(flag)
    options.ignore_local_proxy_environment_variables()
    # Like the cluster's services, the driver dies with this process.
    launcher = folder / "driver"
    launcher.write_text(f'#!/bin/sh\nexec {programs.system("setpriv")} --pdeathsig=KILL '
                        f'{programs.system("chromedriver")} "$@"\n')
    launcher.chmod(0o755)
    return webdriver.Chrome(service=Service(str(launcher)), options=options)


def with_gpus(name, *gpus, **keys):
    listed = [{"index": index, **each} for index, each in enumerate(gpus)]
    return node(name, annotations={"sharedgpu/gpus": json.dumps({"version": 1, "gpus": listed})},
                **keys)


def alert(state):
    return f'#attention [data-key="{state}"]'


def card(name):
    return f'.node[data-key="{name}"]'


def gpu(name, index):
    return f'{card(name)} .gpu[data-key="{index}"]'


class Page:
    """Each reading is one script, so a refresh cannot come in the middle of it."""

    def __init__(self, driver, url):
        self.driver = driver
        self.url = url
        self.resize(1400, 900)
        self.prefer("light")

    def open(self, **query):
        self.driver.get(f"{self.url}/?{urlencode(query)}")
        until("the first answer", lambda: self.texts("#summary, #problem"))

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def prefer(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def each(self, selector, expression):
        """The expression's value for each visible match, which it calls `e`."""
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            f".filter(e => e.checkVisibility()).map(e => {expression})", selector)

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.each(selector, "e.textContent") if text]

    def widths(self, selector):
        """As drawn, in parts of the parent's width."""
        return self.each(selector, "e.getBoundingClientRect().width / e.parentNode.offsetWidth")

    def wait(self, selector, *expected):
        """Until the matches have exactly these texts."""
        until(f"{selector} to show {expected}", lambda: self.texts(selector) == list(expected),
              detail=lambda: self.texts(selector))

    def wait_words(self, selector, words):
        until(f"{selector} to say {words!r}", lambda: words in " ".join(self.texts(selector)),
              detail=lambda: self.texts(selector))

    def wait_nodes(self, *names):
        self.wait(".node h3", *names)

    def summary(self):
        return dict(zip(self.texts("#summary dt"), self.texts("#summary dd")))

    def wait_alerts(self, *counts):
        self.wait("#attention [data-tone] > a", *counts)

    def in_view(self, selector):
        """Whether a tap on the first match would reach it, with no scrolling."""
        return self.each(selector, """(({x, y, width, height}) => e.contains(
            document.elementFromPoint(x + width / 2, y + height / 2)))(e.getBoundingClientRect())"""
                         )[:1] == [True]

    def wait_in_view(self, selector):
        until(f"{selector} to be in view", lambda: self.in_view(selector))

    def tab_to(self, name):
        for _ in range(30):
            self.press(webdriver.Keys.TAB)
            if self.focused() == name:
                return
        raise AssertionError(f"Tab does not reach {name!r}")

    def answer(self):
        """The API's, to compare the page with."""
        return session().get(f"{self.url}/api/v1/cluster", timeout=30).json()

    def query(self):
        return dict(parse_qsl(urlsplit(self.driver.current_url).query))

    def click(self, selector):
        self.driver.find_element(By.CSS_SELECTOR, selector).click()

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def type(self, selector, text):
        """In place of what the field holds."""
        self.each(selector, "(e.focus(), e.select())")
        self.press(webdriver.Keys.BACKSPACE, text)

    def focused(self):
        return self.driver.switch_to.active_element.accessible_name

    def errors(self):
        """Script errors and breaches of the content security policy, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]
