"""Reads a sound file, and gives a movie just as much of it as its frames last."""

from collections.abc import Generator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from ...base.digests import file_digest
from ...base.errors import JobError
from ..header import Soundtrack
from .library import as_os_errors, opened_media, video_package

_RATE = 48000
# For each count of channels, a layout that every encoder takes. Channels are never mixed.
_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")
_BITS_A_CHANNEL = 128_000


def read_soundtrack(path: Path) -> Soundtrack:
    """All of it is decoded now, so that damage is not found after hours of rendering."""
    try:
        sizes = [block.shape for block in _blocks(path)]
    except OSError as error:
        raise JobError(f"cannot read {path}: {error.strerror}") from None
    if not sizes:
        raise JobError(f"{path} holds no sound")
    counts = {channels for _, channels in sizes}
    if len(counts) > 1 or max(counts) > len(_LAYOUTS):
        raise JobError(f"{path} has {max(counts)} channels; a movie takes 1 to {len(_LAYOUTS)}")
    return Soundtrack(path, file_digest(path), counts.pop())


def _blocks(path: Path) -> Generator[np.ndarray, None, None]:
    """Its first track, as (samples, channels) of float32."""
    with opened_media(path) as media:
        if not media.streams.audio:
            return
        resampler = video_package().AudioResampler("flt", rate=_RATE)

        def resampled(frame: Any) -> list[np.ndarray]:
            try:
                frames = resampler.resample(frame)
            except ValueError:
                raise OSError(0, "its format changes part of the way through") from None
            return [each.to_ndarray().reshape(each.samples, -1) for each in frames]

        for frame in media.decode(audio=0):
            yield from resampled(frame)
        yield from resampled(None)


class SoundWriter:
    """A movie's audio track. It is silent before the file starts and after it ends."""

    def __init__(self, movie: Any, encoder: str, track: Soundtrack, start: Fraction) -> None:
        """The movie begins `start` seconds into the file."""
        self._movie, self._channels = movie, track.channels
        self._layout = _LAYOUTS[track.channels - 1]
        self._stream = movie.add_stream(encoder, _RATE, layout=self._layout)
        if not encoder.startswith("pcm"):
            self._stream.bit_rate = _BITS_A_CHANNEL * track.channels
        self._blocks = _blocks(track.path)
        self._start, self._written = round(start * _RATE), 0
        # The latest block of the file, and the place of its first sample there.
        self._block, self._place = np.zeros((0, track.channels), np.float32), 0

    def write_until(self, seconds: Fraction) -> None:
        if (count := round(seconds * _RATE) - self._written) <= 0:
            return
        samples = self._samples(self._start + self._written, count).reshape(1, -1)
        frame = video_package().AudioFrame.from_ndarray(samples, "flt", self._layout)
        frame.sample_rate, frame.time_base, frame.pts = _RATE, Fraction(1, _RATE), self._written
        self._written += count
        self._movie.mux(self._stream.encode(frame))

    def _samples(self, first: int, count: int) -> np.ndarray:
        samples = np.zeros((count, self._channels), np.float32)
        while True:
            block, place = self._block, self._place
            low, high = max(first, place), min(first + count, place + len(block))
            if low < high:
                samples[low - first : high - first] = block[low - place : high - place]
            if place + len(block) >= first + count or (later := next(self._blocks, None)) is None:
                return samples
            self._block, self._place = later, place + len(block)

    def finish(self) -> None:
        self._movie.mux(self._stream.encode(None))

    def close(self) -> None:
        with as_os_errors():
            self._blocks.close()
