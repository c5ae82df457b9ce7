import fileseq
import pytest
from tensor_render.pipeline.language.frames import parse_frames


@pytest.mark.parametrize(
    "text",
    [
        "7",
        "-5--1",
        "10-1",
        "1-10x3",
        "10-1x4",
        "1-10y3",
        "1-10:3",
        "1-5,3-8,2",
        "3-3x9",
        "-2-2x2,1",
    ],
)
def test_the_frames_and_their_order_are_fileseqs(text):
    frames, expected = parse_frames(text), list(fileseq.FrameSet(text))
    assert list(frames) == expected and frames.span == (min(expected), max(expected))
    assert [frame for frame in range(-9, 12) if frame in frames] == sorted(expected)
