"""The page in a real browser, against the files that `run` writes for the same job."""

import http.client
import socket
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest
from tensor_render.pipeline import api

from ..run.support import invoke
from ..support import random_picture, read_image, write_image
from .browser import DOWN, END, wishing
from .conftest import SOLID
from .support import save

MOVING = """
frames = "1-3,7"
viewport = [{ name = "small", size = [16, 12] }, { name = "wide", size = [32, 12] }]
layer = { fill = "image", path = "p.exr", fit = "stretch", ops = [
  { op = "exposure", stops = "{frame / 4 - 1}" },
] }
output = [
  { name = "review", path = "out/{viewport}.#.png" },
  { name = "linear", path = "out/{viewport}.#.exr", depth = "float" },
]
"""
MARKUP = "<img src=x onerror=alert(1)><b>"


def test_it_follows_saves_and_shows_errors_with_their_line(tab, job):
    save(job, SOLID.format("#ff8000"))
    tab.shows((255, 128, 0))
    save(job, SOLID.format("#00f").replace("color", "colr"))
    tab.reads("#errors", "job.toml:5: layer.colr: did you mean color?")
    assert tab.text("#errors code") == '5 colr = "#00f"'
    assert (tab.pixels == (255, 128, 0, 255)).all()

    save(job.with_name("s.wgsl"), "fn main() -> vec4f {\n    return vec4f(nope);\n}")
    save(job, SOLID.replace('"solid"\ncolor = "{}"', '"shader"\npath = "s.wgsl"'))
    tab.reads("#errors code", "2 return vec4f(nope);")
    save(job.with_name("s.wgsl"), "fn main() -> vec4f { return vec4f(1.0); }")
    tab.shows((255, 255, 255))
    assert not tab.find("#errors").is_displayed()
    assert not job.with_name("out").exists()


def test_frames_outputs_viewports_and_pixels_are_those_of_the_files(tab, job, tmp_path):
    for folder in (job.parent, tmp_path):
        write_image(folder / "p.exr", random_picture(16, 12))
        save(folder / "job.toml", MOVING)
    api.render(tmp_path / "job.toml", backend="cpu")

    def file(name):
        return read_image(tmp_path / "out" / name)[0]

    tab.shows(file("small.1.png"))
    tab.find("#scrubber").send_keys(END)
    tab.shows(file("small.7.png"))
    assert tab.text("#frame") == "7"
    tab.choose("#viewport", "wide")
    tab.shows(file("wide.7.png"))
    tab.point_at(20, 3)
    tab.reads("#pixel", "x 20 y 3 R {} G {} B {}".format(*file("wide.7.png")[3, 20]))
    tab.choose("#output", "linear")
    tab.reads("#facts", "32-bit float")
    tab.shows(file("wide.7.png"))
    tab.point_at(5, 9)
    tab.reads("#pixel", "x 5 y 9 R {:.5g} G {:.5g} B {:.5g}".format(*file("wide.7.exr")[9, 5]))

    tab.driver.execute_script(
        "window.seen = [];"
        "picture.addEventListener('shown', () => queueMicrotask(() => seen.push(frame.value)))"
    )
    tab.find("#play").click()
    tab.until(lambda: tab.driver.execute_script("return seen.length") >= 2)
    tab.find("#play").click()
    assert tab.driver.execute_script("return seen")[0] == "1"
    tab.shows(file(f"wide.{tab.text('#frame')}.png"))


def test_outputs_of_one_label_are_each_a_choice(tab, job):
    outputs = """frames = "0-1"
output = [{ path = "#.png", frames = 0 }, { path = "#.png", frames = 1, ops = [{ op = "invert" }] }]
"""
    save(job, SOLID.format("#f00").replace('output.path = "out/a.png"', outputs))
    tab.shows((255, 0, 0))
    tab.choose("#output", "#.png (2)")
    tab.shows((0, 255, 255))


def test_a_menu_keeps_the_keys_only_if_they_worked_it(tab, job):
    save(job, 'frames = "0-2"\n' + SOLID.format("#0000").replace("a.png", "#.png"))
    tab.until(lambda: tab.state == "ready" and tab.text("#frame") == "0")

    def backdrop():
        return tab.find("#sheet").value_of_css_property("background-color")

    tab.choose("#backdrop", "Black")
    assert backdrop() == "rgba(0, 0, 0, 1)"
    tab.user.send_keys(END).perform()
    tab.reads("#frame", "2")
    tab.find("#backdrop").send_keys(DOWN)
    assert backdrop() == "rgba(255, 255, 255, 1)"
    assert tab.driver.switch_to.active_element == tab.find("#backdrop")


def test_the_jobs_text_stays_text(tab, job):
    named = SOLID.format("#0f0").replace("[layer]", f'output.name = "{MARKUP}"\n[layer]')
    save(job, named)
    tab.reads("#output", MARKUP)
    save(job, named.replace("#0f0", MARKUP))
    tab.reads("#errors code", f'color = "{MARKUP}"')
    assert tab.driver.find_elements("css selector", "img, #errors b, header b") == []


def status_of(address, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    try:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_it_listens_on_loopback_only(preview):
    command, address, _ = preview
    sockets = psutil.Process(command.process.pid).net_connections()
    listening = [tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", urlsplit(address).port)]


@pytest.mark.parametrize(("path", "welcome"), [("/", 200), ("/socket", 101)])
def test_other_hosts_and_origins_are_refused(preview, path, welcome):
    address, port = preview[1], urlsplit(preview[1]).port
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "A" * 22 + "=="

    def status(**headers):
        return status_of(address, path, **upgrade, **headers)

    assert status(Origin=address.rstrip("/")) == status(Host=f"localhost:{port}") == welcome
    assert status(Host=f"other.invalid:{port}", Origin=f"http://other.invalid:{port}") == 403
    assert status(Host=f"other.invalid:{port}") == 403
    for origin in ("http://other.invalid", "null", f"http://127.0.0.1:{port + 1}"):
        assert status(Origin=origin) == 403


def test_no_browser_keeps_the_page_of_another_version(preview):
    with closing(http.client.HTTPConnection(urlsplit(preview[1]).netloc, timeout=60)) as connection:
        connection.request("GET", "/preview.js")
        assert connection.getresponse().getheader("Cache-Control") == "no-store"


def test_it_serves_no_file(preview, job):
    for path in ("/job.toml", "/../server.py", "/%2e%2e/server.py", "/index.html", job.as_posix()):
        assert status_of(preview[1], path) == 404


def test_it_renders_only_the_jobs_own_frames(preview):
    with wishing(preview, SOLID.format("#123")) as wish:
        assert "no such picture" in wish(frame=1)[0] and "no such picture" in wish(view=1)[0]
        assert (wish()[1] == (17, 34, 51, 255)).all()
        # It hangs up on what is no wish.
        assert wish(type="File", path="job.toml")[0] == ""


def test_a_port_that_is_taken_is_named(job):
    with socket.create_server(("127.0.0.1", 0)) as own:
        port = own.getsockname()[1]
        said = invoke("preview", job, "--no-browser", "--port", port, code=1).stderr
    assert f"cannot listen on port {port}" in said
