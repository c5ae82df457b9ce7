"""Lists a movie's pictures from its packets, and reads what it says of them."""

import itertools
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ....shaders.compiler.records import record
from ...base.errors import JobError, RenderError
from ...base.files import Version, version_of
from ...base.limits import MAX_FRAMES
from . import matroska
from .library import opened_media, video_package
from .pixels import Coding
from .siting import chroma_siting

MOVIE_INPUTS = ("mov", "mp4", "m4v", "mkv", "webm", "mxf", "avi")
_DEMUXERS = ("mov", "matroska", "mxf", "avi")
_ATTACHED_PICTURE = 1 << 10
# EXIF's orientation, by the signs of the first two rows and columns of a display matrix.
_ORIENTATIONS = {
    (1, 0, 0, 1): 1,
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
# The values with which each of PyAV's colour tags says nothing.
_UNTAGGED = {
    "colorspace": (0, 2),
    "color_primaries": (0, 2),
    "color_trc": (0, 2),
    "color_range": (0,),
}
_NO_ORDER = "it does not say in what order its pictures are shown; convert it"
_BEFORE_ALL = -(1 << 48)
_TRIAL_PICTURES = 32
_HOLE = bytes(16)
CUT_SHORT = "the movie is damaged or cut short"


def is_movie(path: Path) -> bool:
    return path.suffix.lower().removeprefix(".") in MOVIE_INPUTS


@record(eq=False)
class Contents:
    """What one version of a movie holds. Times are in the ticks of its picture track."""

    path: Path
    # Of each picture, in the order that they are shown.
    times: np.ndarray
    # For each picture, the last to be shown of those that it may be predicted from.
    rests_on: np.ndarray
    # The times of the pictures at which decoding can start, in order.
    keyframes: np.ndarray
    coding: Coding
    # As ITU-T H.273 numbers them.
    primaries: int
    transfer: int
    orientation: int
    pixel_aspect: float
    rate: Fraction | None
    # The first picture's.
    timecode: str
    reel: str
    has_sound: bool


@contextmanager
def picture_track(path: Path) -> Iterator[tuple[Any, Any]]:
    """The open movie, and the first of its tracks that is no cover picture."""
    try:
        with opened_media(path) as movie:
            if movie.format.name.partition(",")[0] not in _DEMUXERS:
                raise OSError(0, f"it is no movie, but {movie.format.long_name}")
            tracks = (t for t in movie.streams.video if not t.disposition.value & _ATTACHED_PICTURE)
            if (track := next(tracks, None)) is None:
                raise OSError(0, "it has no pictures")
            if track.codec_context is None:
                raise OSError(0, "FFmpeg has no decoder for its codec")
            yield movie, track
    except OSError as error:
        is_bad = str(error.strerror).startswith(("Invalid", "End of file"))
        raise RenderError(
            f"cannot read {path}: {CUT_SHORT if is_bad else error.strerror}"
        ) from None


def packets_of(movie: Any, track: Any) -> Iterator[Any]:
    """Each has its time. AVI states only the order of decoding."""
    for packet in movie.demux(track):
        if not packet.size:
            continue
        if movie.format.name == "avi":
            packet.pts = packet.dts
        if packet.pts is None:
            # Matroska has none for a picture before 0, such as leads an open GOP.
            if not movie.format.name.startswith("matroska"):
                raise OSError(0, _NO_ORDER)
            packet.pts = _BEFORE_ALL
        yield packet


def decoder_of(track: Any) -> Callable[[Any], list[Any]]:
    """One that reports damage, where FFmpeg would hide it. `None` asks for the last pictures."""
    context = track.codec_context
    # Decoding overwrites them.
    stated = {tag: getattr(context, tag) for tag in _UNTAGGED}
    tags = {name.lower(): text for name, text in track.metadata.items()}
    if tags.get("alpha_mode") == "1" and context.name in ("vp8", "vp9"):
        # FFmpeg's own decoders leave the alpha out.
        name = "libvpx" if context.name == "vp8" else "libvpx-vp9"
        context = video_package().CodecContext.create(name, "r")
        for tag, value in stated.items():
            setattr(context, tag, value)
    if context.name == "h264":
        # It marks a damaged picture only if it has one thread, and with "explode" it would refuse
        # to start in an open GOP.
        context.thread_count = 1
    else:
        context.options = {"err_detect": "crccheck+explode"}

    def decode(packet: Any) -> list[Any]:
        """The container's tags stand in for those that a picture lacks, as ProRes often does."""
        frames: list[Any] = context.decode(packet)
        for frame, (tag, blanks) in itertools.product(frames, _UNTAGGED.items()):
            if getattr(frame, tag) in blanks:
                setattr(frame, tag, stated[tag])
        return frames

    return decode


def contents_of(path: Path) -> Contents:
    return _contents(path, version_of(path))


@lru_cache(maxsize=16)
def _contents(path: Path, version: Version | None) -> Contents:
    """The whole file is read, as only that tells how many pictures it really has."""
    with picture_track(path) as (movie, track):
        siting, decode, first = chroma_siting(track), decoder_of(track), list[Any]()
        times, keyframes, count = [], [], 0
        has_slices = track.codec_context.name in ("h264", "hevc")
        for packet in packets_of(movie, track):
            if packet.is_corrupt or (has_slices and _has_hole(bytes(packet))):
                raise OSError(0, CUT_SHORT)
            if (count := count + 1) > MAX_FRAMES:
                raise OSError(0, f"a movie may have at most {MAX_FRAMES} pictures")
            # An edit list hides some, which others are predicted from.
            if not packet.is_discard:
                times.append(packet.pts)
            if packet.is_keyframe:
                keyframes.append(packet.pts)
            first = first or decode(packet)
        if not (first := first or decode(None)):
            raise OSError(0, "it has no pictures that can be decoded")
        if not _is_whole(path, movie, track, times, count):
            raise OSError(0, CUT_SHORT)
        # Those before it lead an open GOP, and rest on pictures that the movie does not have.
        stored = np.array([time for time in times if time >= first[0].pts], np.int64)
        if len(shown := np.unique(stored)) < len(stored):
            raise OSError(0, "two of its pictures have the same time; convert it")
        may_be_unordered = track.codec_context.has_b_frames and np.array_equal(shown, stored)
        if may_be_unordered and _is_reordered(path):
            raise OSError(0, _NO_ORDER)
        rests_on = np.empty(len(shown), np.int64)
        places = np.searchsorted(shown, stored)
        rests_on[places] = np.maximum.accumulate(places)
        try:
            coding, orientation = Coding.of(first[0], siting), _orientation(first[0])
        except JobError as error:
            raise OSError(0, str(error)) from None
        return Contents(
            path,
            shown,
            rests_on,
            np.unique(np.array(keyframes, np.int64)),
            coding,
            int(first[0].color_primaries),
            int(first[0].color_trc),
            orientation,
            float(track.sample_aspect_ratio or 1),
            track.guessed_rate or track.average_rate,
            _tag(movie, track, "timecode"),
            _tag(movie, track, "reel_name"),
            bool(movie.streams.audio),
        )


def _is_reordered(path: Path) -> bool:
    """Whether its first pictures come out of the decoder in another order than they went in."""
    with picture_track(path) as (movie, track):
        decode = decoder_of(track)
        packets = itertools.islice(packets_of(movie, track), _TRIAL_PICTURES)
        times = [frame.pts for each in itertools.chain(packets, [None]) for frame in decode(each)]
    return times != sorted(times)


def _is_whole(path: Path, movie: Any, track: Any, times: list[int], count: int) -> bool:
    """Whether it has all the pictures that its header promises."""
    if movie.format.name.startswith("matroska"):
        return matroska.is_whole(path)
    if movie.format.name == "mxf":
        return count >= (track.duration or 0)
    if movie.format.name == "avi":
        return max(times) + 1 >= track.frames
    return count >= len(track.index_entries)


def _has_hole(packet: bytes) -> bool:
    """Whether zeros lie amid an H.264 or HEVC packet's last unit, or one that is most of it.

    The standards forbid them there, and a copy that failed leaves them. The decoders take them for
    a picture. Some recorders pad a unit's end, so zeros there tell nothing.
    """
    # Units behind start codes, and not behind their lengths, may have zeros between them.
    if _HOLE not in packet or packet.startswith((b"\0\0\0\1", b"\0\0\1\x09")):
        return False
    start = 0
    while start + 4 < len(packet):
        end = start + 4 + int.from_bytes(packet[start : start + 4])
        is_main = end == len(packet) or len(packet) < 2 * (end - start) < 2 * len(packet)
        if is_main and _HOLE in packet[start + 4 : end].rstrip(b"\0"):
            return True
        start = end
    return False


def _tag(movie: Any, track: Any, name: str) -> str:
    holders = (track, *movie.streams.data, movie)
    tags = itertools.chain.from_iterable(each.metadata.items() for each in holders)
    return next((text for key, text in tags if key.lower() == name), "")


def _orientation(frame: Any) -> int:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    numbers = struct.unpack_from("=2i4x2i", bytes(matrix))
    # They have 16 bits after the point.
    signs = tuple(int(np.sign(number)) if abs(number) > 1 << 8 else 0 for number in numbers)
    if signs not in _ORIENTATIONS:
        raise JobError("it is to be shown at an angle that is no quarter turn")
    return _ORIENTATIONS[signs]
