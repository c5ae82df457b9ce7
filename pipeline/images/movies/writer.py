"""Writes a movie: its container, its tags, and its tracks of picture and sound."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...language.clock import Clock
from ..header import FINGERPRINT_KEY, Header
from ..metadata import REEL_KEY, TIMECODE_KEY, text_of, timecode_in
from .catalog import CODECS, CONTAINERS, DROP_FRAME_RATES
from .library import as_os_errors, video_package
from .sound import SoundWriter
from .tracks import EncodedTrack, HapTrack

# QuickTime counts a second's frames in one byte.
_MOST_TIMECODE_RATE = 255


class MovieWriter:
    """A `FilmWriter` for the containers of `catalog.py`."""

    def __init__(self, path: Path, header: Header, frames: Sequence[int], threads: int) -> None:
        assert header.film
        film, container = header.film, CONTAINERS[header.extension]
        self._rate, self._count = film.rate, 0
        self._sound: SoundWriter | None = None
        # The prefix keeps a colon in the name from being taken for a protocol's.
        name, options = f"file:{os.path.abspath(path)}", _muxer_options(header)
        with as_os_errors():
            self._movie = movie = video_package().open(
                name, "w", container.muxer, container_options=options, metadata_errors="replace"
            )
            has_encoder = CODECS[film.codec].encoder
            self._track = (
                EncodedTrack(movie, header, len(frames), threads)
                if has_encoder
                else HapTrack(movie, header)
            )
            _tag(movie, self._track.stream, header, frames[0])
            if header.fingerprint and header.extension != "mxf":
                movie.metadata[FINGERPRINT_KEY] = header.fingerprint
            if film.sound:
                start = (frames[0] - film.sound.frame) / film.rate
                self._sound = SoundWriter(movie, container.audio_encoder, film.sound, start)
            movie.start_encoding()

    def write(self, planes: Sequence[np.ndarray]) -> None:
        with as_os_errors():
            self._movie.mux(self._track.packets(planes, self._count))
            self._count += 1
            if self._sound:
                self._sound.write_until(self._count / self._rate)

    def finish(self) -> None:
        with as_os_errors():
            self._movie.mux(self._track.last_packets())
            if self._sound:
                self._sound.finish()
                self._sound.close()
            self._movie.close()

    def close(self) -> None:
        if self._sound:
            self._sound.close()
        with suppress(OSError), as_os_errors():
            self._movie.close()


def _muxer_options(header: Header) -> dict[str, str]:
    assert header.film
    # No date and no random ID, so that the same frames give the same bytes.
    options = {"fflags": "+bitexact"}
    if header.extension in ("mov", "mp4"):
        # With its index first, a movie plays while it downloads. That takes a second pass.
        is_for_streaming = CODECS[header.film.codec].is_predictive
        flags = "+use_metadata_tags+write_colr"
        options["movflags"] = f"{flags}+faststart" if is_for_streaming else flags
    elif header.extension == "mkv":
        # The stamp is filled in afterwards, and FFV1 has checksums of its own.
        options["write_crc32"] = "0"
    return options


def _tag(movie: Any, stream: Any, header: Header, frame: int) -> None:
    """Each muxer looks for the timecode and the reel in a place of its own."""
    assert header.film
    rate = header.film.rate
    if 1 <= round(rate) <= _MOST_TIMECODE_RATE:
        timecode = timecode_in(header.metadata) or Clock(fps=rate).timecode(frame)
        if rate not in DROP_FRAME_RATES:
            # FFmpeg would write none at all.
            timecode = timecode.replace(";", ":")
        (movie if header.extension == "mxf" else stream).metadata["timecode"] = timecode
    # MXF keeps only what it is told is a comment.
    lead = "comment_" if header.extension == "mxf" else ""
    for name, each in header.metadata.items():
        if name not in (TIMECODE_KEY, REEL_KEY):
            movie.metadata[lead + name] = text_of(*each)
    if REEL_KEY in header.metadata:
        is_of_track = header.extension == "mov" and "timecode" in stream.metadata
        (stream if is_of_track else movie).metadata["reel_name"] = str(header.metadata[REEL_KEY][1])
