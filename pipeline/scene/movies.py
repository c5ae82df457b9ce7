"""Checks what an output asks of a movie, and packs its pixels into the encoder's planes."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from ...shaders.compiler.ir.values import Layout
from ..base.errors import located, suggestion
from ..base.region import Region
from ..base.text import plain
from ..graph.makers import derived, shifted
from ..graph.nodes import PIXEL, Formula, Input, Node, Part, Sampled, call
from ..graph.reach import Strided
from ..images.header import Film, Header, Soundtrack
from ..images.metadata import timecode_in
from ..images.movies.catalog import (
    CODECS,
    CONTAINERS,
    DROP_FRAME_RATES,
    SLOWEST_RATE,
    ColorTags,
    Step,
)
from ..images.movies.library import video_package
from ..images.movies.sound import read_soundtrack
from ..images.timecode import Timecode
from ..job.output import Output
from ..picture.context import Context

_BLOCK = Layout("uint16", 4)
_SPELLINGS = {plain(name): name for name in CODECS}


def codec_name(output: Output) -> str:
    """Empty if the output is no movie."""
    if (container := CONTAINERS.get(output.extension)) is None:
        for key in ("codec", "audio"):
            if getattr(output, key) is not None:
                endings = ", ".join(f".{extension}" for extension in CONTAINERS)
                raise output.error(key, f"this is for a movie; end the path in one of {endings}")
        return ""
    if output.path.varies:
        raise output.error("path", "a movie holds all the frames; take the frame out of the path")
    if not isinstance(output.channels, str):
        raise output.error("channels", 'a movie takes "rgb" or "rgba"; shuffle others into those')
    name = container.codecs[0] if output.codec is None else _SPELLINGS.get(plain(output.codec), "")
    if name in container.codecs:
        return name
    if homes := [f".{each}" for each, other in CONTAINERS.items() if name in other.codecs]:
        message = f".{output.extension} cannot hold {name}; end the path in {' or '.join(homes)}"
        raise output.error("codec", message)
    hint = suggestion(output.codec or "", container.codecs)
    raise output.error("codec", f"{output.codec!r} is not known: {hint}")


def always_has_alpha(codec: str) -> bool:
    return bool(codec) and CODECS[codec].alpha == "always"


def as_movie(header: Header, output: Output, context: Context) -> Header:
    """The header of one of the movie's frames."""
    name, rate = codec_name(output), film_rate(context.clock.fps)
    codec, rates = CODECS[name], CONTAINERS[output.extension].rates
    if output.quality is not None and not codec.rate_control:
        raise output.error("quality", f"{name} has no choice of quality")
    if rates and rate not in rates:
        known = ", ".join(f"{float(each):.5g}" for each in sorted(rates))
        raise output.error("path", f".{output.extension} takes an fps of {known}")
    if not SLOWEST_RATE <= rate <= codec.fastest:
        raise output.error(
            "path", f"{name} takes an fps of {float(SLOWEST_RATE)} to {codec.fastest}"
        )
    is_hdr = header.space.standard and header.space.standard.curve in ("pq", "hlg")
    if is_hdr and header.bits < 10 and not output.depth:
        remedy = "set depth = 10" if 10 in codec.depths else "choose a codec of 10 bits"
        context.inputs.notify(f"{output.path} holds HDR in 8 bits, which shows bands; {remedy}")
    _tell_of_timecode(header, rate, output, context)
    _check_size(header.window.size, name, output)
    video_package()
    if not codec.encoder:
        video_package("cramjam")
    steps = codec.plane_steps(header.layout.channels == 4)
    film = Film(rate, steps, name, _soundtrack(output, context))
    return replace(header, film=film, quality=output.quality)


def film_rate(fps: Fraction) -> Fraction:
    """23.976 and 23.98 are how people write 24000/1001, and so for 29.97 and 59.94."""
    ntsc = Fraction(1000 * round(fps), 1001)
    if fps >= 20 and abs(fps - ntsc) <= Fraction(5, 1000):
        return ntsc
    # A container keeps it in small integers.
    return fps.limit_denominator(1001)


