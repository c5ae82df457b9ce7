"""What differs on Windows, acted out on any system."""

import errno
import io
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ImageFont
from tensor_render.cli import display
from tensor_render.pipeline.base import errors, fonts
from tensor_render.pipeline.picture.lettering import hinted

from .support import needs_fribidi

WINDOWS = SimpleNamespace(platform="win32")


@pytest.mark.parametrize(
    ("platform", "number", "is_closed"),
    [("win32", errno.EINVAL, True), ("win32", errno.ENOSPC, False), ("linux", errno.EINVAL, False)],
)
def test_a_closed_pipe_is_no_failure(monkeypatch, platform, number, is_closed):
    def write(_):
        raise OSError(number, "it failed")

    monkeypatch.setattr(errors, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(sys, "stdout", SimpleNamespace(buffer=SimpleNamespace(write=write)))
    if is_closed:
        display.write_data("-", b"{}", "the report")
    else:
        with pytest.raises(errors.RenderError, match="it failed"):
            display.write_data("-", b"{}", "the report")


@pytest.mark.parametrize("face", ["regular", "bold", "mono"])
@pytest.mark.parametrize("size", [17.77, 43.2])
def test_text_is_spaced_the_same_without_fribidi(monkeypatch, face, size):
    needs_fribidi()
    text = "ACES 2.0 · sRGB\n\n00:00:41:17\nAVATAR To. Wave, Привет"
    expected, _ = hinted.letter(text, fonts.built_in(face), size, 2)

    def basic_font(data, size):
        return ImageFont.truetype(io.BytesIO(data), size, layout_engine=ImageFont.Layout.BASIC)

    monkeypatch.setattr(hinted, "_font", basic_font)
    monkeypatch.setattr(hinted, "sys", WINDOWS)
    np.testing.assert_array_equal(hinted.letter(text, fonts.built_in(face), size, 2)[0], expected)
