"""Where a movie's chroma samples lie among their pixels."""

import io
import re
from contextlib import suppress
from typing import Any, NamedTuple

from .library import video_package

# Matroska's ChromaSitingHorz and ChromaSitingVert: 1 is on the first pixel, and 2 is halfway.
_ELEMENTS = re.compile(rb"\x55\xb7\x81([\x01\x02])\x55\xb8\x81([\x01\x02])")
_HALFWAY = b"\x02"


class Siting(NamedTuple):
    """On each axis, whether a sample lies amid its pixels, and not on the first."""

    is_centred_across: bool = False
    is_centred_down: bool = True


def chroma_siting(track: Any) -> Siting:
    """PyAV does not give the tag, so it is read from a Matroska header made for the track."""
    av, header = video_package(), io.BytesIO()
    # Matroska refuses some codecs, which have no such tag.
    with suppress(ValueError, av.FFmpegError), av.open(header, "w", "matroska") as model:
        model.add_stream_from_template(track, opaque=True)
        model.start_encoding()
    found = _ELEMENTS.search(header.getvalue())
    return Siting(found[1] == _HALFWAY, found[2] == _HALFWAY) if found else Siting()
