"""Puts several pictures, and the parts of inputs that they pass on, into one multi-part EXR."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..base.errors import Problems
from ..base.limits import MAX_PARTS
from ..color.space import RAW
from ..images.header import INTEROP_KEY, Header
from ..images.metadata import TIMECODE_KEY
from ..job.output import Output
from ..job.schema import Viewport
from ..picture.context import Context
from ..picture.inputs import Inputs
from ..picture.picture import Picture
from .aces import check_container
from .encoding import Content, contents_of
from .losses import Original


def named_parts(
    output: Output,
    viewport: Viewport | None,
    pictures: Sequence[Picture],
    originals: Sequence[Original],
    context: Context,
) -> list[Content]:
    """An output's `parts`. Those that its pictures pass on follow, unless their names are taken."""
    assert output.parts
    if output.path.at(0, col=0, row=0).suffix.lower() != ".exr":
        raise output.error("parts", "only an EXR has parts; end the path in .exr")
    check_container(output, "exr")
    named, passed, problems = list[Content](), dict[str, Content](), Problems()
    for (name, part), picture, original in zip(
        output.parts.items(), pictures, originals, strict=True
    ):
        with problems.gathering():
            for each in contents_of(output.for_part(part), viewport, picture, original, context):
                if each.provenance is None:
                    named.append(each._replace(header=replace(each.header, part=name)))
                    if misfit := _misfit(each.header, named[0].header):
                        raise part.error("", misfit)
                elif each.header.part not in output.parts:
                    first = passed.setdefault(each.header.part, each).provenance
                    if first and first.path != each.provenance.path:
                        raise part.error(
                            "",
                            f"{first.path} and {each.provenance.path} both pass on a part "
                            f'{first.part}; set channels = "rgba" for one of them',
                        )
    problems.raise_any()
    return [*named, *passed.values()]


def _misfit(header: Header, first: Header) -> str:
    """All parts of an EXR have one display window and one pixel aspect."""
    if header.display != first.display:
        return (
            f"this picture is {header.display} and {first.part} is {first.display}, but an EXR's "
            "parts have one display window; give them one size"
        )
    if header.pixel_aspect != first.pixel_aspect:
        return (
            f"this picture has a pixel aspect of {header.pixel_aspect:g} and {first.part} of "
            f"{first.pixel_aspect:g}, but an EXR's parts have one"
        )
    return ""


def in_one_file(contents: Sequence[Content], output: Output, inputs: Inputs) -> list[Content]:
    """The first header speaks for the whole file, so it must say nothing false of another part."""
    if len(contents) > MAX_PARTS:
        raise output.error("", f"this gives {len(contents)} parts; the limit is {MAX_PARTS}")
    first, headers = contents[0].header, [each.header for each in contents]
    for name, count in Counter(header.part for header in headers).items():
        if count > 1:
            raise output.error("", f'two images pass on a part {name}; keep part = "*" on one')
    timecodes = {h.part: h.metadata[TIMECODE_KEY] for h in headers if TIMECODE_KEY in h.metadata}
    shared = {TIMECODE_KEY: next(iter(timecodes.values()))} if timecodes else {}
    for name, (_, words) in timecodes.items():
        if words != shared[TIMECODE_KEY][1]:
            inputs.notify(
                f"part {name} of {output.path} lacks its own timecode, since an EXR has one: "
                f"that of {next(iter(timecodes))}"
            )
    is_tagged = first.space != RAW or INTEROP_KEY in first.metadata

    def fitted(header: Header) -> Header:
        tag = {INTEROP_KEY: ("string", "data")} if is_tagged and header.space == RAW else {}
        return replace(header, metadata={**tag, **header.metadata, **shared})

    return [each._replace(header=fitted(each.header)) for each in contents]
