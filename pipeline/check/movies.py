"""A movie as it is stored: its tags, and each frame's planes, with no colour management."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from ..base.errors import RenderError
from ..base.region import Region
from ..images.movies.library import opened_media, video_package
from ..images.stamp import is_stamp
from .parts import FilePart

# These change with FFmpeg's version, or follow from the frames.
_INCIDENTAL = ("encoder", "duration", "product_", "application_", "toolkit_", "compatible_brands")


def movie_frames(path: Path) -> Generator[FilePart, None, None]:
    """Each frame as a part, named by its place from 0. The first has the movie's attributes."""
    try:
        sound = _sound_digest(path)
        with opened_media(path) as movie:
            if not movie.streams.video:
                raise RenderError(f"cannot read {path}: it holds no picture")
            stream = movie.streams.video[0]
            attributes, decoder = _attributes(movie, stream) | sound, _decoder(stream)
            frames = (frame for packet in movie.demux(stream) for frame in decoder.decode(packet))
            for place, frame in enumerate(frames):
                yield _as_part(frame, place, {} if place else attributes)
    except OSError as error:
        raise RenderError(f"cannot read {path}: {error.strerror}") from None


def _decoder(stream: Any) -> Any:
    """FFmpeg's own decoder of VP9 leaves alpha out."""
    if stream.codec_context is None:
        raise OSError(0, "its codec is not known")
    if stream.codec_context.name == "vp9":
        return video_package().CodecContext.create("libvpx-vp9", "r")
    return stream.codec_context


def _attributes(movie: Any, stream: Any) -> dict[str, Any]:
    context = stream.codec_context
    tags = {name.lower(): text for name, text in (movie.metadata | stream.metadata).items()}
    return {
        **{
            name: text
            for name, text in tags.items()
            if not name.startswith(_INCIDENTAL) and not is_stamp(text)
        },
        "codec": context and context.codec.canonical_name,
        "fps": str(stream.guessed_rate),
        "pixel aspect": str(stream.sample_aspect_ratio or 1),
        "colour tags": context
        and (context.color_primaries, context.color_trc, context.colorspace, context.color_range),
    }


def _sound_digest(path: Path) -> dict[str, str]:
    with opened_media(path) as movie:
        if not movie.streams.audio:
            return {}
        digest = xxhash.xxh3_64()
        for packet in movie.demux(audio=0):
            digest.update(bytes(packet) if packet.size else b"")
        return {"sound": digest.hexdigest()}


def _as_part(frame: Any, place: int, attributes: dict[str, Any]) -> FilePart:
    planes, bits = _planes(frame), frame.format.components[0].bits

    def read(first: int, end: int) -> dict[str, np.ndarray]:
        """Chroma is repeated for each of its pixels."""
        found = {}
        for name, plane in planes.items():
            rows = np.arange(first, end) * len(plane) // frame.height
            columns = np.arange(frame.width) * plane.shape[1] // frame.width
            found[name] = plane[rows][:, columns].astype(np.float32) / (2**bits - 1)
        return found

    window = Region.of_size(frame.width, frame.height)
    channels = dict.fromkeys(planes, f"{bits}-bit")
    return FilePart(str(place), window, window, channels, attributes, read)


def _planes(frame: Any) -> dict[str, np.ndarray]:
    format = frame.format
    if not format.is_planar:
        pixels = frame.to_ndarray(format="rgba")
        has_alpha = any(component.is_alpha for component in format.components)
        return {name: pixels[..., i] for i, name in enumerate("RGBA" if has_alpha else "RGB")}
    element = np.uint8 if format.components[0].bits <= 8 else np.uint16
    names = "GBRA" if format.is_rgb else ("Y", "Cb", "Cr", "A")
    return {
        name: np.frombuffer(plane, element).reshape(plane.height, -1)[:, : plane.width]
        for name, plane in zip(names, frame.planes, strict=False)
    }
