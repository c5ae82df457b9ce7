"""The text fill. HarfBuzz draws it; the reference is FreeType's drawing at 32 times the size."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from tensor_render.pipeline.base.errors import JobError
from tensor_render.pipeline.base.fonts import built_in

from ..conftest import missing
from ..run.support import needs_fribidi

SIZE = [240, 120]
FINE = 32
PROSE = "The quick brown fox jumps over the well-known lazy dog"
VARIABLE = next(
    (
        path
        for name in ("Inter-roman.var.ttf", "InterVariable.ttf")  # in Debian 12 and 13
        for path in Path("/usr/share/fonts").rglob(name)
    ),
    None,
)
EMOJI = Path("/usr/share/fonts/truetype/noto/NotoColorEmoji.ttf")


def text(words, **keys):
    return {"fill": "text", "text": words, "font_size": 20, "at": [10, 10], **keys}


def ink(studio, words, **keys):
    return studio.pixels(text(words, **keys), size=SIZE)[..., 3]


def freetype(words, x, baseline, size=20, face="regular", weight=None):
    needs_fribidi()
    sheet = Image.new("L", (SIZE[0] * FINE, SIZE[1] * FINE))
    font = ImageFont.truetype(io.BytesIO(built_in(face).data), size * FINE)
    if weight:
        font = ImageFont.truetype(VARIABLE, size * FINE)
        axes = font.get_variation_axes()
        font.set_variation_by_axes([weight if a["maximum"] == 900 else a["default"] for a in axes])
    ImageDraw.Draw(sheet).text((x * FINE, baseline * FINE), words, 255, font, anchor="ls")
    return np.asarray(sheet.reduce(FINE)) / 255


def assert_alike(found, expected):
    """Half a pixel's error in place gives over 0.3."""
    assert np.abs(found - expected).sum() / expected.sum() < 0.06


def span(coverage, axis):
    used = np.flatnonzero(coverage.any(1 - axis))
    return used[0], used[-1] + 1


def centre(coverage):
    rows, columns = np.indices(coverage.shape)
    return np.array([(coverage * columns).sum(), (coverage * rows).sum()]) / coverage.sum()


def test_it_is_shaped_and_drawn_as_by_freetype(studio):
    # FiraGO rises 0.935 of its size above the baseline.
    assert_alike(ink(studio, "AVATAR office, Привет"), freetype("AVATAR office, Привет", 10, 29))
    assert not studio.report.notices


@pytest.mark.parametrize("words", ["مرحبا (hi 12) שלום", "a (שלום 12) b", "किताब สวัสดี"])
def test_other_scripts_are_ordered_and_joined_as_by_raqm(cpu, words):
    assert_alike(ink(cpu, words), freetype(words, 10, 29))


@pytest.mark.parametrize(
    ("words", "lines"),
    [
        (PROSE, "The quick brown\nfox jumps over\nthe well-known\nlazy dog"),
        ("The quick brown\r\n\r\nfox", "The quick brown\n\nfox"),
        ("Three quick fox\xa0cubs", "Three quick\nfox cubs"),
        ("A very un\xadcom\xadmonly red fox", "A very uncom-\nmonly red fox"),
    ],
)
def test_lines_end_where_they_may(cpu, words, lines):
    np.testing.assert_array_equal(ink(cpu, words, width=155), ink(cpu, lines))


def test_lines_shrinks_it_just_enough_and_never_enlarges(cpu):
    fitted = ink(cpu, PROSE, width=200, lines=2)
    assert 207 <= span(fitted, 1)[1] <= 211
    assert np.count_nonzero(np.diff(fitted.any(1).astype(int)) == 1) == 2
    np.testing.assert_array_equal(ink(cpu, "Fox", width=200, lines=2), ink(cpu, "Fox"))
    assert not cpu.report.notices


@pytest.mark.parametrize(
    ("words", "align", "share"),
    [("HH", "start", 0), ("HH", "center", 0.5), ("HH", "end", 1), ("אבגד", "start", 1)],
)
def test_align_shares_out_the_spare_room(cpu, words, align, share):
    length = ImageFont.truetype(io.BytesIO(built_in("regular").data), 2000).getlength(words) / 100
    moved = centre(ink(cpu, words, width=200, align=align)) - centre(ink(cpu, words))
    np.testing.assert_allclose(moved, [(200 - length) * share, 0], atol=0.1)


def test_tracking_and_line_height(cpu):
    plain = centre(ink(cpu, "HHH"))
    for tracking in (4, "20%"):
        assert centre(ink(cpu, "HHH", tracking=tracking))[0] - plain[0] == pytest.approx(
            4, abs=0.05
        )
    one, two = (span(ink(cpu, words, line_height=2), 0) for words in ("H", "H\nH"))
    assert (two[0], two[1] - one[1]) == (one[0], 40)
    np.testing.assert_array_equal(ink(cpu, "مرحبا", tracking=4), ink(cpu, "مرحبا"))


