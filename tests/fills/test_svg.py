"""SVG as an image. The reference is geometry, sampled 16 by 16 times in each pixel."""

import base64
import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from tensor_render.pipeline.base.errors import JobError, RenderError
from tensor_render.pipeline.base.fonts import built_in

from ..color.profiles import gamma, rgb_profile
from ..run.support import invoke
from ..support import read_image, write_image

DISC = '<circle cx="5" cy="5" r="4" fill="#fff"/>'
SIZE = [80, 80]


def source(body, attributes='width="10" height="10"'):
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f"<svg {spaces} {attributes}>{body}</svg>"


def saved(studio, data, extension="svg", **keys):
    path = studio.path(extension)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return {"fill": "image", "path": path, **keys}


def svg(studio, body, **keys):
    return saved(studio, source(body), **keys)


def codes(studio, layer):
    return read_image(studio.file("png", layer))[0]


def assert_is_disc(coverage, x, y, radius):
    rows, columns = (np.indices([16 * side for side in coverage.shape]) + 0.5) / 16
    inside = np.hypot(columns - x, rows - y) < radius
    expected = inside.reshape(len(coverage), 16, -1, 16).mean((1, 3))
    # resvg samples four rows of each pixel. Enlarging its pixels would be off by over 0.4.
    assert np.abs(coverage - expected).max() < 0.25


def test_it_is_srgb_with_straight_alpha(studio):
    layer = svg(studio, '<rect width="5" height="10" fill="#80ff00" opacity="0.6"/>')
    pixels = studio.pixels(layer)
    assert pixels.shape == (10, 10, 4) and not pixels[:, 5:].any()
    np.testing.assert_allclose(pixels[0, 0], np.array([0.2159, 1, 0, 1]) * 0.6, atol=2e-3)


@pytest.mark.parametrize(
    ("keys", "viewport"),
    [
        ({"size": SIZE}, {}),
        ({"fit": "contain"}, {}),
        ({"fit": "cover"}, {}),
        ({}, {"scale": 8}),
        ({"scale": 8, "rotate": 30}, {}),
        ({"size": [20, 20], "scale": 2}, {"scale": 2}),
        ({"ops": [{"op": "resize", "scale": 8}]}, {}),
    ],
)
def test_it_is_drawn_at_the_size_that_it_ends_up_with(cpu, keys, viewport):
    pixels = cpu.pixels(svg(cpu, DISC, **keys), size=SIZE, viewport=viewport)
    assert_is_disc(pixels[..., 3], 40, 40, 32)


def test_so_it_is_by_name_as_a_mask_and_for_an_output(cpu):
    logo, white = svg(cpu, DISC), {"fill": "solid", "color": "white"}
    for pixels in (
        cpu.pixels({"fill": "@logo", "size": SIZE}, size=SIZE, picture={"logo": logo}),
        cpu.pixels(white | {"mask": str(logo["path"])}, size=SIZE),
        cpu.pixels(logo, output={"ops": [{"op": "resize", "size": SIZE}]}),
    ):
        assert_is_disc(pixels[..., 3], 40, 40, 32)


def test_a_size_that_is_not_whole_keeps_its_shape(cpu):
    text = source('<circle cx="1.25" cy="1.25" r="1"/>', 'viewBox="0 0 2.5 2.5"')
    pixels = cpu.pixels(saved(cpu, text), size=SIZE, viewport={"scale": 32})
    assert_is_disc(pixels[..., 3], 40, 40, 32)


def test_only_what_shows_of_a_huge_one_is_drawn(cpu):
    layer = svg(cpu, '<rect x="5" width="5" height="10"/>', scale=5000)
    alpha = cpu.pixels(layer, size=SIZE)[..., 3]
    assert not alpha[:, :40].any() and alpha[:, 40:].min() == 1


def test_one_too_large_to_draw_is_refused_and_not_blurred(cpu):
    layer = svg(cpu, DISC, size=[9000, 9000], ops=[{"op": "blur", "sigma": 1}])
    with pytest.raises(RenderError, match="drawn at 9000x9000"):
        cpu.pixels(layer, size=SIZE)


def test_nothing_shows_beyond_its_box(cpu):
    layer = svg(cpu, '<rect x="-9" y="-9" width="30" height="30"/>', scale=4, rotate=45)
    assert cpu.pixels(layer, size=SIZE)[..., 3].sum() == pytest.approx(1600, rel=0.01)


