"""ACES image containers (SMPTE ST 2065-4): EXRs of one plain kind, which say that they are."""

from dataclasses import replace

from ..base.errors import JobError, Problem
from ..color.standards import PRIMARIES, Standard
from ..images.header import Header
from ..images.metadata import ACES_KEY
from ..job.output import Output

_ACES = Standard(PRIMARIES["ap0"], 1.0)


def check_container(output: Output, extension: str) -> None:
    """This comes before other checks, which would blame the defaults that the flag brings."""
    if output.metadata.is_aces_container and (extension != "exr" or output.parts):
        message = "an ACES container is an EXR of one part"
        raise JobError(Problem(message, output.metadata.places[ACES_KEY]))


def as_container(header: Header, output: Output) -> Header:
    """Refuses a header of which the flag would be false."""
    names = {name for name, _ in header.channels}
    rules = {
        "space": (header.space.standard == _ACES, "is in ACES2065-1"),
        "depth": (header.layout.element == "float16", "holds half floats"),
        "compression": (header.compression == "none", "is not compressed"),
        "channels": (names - {"A"} == set("RGB"), "has R, G, B and perhaps A"),
        "tile" if output.tile else "mipmap": (not header.tile, "has no tiles"),
        "alpha": (output.alpha not in ("straight", "data"), "is premultiplied"),
    }
    problems = [
        Problem(f"an ACES container {rule}; drop this key, or {ACES_KEY}", output.where.child(key))
        for key, (holds, rule) in rules.items()
        if not holds
    ]
    if problems:
        raise JobError(*problems)
    neutral = {"adoptedNeutral": ("float[2]", _ACES.primaries[6:])}
    return replace(header, metadata={**header.metadata, **neutral})
