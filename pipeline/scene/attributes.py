"""Decides an output's attributes: those inherited, those that it sets, and those it cannot hold."""

from ..base.errors import JobError, Problem, located
from ..images.metadata import OF_EXTRAS, REEL_KEY, TIMECODE_KEY, Metadata, overlaid
from ..images.movies.catalog import CODECS
from ..images.write.attributes import MOVIE, Attributes, as_texts, kept_by
from ..images.write.formats import FileFormat
from ..job.output import Output
from ..picture.context import Context

_MOST_NAMED = 8
_TIMECODE_AS_TEXT = "timecode"
_IN_EVERY_EXR = ("screenWindowCenter", "screenWindowWidth")


def own_attributes(output: Output, context: Context) -> Metadata:
    """The output's `metadata` in this frame."""
    attributes, clock = output.metadata, context.clock
    if (start := attributes.start) is None:
        return attributes.values
    rate = max(round(clock.fps), 1)
    if (start.drops and rate % 30) or start.later(0, rate) != start:
        message = f"no frame has the timecode {start} at {float(clock.fps):.5g} a second; set fps"
        raise JobError(Problem(message, attributes.places[TIMECODE_KEY]))
    first = max(clock.first, output.frames.span[0]) if output.frames else clock.first
    timecode = start.later(context.inputs.frame - first, rate)
    return attributes.values | {TIMECODE_KEY: timecode.as_attribute()}


def attributes_of(
    output: Output, format: FileFormat, carried: Attributes, context: Context
) -> Metadata:
    """`carried` came with the picture. Unless it is asked for, only an EXR takes all of that."""
    if output.metadata_from:
        with located(output.metadata_from.where):
            source = context.picture(
                output.metadata_from, raw=not output.metadata_from.name
            ).metadata
        # What describes channels goes with those channels.
        carried = {name: each for name, each in carried.items() if _is_of_extras(name)}
        asked = {name: each for name, each in source.items() if not _is_of_extras(name)}
    else:
        asked = {}
    if format.name != "openexr":
        carried = _timecode_and_reel(format, carried)
        asked = {name: each for name, each in asked.items() if name not in _IN_EVERY_EXR}
    own = own_attributes(output, context)
    asked = overlaid(asked, own)
    carried = overlaid(carried, dict.fromkeys(own, ("string", "")))
    if TIMECODE_KEY in carried and not _kept(format, {TIMECODE_KEY: carried[TIMECODE_KEY]}):
        asked.setdefault(TIMECODE_KEY, carried[TIMECODE_KEY])
    kept = _kept(format, asked)
    if lost := list(as_texts({name: asked[name] for name in asked if name not in kept})):
        more = f" and {len(lost) - _MOST_NAMED} more" if len(lost) > _MOST_NAMED else ""
        context.inputs.notify(
            f"{output.path} lacks these attributes, for which its format has no room: "
            f'{", ".join(lost[:_MOST_NAMED])}{more}; set each to "" under metadata if that is meant'
        )
    found = _kept(format, carried) | kept
    if format.name == "openexr" and str(found.get(TIMECODE_KEY, ("", ""))[0]) == "string":
        # The standard attribute has no room for it, and must have the standard type.
        found[_TIMECODE_AS_TEXT] = found.pop(TIMECODE_KEY)
    return found


def _is_of_extras(name: str) -> bool:
    return name.lower().startswith(OF_EXTRAS)


def _timecode_and_reel(format: FileFormat, metadata: Attributes) -> Metadata:
    places = {TIMECODE_KEY: format.timecode, REEL_KEY: format.reel}
    return {name: each for name, each in metadata.items() if places.get(name)}


def _kept(format: FileFormat, metadata: Attributes) -> Metadata:
    return kept_by(MOVIE if format.name in CODECS else format.name, metadata)
