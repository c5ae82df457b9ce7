"""Headless Chromium on the preview's page."""

import base64
import io
import itertools
import json
import os
import re
import shutil
from contextlib import closing, contextmanager

import numpy as np
from PIL import Image

from ..conftest import missing
from .support import running, save

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server --window-size=1200,850"
)
RATES = itertools.count(100)
# WebDriver's codes for these keys.
SHIFT, END, DOWN = "\ue008", "\ue010", "\ue015"


@contextmanager
def previewing(folder, *args):
    """The command, and the address that it has printed."""
    with running(folder, "preview", "--no-browser", *args) as command:
        yield command, re.search(r"http://\S+", command.says("Watching"))[0]


@contextmanager
def wishing(preview, text):
    """Saves that job, and gives a function that asks for a picture of it as the page does."""
    import websocket

    url = preview[1].replace("http", "ws") + "socket"
    page = websocket.create_connection(url, timeout=60, http_no_proxy=["127.0.0.1"])
    # By its rate, its round is told from those of earlier saves.
    fps, news = next(RATES), {}
    save(preview[2] / "job.toml", f"fps = {fps}\n{text}")
    while [view["fps"] for view in news.get("views", ())] != [fps]:
        news = json.loads(page.recv())

    def wish(**changes):
        usual = {"type": "PictureWish", "round": news["round"], "view": 0, "frame": 0, "moves": {}}
        page.send(json.dumps(usual | changes))
        while "ProgressNews" in (answer := page.recv()):
            pass
        if "PictureNews" not in answer:
            return answer, None
        answer = json.loads(answer)
        return answer, np.frombuffer(page.recv(), np.uint8).reshape(answer["height"], -1, 4)

    with closing(page):
        yield wish


@contextmanager
def chromium():
    programs = shutil.which("chromium"), shutil.which("chromedriver")
    if not all(programs):
        missing("chromium", "chromium and chromedriver are not installed")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*FLAGS.split(), *(["--no-sandbox"] if is_root else [])]:
        options.add_argument(flag)
    # It can look up no name, so it reaches nothing but the preview.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(programs[1])) as driver:
        yield driver


class Tab:
    """The page, as a user sees and works it."""

    def __init__(self, driver, command, address):
        self.driver, self.until = driver, command.until
        driver.get(address)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        return " ".join(self.driver.execute_script(script, selector).split())

    def reads(self, selector, text):
        self.until(lambda: text in self.text(selector))

    @property
    def state(self):
        return self.driver.execute_script("return document.body.dataset.state")

    @property
    def pixels(self):
        address = self.driver.execute_script("return picture.toDataURL()")
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))))

    def shows(self, expected):
        """Waits for a picture, or for one colour all over, as RGB codes."""

        def is_shown():
            found = self.pixels[..., :3]
            fits = np.ndim(expected) == 1 or found.shape == expected.shape
            return fits and (found == expected).all() and self.state == "ready"

        self.until(is_shown)

    def choose(self, menu, label):
        from selenium.webdriver.support.select import Select

        Select(self.find(menu)).select_by_visible_text(label)

    @property
    def user(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def point_at(self, x, y):
        box, (height, width) = self.find("#picture").rect, self.pixels.shape[:2]
        right = round(((x + 0.5) / width - 0.5) * box["width"])
        down = round(((y + 0.5) / height - 0.5) * box["height"])
        self.user.move_to_element_with_offset(self.find("#picture"), right, down).perform()