@pytest.mark.parametrize(
    ("attributes", "size"),
    [
        ('width="1in" height="25.4mm"', (96, 96)),
        ('viewBox="0,0,20,10" width="100"', (100, 50)),
        ('viewBox="5 5 20 10" width="100%" height="100%"', (20, 10)),
        ("", (9, 9)),
    ],
)
def test_its_own_size(cpu, attributes, size):
    assert cpu.pixels(saved(cpu, source(DISC, attributes))).shape[1::-1] == size


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(">", ">\r\n").encode(),
        lambda text: f'<?xml version="1.0" encoding="UTF-8"?>{text}'.encode("utf-16"),
        lambda text: f'\n<?xml version="1.0" encoding="latin1"?><!--é-->{text}'.encode("latin1"),
        lambda text: '<!DOCTYPE svg [<!ENTITY w "#fff">]>' + text.replace("#fff", "&w;"),
        lambda text: text.replace(' xmlns="http://www.w3.org/2000/svg"', ""),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_as_editors_save_it(cpu, save):
    expected = cpu.pixels(svg(cpu, DISC))
    np.testing.assert_array_equal(cpu.pixels(saved(cpu, save(source(DISC)))), expected)


@pytest.mark.parametrize(
    "paint",
    [
        'fill="rgb(255 0 0 / 100%)"',
        'fill="oklch(62.796% 0.25768 29.234)"',
        'style="fill: var(--brand)"',
        'fill="var(--other, hsl(0 100% 50%))"',
        'class="a"',
    ],
)
def test_todays_css_is_not_painted_black(cpu, paint):
    sheet = "<style>:root { --brand: red } .a { fill: color(srgb 1 0 0) }</style>"
    layer = svg(cpu, f'{sheet}<rect width="10" height="10" {paint}/>')
    assert codes(cpu, layer)[5, 5].tolist() == [255, 0, 0, 255] and not cpu.report.notices


BAR = '<rect width="4" height="2" {}/>'


@pytest.mark.parametrize(
    ("css", "plain"),
    [
        (
            'style="transform: translate(5px, 1px) rotate(45deg)"',
            'transform="translate(5 1) rotate(45)"',
        ),
        ('style="transform: translateX(.25rem) scaleY(2)"', 'transform="matrix(1 0 0 2 4 0)"'),
        ('x="0.25rem"', 'x="4"'),
        ('fill="RebeccaPurple"', 'fill="#639"'),
        ('color="red" fill="currentcolor"', 'fill="red"'),
        ('style="fill: #f00 icc-color(press, 0, 1, 1, 0)"', 'fill="red"'),
    ],
)
def test_css_is_drawn_as_the_plain_attribute(cpu, css, plain):
    expected = codes(cpu, svg(cpu, BAR.format(plain)))
    assert (codes(cpu, svg(cpu, BAR.format(css))) == expected).all() and not cpu.report.notices


def test_the_root_is_styled_as_on_a_light_page(cpu):
    sheet = ":root { fill: red } @media (prefers-color-scheme: dark) { :root { fill: white } }"
    body = f"<style>{sheet}</style>{BAR.format('')}"
    pixels = codes(cpu, saved(cpu, source(body, 'viewBox="-1 -1 10 10" style="background: blue"')))
    assert pixels[1, 1].tolist() == [255, 0, 0, 255] and not cpu.report.notices
    assert pixels[0, 0].tolist() == pixels[9, 9].tolist() == [0, 0, 255, 255]


def test_a_sheet_of_symbols_is_blank_with_a_notice_until_one_is_used(cpu):
    symbol = f'<symbol id="a">{BAR.format("")}</symbol>'
    assert not codes(cpu, svg(cpu, symbol)).any()
    assert ["only defines symbols" in told for told in cpu.report.notices] == [True]
    assert codes(cpu, svg(cpu, f'{symbol}<use href="#a"/>'))[1, 1, 3] == 255
    assert not cpu.report.notices


def test_as_a_mask_an_icon_takes_the_layers_size_and_colour(cpu):
    icon = svg(cpu, BAR.format('fill="currentColor"'))["path"]
    layer = {"fill": "solid", "color": "red", "size": [20, 20], "mask": str(icon)}
    expected = np.zeros((20, 20, 4))
    expected[:4, :8] = 1, 0, 0, 1
    np.testing.assert_allclose(cpu.pixels(layer, size=[20, 20]), expected, atol=1e-6)