def _tell_of_timecode(header: Header, rate: Fraction, output: Output, context: Context) -> None:
    """A movie keeps only its first timecode, and players count on from that at its own rate."""
    if (timecode := Timecode.parse(timecode_in(header.metadata) or "")) is None:
        return
    if timecode.frames >= round(rate) or (timecode.drops and rate not in DROP_FRAME_RATES):
        context.inputs.notify(
            f"{output.path} has {float(rate):.5g} frames a second, and its picture's timecode is "
            "for another rate; set fps, or timecode under metadata"
        )


def _check_size(size: tuple[int, int], name: str, output: Output) -> None:
    key, remedy, sizes = "path", "resize or crop it, or change the viewport", [size]
    if output.split:
        key, remedy = "split", "change split, or the picture's size"
        # A whole panel, and the one that is left in the far corner.
        pairs = list(zip(size, output.split, strict=True))
        width, height = (min(side, panel) for side, panel in pairs)
        last_width, last_height = (side % panel or panel for side, panel in pairs)
        sizes = [(width, height), (last_width, last_height)]
    for each in sizes:
        if (nearest := CODECS[name].nearest_size(each)) != each:
            problem = "{} cannot take {}x{}; the nearest size that it can is {}x{}"
            raise output.error(key, f"{problem.format(name, *each, *nearest)}; {remedy}")


def _soundtrack(output: Output, context: Context) -> Soundtrack | None:
    if (audio := output.audio) is None:
        return None
    with located(audio.where):
        track = context.inputs.load(audio.path, "sound", read_soundtrack)
    first = (
        max(context.clock.first, output.frames.span[0]) if output.frames else context.clock.first
    )
    return replace(track, frame=first if audio.at is None else audio.at)


def movie_planes(node: Node, header: Header, threshold: Input) -> list[Part]:
    """The node's alpha is straight already, if the movie's is. `threshold` rounds or dithers.

    Each plane has a small kernel of its own, and they all read one stored picture.
    """
    assert header.film
    codec, is_opaque = CODECS[header.film.codec], header.layout.channels < 4
    node = shifted(node, -node.window.x0, -node.window.y0)
    tags, top = ColorTags.of(header.space, codec), float(2**header.bits - 1)
    if tags.is_rgb:
        label = f"pack {header.bits}-bit"
        node = derived(node, label, "quantize", threshold, top, 1.0, opaque=is_opaque)
        planes = [_Plane(name, "RGBA".index(name), 0.5, 1.0, 0.0) for name in "GBRA"]
    else:
        node = derived(node, "Y'CbCr", "to_ycbcr", *tags.luma_weights, opaque=is_opaque)
        # The limited range is defined in 8 bits.
        unit = 2.0 ** (header.bits - 8)
        planes = [
            _Plane("Y'", 0, threshold, 219 * unit, 16 * unit),
            _Plane("Cb", 1, threshold, 224 * unit, 128 * unit),
            _Plane("Cr", 2, threshold, 224 * unit, 128 * unit),
            _Plane("A", 3, 0.5, top, 0.0),
        ]
    if codec.sampling == "blocks":
        names = ("color",) if is_opaque else ("alpha", "color")
        return [_blocks(node, name, codec.step) for name in names]
    layout, steps = Layout(header.layout.element), header.film.steps
    return [Part(_plane(node, *each), layout) for each in zip(planes, steps, strict=False)]


class _Plane(NamedTuple):
    """One plane: its name, and the arguments of `plane_code`."""

    name: str
    channel: int
    threshold: Input
    span: float
    zero: float


def _reduced(node: Node, step: Step) -> Region:
    return Region.of_size(node.window.width // step[0], node.window.height // step[1])


def _plane(node: Node, plane: _Plane, step: Step) -> Node:
    pixel = call("subsampled", Sampled(node, Strided(*step, left=step[0] - 1)), PIXEL, *step)
    apply = call("plane_code", pixel, *plane[1:])
    return Formula(_reduced(node, step), False, f"pack {plane.name}", apply)


def _blocks(node: Node, name: str, step: Step) -> Part:
    apply = call(f"{name}_block", Sampled(node, Strided(*step)), PIXEL)
    return Part(Formula(_reduced(node, step), False, f"compress {name}", apply), _BLOCK)
