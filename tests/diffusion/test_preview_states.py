"""A fill's states, as a real pointer and keyboard drive them in the preview."""

# ruff: noqa: F811

import psutil
from tensor_render.pipeline import api

from ..live.browser import SHIFT, wishing
from ..live.conftest import driver, job, preview, tab  # noqa: F401
from ..live.support import save
from ..support import read_image

STATES = """
viewport.size = [48, 24]
output.path = "out/#.png"
[layer]
fill = "diffusion"
model = '{model}'
steps = 1
size = [16, 16]
at = [4, 4]
states = {{ hover.seed = 1, press.seed = 2, focus.seed = 3 }}
transition.duration = {duration}
"""


def test_the_pointer_and_keyboard_drive_states(tab, preview, job, model, tmp_path):
    text = STATES.format(model=model("pixel"), duration=0)
    events = 'events = [[1, "hover"], [2, "press"], [3, "focus"]]'
    save(tmp_path / "job.toml", f'frames = "0-3"{text}{events}')
    api.render(tmp_path / "job.toml", backend="cpu")
    idle, hover, press, focus = (read_image(tmp_path / f"out/{i}.png")[0] for i in range(4))
    assert len({picture.tobytes() for picture in (idle, hover, press, focus)}) == 4

    save(job, text)
    tab.shows(idle[..., :3])
    # However long the new state takes, the last picture stays up.
    server = psutil.Process(preview[0].process.pid)
    server.suspend()
    try:
        tab.point_at(19, 19)
        tab.until(lambda: tab.state == "working")
        assert tab.find("#picture").is_displayed()
        assert tab.find("#sheet").value_of_css_property("opacity") == "1"
        assert (tab.pixels[..., :3] == idle[..., :3]).all()
    finally:
        server.resume()
    tab.shows(hover[..., :3])
    tab.point_at(20, 19)
    tab.shows(idle[..., :3])
    tab.point_at(4, 4)
    tab.user.click_and_hold().perform()
    tab.shows(press[..., :3])
    tab.user.release().perform()
    tab.shows(hover[..., :3])
    tab.point_at(40, 4)
    tab.shows(focus[..., :3])
    tab.user.key_down(" ").perform()
    tab.shows(press[..., :3])
    tab.user.key_up(" ").key_down(SHIFT).send_keys("\t").key_up(SHIFT).perform()
    tab.shows(idle[..., :3])
    tab.user.send_keys("\t").perform()
    tab.shows(focus[..., :3])


def test_an_interrupted_transition_is_that_of_the_same_events(preview, model, tmp_path):
    text = STATES.format(model=model("pixel"), duration=4)
    save(tmp_path / "job.toml", f'frames = "0-5"{text}events = [[2, "hover"], [4, "idle"]]')
    api.render(tmp_path / "job.toml", backend="cpu", frames="5")
    with wishing(preview, text) as wish:
        news, idle = wish()
        (control,) = news["controls"]
        assert control["box"] == [4, 4, 16, 16]
        _, pixels = wish(moves={control["key"]: [["hover", 3], [None, 1]]})
    assert (pixels == read_image(tmp_path / "out/5.png")[0]).all() and (pixels != idle).any()