def test_a_photograph_within_it_is_upright_and_in_srgb(cpu):
    photo, exif = Image.new("RGB", (10, 2), (128, 0, 0)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo.save(cpu.folder / "a.png", exif=exif, icc_profile=rgb_profile("linear", gamma(1)))
    pixels = codes(cpu, svg(cpu, '<image href="a.png" width="10" height="10"/>'))
    assert pixels[0, 5].tolist() == [188, 0, 0, 255] and not pixels[5, 0].any()


def test_the_files_that_it_names_are_inputs(cpu):
    tile = cpu.folder / "art/a b.png"
    image = '<image xlink:href="{}" width="10" height="10"/>'
    write_image(tile, np.full((2, 2, 3), 40, np.uint8))
    (tile.parent / "inner.svg").write_text(source(image.format("a%20b.png")))
    job = {"layer": svg(cpu, image.format("art/inner.svg")), "output": {"path": cpu.path("png")}}
    for code in (40, 200):
        write_image(tile, np.full((2, 2, 3), code, np.uint8))
        cpu.run(job, resume=True)
        assert read_image(job["output"]["path"])[0][5, 5].tolist() == [code] * 3 + [255]
    with pytest.raises(JobError, match="one of the job's inputs"):
        cpu.run(job | {"output": {"path": tile}})


def lettered(family, words="Hi", sheet=""):
    text = f'{sheet}<text y="20" font-size="20" font-family="{family}">{words}</text>'
    return source(text, 'width="40" height="30"')


def test_its_text_takes_the_fonts_that_are_given(cpu):
    (font := cpu.path("ttf")).write_bytes(data := built_in("mono").data)
    mono = cpu.pixels(saved(cpu, lettered("monospace")))
    assert mono.any() and (mono != cpu.pixels(saved(cpu, lettered("sans-serif")))).any()
    face = "<style>@font-face {{ font-family: 'Brand'; src: url(a.woff2), url({}) }}</style>"
    inline = f"data:font/ttf;base64,{base64.b64encode(data).decode()}"
    for layer in (
        saved(cpu, lettered("sans-serif"), font=font),
        saved(cpu, lettered("Nope, fira mono")),
        *(saved(cpu, lettered("Brand", sheet=face.format(src))) for src in (font.name, inline)),
    ):
        np.testing.assert_array_equal(cpu.pixels(layer), mono)
        assert not cpu.report.notices


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (lettered("Inter, sans-serif"), "has no font Inter"),
        (lettered("", sheet="<style>text { font: bold 9px/2 'A B' }</style>"), "has no font A B"),
        (lettered("sans-serif", "a漢"), "has '漢'"),
        (source(DISC + "<foreignObject/>"), "has <foreignObject>"),
        (source('<circle r="9" fill="var(--a)"/>'), "has var()"),
        (source(DISC + "<style>g :nth-child(2) { fill: red }</style>"), "has :nth-child"),
        (source(DISC + "<style>@media (min-width: 5px) { * { fill: red } }</style>"), "has @media"),
        (source(BAR.format('style="transform: translate(50%)"')), "has % in a transform"),
        (source(BAR.format('style="transform-box: fill-box"')), "has transform-box"),
        (source(BAR.format('style="rx: 2px"')), "has rx as a style"),
        (source(BAR.format('vector-effect="non-scaling-stroke"')), "has non-scaling-stroke"),
        (source(BAR.format('pathLength="100"')), "has pathLength"),
        ('<?xml-stylesheet href="a.css"?>' + source(DISC), "has <?xml-stylesheet?>"),
    ],
)
def test_what_is_not_as_in_a_browser_is_told_and_the_rest_is_drawn(cpu, text, notice):
    assert cpu.pixels(saved(cpu, text)).any()
    assert [notice in told for told in cpu.report.notices] == [True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (source('<image href="https://example.invalid/a.png"/>'), "nothing is fetched"),
        (source('<image href="absent.png"/>'), "absent.png, which is not there"),
        (source(f'<image href="{Path(__file__).as_uri()}"/>'), "is not a whole PNG"),
        (source('<image href="file1.svg"/>'), "in a circle"),
        (source('<use href="icons.svg#a"/>'), "copy that element"),
        (source('<g id="a"><use href="#a"/></g>'), "refer to themselves"),
        (source("<g>" * 900 + "</g>" * 900), "nested more than 100 deep"),
        (source(DISC)[:-9], "not a whole SVG: .* line 1"),
        ("<html/>", "its first element is <html>"),
        (source(DISC, 'width="0" height="9"'), "its width is 0"),
        (source(DISC, 'width="20000" height="20000"'), "give its layer a smaller size"),
    ],
    ids=lambda value: value[-24:],
)
def test_faults_are_named(cpu, text, message):
    with pytest.raises((JobError, RenderError), match=message):
        cpu.pixels(saved(cpu, text))


def test_the_commands_for_files_read_it(cpu):
    path = svg(cpu, '<rect width="5" height="10"/>')["path"]
    (found,) = json.loads(invoke("stats", path, "--json").stdout)
    assert found["channels"]["A"]["mean"] == 0.5