def test_each_letter_comes_from_the_first_font_that_has_it(cpu):
    (file := cpu.path("ttf")).write_bytes(built_in("bold").data)
    expected = freetype("ab", 10, 29, face="mono") + freetype("שלום", 34, 29, face="bold")
    assert_alike(ink(cpu, "abשלום", font=["mono", file]), expected)
    assert not cpu.report.notices
    with pytest.raises(JobError, match="is one of the job's inputs"):
        file = file.rename(cpu.path("png"))
        layer = text("a", font=["mono", file])
        cpu.run({"viewport": {"size": SIZE}, "layer": layer, "output": {"path": file}})


def test_emoji_keep_their_colours(cpu):
    if not EMOJI.exists():
        missing("fonts", "Noto Color Emoji is not installed")
    pixels = cpu.pixels(text("🟥", font=["regular", EMOJI], color="blue"), size=SIZE)
    red, _, blue, alpha = pixels[22, 22]
    assert red > 0.5 and blue < 0.1 and alpha == 1 and not cpu.report.notices


@pytest.mark.parametrize("weight", [None, 700])
def test_a_variable_font_takes_a_weight(cpu, weight):
    if not VARIABLE:
        missing("fonts", "Inter is not installed")
    found = ink(cpu, "Hamburg", font=VARIABLE, **{"weight": weight} if weight else {})
    assert_alike(found, freetype("Hamburg", 10, 29, weight=weight or 400))


def test_it_moves_by_fractions_of_a_pixel_and_stays_sharp(cpu):
    layer = text("Hill", at={"keys": [[0, [10, 10]], [8, [11, 12]]]})
    frames = [frame[..., 3] for frame in cpu.frames(layer, size=SIZE, frames="0-8").values()]
    steps = np.diff([centre(frame) for frame in frames], axis=0)
    np.testing.assert_allclose(steps, [[0.125, 0.25]] * 8, atol=0.04)
    assert_alike(frames[4], freetype("Hill", 10.5, 30))


def test_text_that_grows_does_not_shake(cpu):
    layer = {"fill": "text", "text": "HoH", "font_size": {"keys": [[0, 30], [8, 33]]}}
    frames = cpu.frames(layer, size=SIZE, frames="0-8").values()
    assert np.abs(np.diff([centre(frame[..., 3]) for frame in frames], axis=0)).max() < 0.1


def test_it_is_drawn_at_the_size_that_it_ends_up_with(studio):
    """On each backend, since a GPU is sent rows where the CPU reads them in place."""
    expected = freetype("Fox", 20, 10 + 56, 60)
    by_viewport = studio.pixels(text("Fox", at=[20 / 3, 10 / 3]), size=SIZE, viewport={"scale": 3})
    assert_alike(by_viewport[..., 3], expected)
    for pivot in (0, 5, -4):
        by_layer = ink(studio, "Fox", at=[20, 9 + 2 * pivot], scale=3, pivot=[0, pivot])
        assert_alike(by_layer, expected)


@pytest.mark.parametrize(
    ("words", "keys", "notice"),
    [
        ("a", {"weight": 700}, "weight does nothing"),
        ("a", {"scale": 2, "radius": 3, "at": [50, 50]}, "goes soft"),
        ("a漢", {}, "has '漢'"),
        (PROSE, {}, "cut off at the edge"),
        ("Incomprehensible", {"width": 60}, "broken across lines"),
        (PROSE, {"width": 100, "lines": 1}, "has shrunk to"),
        (PROSE, {"size": [200, 30], "at": [10, 45]}, "taller than the layer"),
    ],
)
def test_what_spoils_text_is_told(cpu, words, keys, notice):
    ink(cpu, words, **keys)
    assert [notice in told for told in cpu.report.notices] == [True]


@pytest.mark.parametrize("words", ["", " ", "\n", "\u200b", "\u202e"])
def test_blank_text_draws_nothing(cpu, words):
    assert not ink(cpu, words, width=100, lines=2).any()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"font": __file__}, "not a TrueType or OpenType font"),
        ({"font": ["bold", "absent.ttf"]}, "absent.ttf does not exist"),
        ({"font": []}, "1 to 64 fonts"),
        ({"text": "caf\udce9"}, "not UTF-8"),
        ({"font_size": 0}, "font_size"),
        ({"width": -1}, "width: must be above 0"),
        ({"font_size": 16000}, "the limit is"),
    ],
)
def test_mistakes_are_named(cpu, keys, message):
    with pytest.raises(JobError, match=message):
        ink(cpu, "Some words", **keys)


def test_a_familys_name_is_told_from_a_missing_file(cpu):
    for font, message in (("Arial", "fonts are not searched"), ("a.ttf", "does not exist$")):
        with pytest.raises(JobError, match=message):
            cpu.pixels({"fill": "text", "text": "a", "font": font}, size=[8, 8])
