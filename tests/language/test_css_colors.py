import numpy as np
import pytest
from PIL import ImageColor
from tensor_render.pipeline.base.errors import JobError
from tensor_render.pipeline.language.values import Color

from ..support import read_image


def test_every_name_is_the_one_that_pillow_knows():
    for name in list(ImageColor.colormap):
        assert Color.parse(name.title()) == Color.parse("#" + bytes(ImageColor.getrgb(name)).hex())


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("transparent", (0, 0, 0, 0)),
        ("rgb(255 128 0 / 20%)", (255, 128, 0, 51)),
        ("RGBA(255, 128, 0, .2)", (255, 128, 0, 51)),
        ("rgb(300 -5 50%)", (255, 0, 127.5, 255)),
        ("oklch(70 0 30)", (255, 255, 255, 255)),
        ("hsl(120deg 100% 25%)", (0, 127.5, 0, 255)),
        ("oklch(62.796% 0.25768 29.234)", (255, 0, 0, 255)),
    ],
)
def test_functions(text, codes):
    ((_, swatch),) = Color.parse(text).parts
    np.testing.assert_allclose(np.array(swatch.rgba) * 255, codes, atol=0.1)


@pytest.mark.parametrize("text", ["rgb(1 2)", "oklch(1e999 1e999 0)", "rgb(1 2 3) x", "", "fff"])
def test_other_text_is_refused(text):
    with pytest.raises(JobError, match="expected a colour"):
        Color.parse(text)


def test_a_misspelt_name_gets_a_hint(cpu):
    with pytest.raises(JobError, match="did you mean tomato"):
        Color.parse("tomatoe")
    with pytest.raises(JobError, match="did you mean tomato"):
        cpu.pixels({"fill": "shader", "code": "fn", "params": {"tint": "tomatoe"}}, size=[2, 2])


def test_a_colour_beyond_srgb_reaches_a_wide_output(cpu):
    layer = {"fill": "solid", "color": "color(display-p3 0.2 0.8 0.2)"}
    pixels, _ = read_image(cpu.file("png", layer, size=[2, 2], output={"space": "p3"}))
    assert pixels[0, 0].tolist() == [51, 204, 51]


@pytest.mark.parametrize(("working", "code"), [("srgb", 128), ("linear", 188)])
def test_srgb_as_the_working_space_blends_as_a_browser(cpu, working, code):
    layers = [{"fill": "solid", "color": color} for color in ("black", "rgb(255 255 255 / 50%)")]
    pixels, _ = read_image(cpu.file("png", *layers, size=[2, 2], color={"working": working}))
    assert pixels[0, 0].tolist() == [code] * 3


def test_in_srgb_a_colour_beyond_it_is_clipped_before_it_blends(cpu):
    colors = "color(display-p3 0 1 0)", "rgb(255 255 255 / 50%)"
    layers = [{"fill": "solid", "color": color} for color in colors]
    pixels, _ = read_image(cpu.file("png", *layers, size=[2, 2], color={"working": "srgb"}))
    assert pixels[0, 0].tolist() == [128, 255, 128]
