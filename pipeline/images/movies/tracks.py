"""A movie's picture track: planes go to one of FFmpeg's encoders, or blocks into Hap's frames."""

import io
import os
import struct
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ..header import Header
from .catalog import CODECS, FIXED_THREADS, ColorTags
from .library import video_package

_LIMITED_RANGE, _FULL_RANGE = 1, 2
_PROGRESSIVE = 1
# FFmpeg's unit of a quantizer.
_LAMBDA = 118
# The two halves of a Hap section's type.
_STORED, _SNAPPY, _BC1, _BC3 = 0xA0, 0xB0, 0x0B, 0x0E


def _set_colors(target: Any, tags: ColorTags) -> None:
    target.color_primaries, target.color_trc, target.colorspace = tags
    target.color_range = _FULL_RANGE if tags.is_rgb else _LIMITED_RANGE


def _describe(context: Any, header: Header, tags: ColorTags) -> None:
    context.width, context.height = header.window.size
    context.sample_aspect_ratio = Fraction(header.pixel_aspect).limit_denominator(1000)
    _set_colors(context, tags)


class EncodedTrack:
    """Hands planes to an encoder where they lie."""

    def __init__(self, movie: Any, header: Header, count: int, threads: int) -> None:
        """`count` is that of its frames."""
        assert header.film
        codec, rate = CODECS[header.film.codec], header.film.rate
        self._format = codec.pixel_format(header.bits, header.layout.channels == 4)
        self._tags, self._time_base = ColorTags.of(header.space, codec), 1 / rate
        if codec.encoder == "libsvtav1":
            # It has no other way to keep its banner off the terminal.
            os.environ.setdefault("SVT_LOG", "0")
        self.stream = movie.add_stream(
            codec.encoder, rate, _options(header, count), time_base=1 / rate
        )
        context = self.stream.codec_context
        context.pix_fmt = self._format
        _describe(context, header, self._tags)
        context.field_order = _PROGRESSIVE
        context.thread_type = "FRAME" if codec.is_predictive else "SLICE"
        context.thread_count = FIXED_THREADS if codec.is_predictive else min(threads, 16)
        if codec.encoder == "libx265":
            # Apple's players refuse FFmpeg's default.
            context.codec_tag = "hvc1"

    def packets(self, planes: Sequence[np.ndarray], index: int) -> list[Any]:
        flat = [plane[..., 0] for plane in planes]
        frame = video_package().VideoFrame.from_dlpack(flat, self._format)
        frame.pts, frame.time_base = index, self._time_base
        # ProRes repeats them in each frame.
        _set_colors(frame, self._tags)
        return self._lasting_a_frame(self.stream.encode(frame))

    def last_packets(self) -> list[Any]:
        return self._lasting_a_frame(self.stream.encode(None))

    def _lasting_a_frame(self, packets: list[Any]) -> list[Any]:
        for packet in packets:
            packet.duration = 1
        return packets


def _options(header: Header, count: int) -> dict[str, str]:
    assert header.film
    codec = CODECS[header.film.codec]
    options = dict(codec.options)
    if codec.sampling == "420":
        options["chroma_sample_location"] = "left"
    if codec.encoder == "libx265" and count < 3:
        # With B-frames, it takes its timestamps' delay from the third frame, or else at random.
        options["x265-params"] += ":bframes=0"
    if codec.encoder == "dnxhd":
        options["profile"] = "dnxhr_hqx" if header.bits == 10 else "dnxhr_hq"
    if codec.rate_control:
        level = codec.rate_control.at(header.quality)
        if codec.is_predictive:
            options["crf"] = str(level)
        else:
            options["global_quality"] = str(level * _LAMBDA)
    return options


class HapTrack:
    """Wraps blocks that are compressed already."""

    def __init__(self, movie: Any, header: Header) -> None:
        assert header.film
        self._has_alpha, self._time_base = header.layout.channels == 4, 1 / header.film.rate
        self.stream = _hap_stream(movie)
        self.stream.time_base = self._time_base
        context = self.stream.codec_context
        context.codec_tag = "Hap5" if self._has_alpha else "Hap1"
        context.pix_fmt = "rgba" if self._has_alpha else "rgb0"
        context.bits_per_coded_sample = 32 if self._has_alpha else 24
        context.framerate = header.film.rate
        _describe(context, header, ColorTags.of(header.space, CODECS[header.film.codec]))

    def packets(self, planes: Sequence[np.ndarray], index: int) -> list[Any]:
        blocks = np.concatenate(planes, 2) if self._has_alpha else np.ascontiguousarray(planes[0])
        stored = blocks.reshape(-1).view(np.uint8).data
        squeezed = memoryview(video_package("cramjam").snappy.compress_raw(stored))
        data, kind = (squeezed, _SNAPPY) if len(squeezed) < len(stored) else (stored, _STORED)
        packet = _hap_packet(data, kind | (_BC3 if self._has_alpha else _BC1), self.stream)
        packet.pts, packet.dts, packet.time_base = index, index, self._time_base
        return [packet]

    def last_packets(self) -> list[Any]:
        return []


def _hap_packet(data: memoryview, kind: int, stream: Any) -> Any:
    """One section, with the long form of its header, which serves for any size."""
    packet = video_package().Packet(8 + len(data))
    contents = memoryview(packet)
    contents[:8], contents[8:] = struct.pack("<3xBI", kind, len(data)), data
    packet.stream, packet.duration, packet.is_keyframe = stream, 1, True
    return packet


def _hap_stream(movie: Any) -> Any:
    """Without an encoder, PyAV lets a stream have tags only if it is modelled on another."""
    av, model = video_package(), io.BytesIO()
    with av.open(model, "w", "mov") as tiny:
        stream = tiny.add_mux_stream("hap", 24, width=4, height=4)
        packet = _hap_packet(memoryview(bytes(8)), _STORED | _BC1, stream)
        packet.pts, packet.dts, packet.time_base = 0, 0, Fraction(1, 24)
        tiny.mux(packet)
    model.seek(0)
    with av.open(model, "r", "mov") as tiny:
        return movie.add_stream_from_template(tiny.streams.video[0], opaque=True)
