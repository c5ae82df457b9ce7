"""Decides which of a picture's channels an output writes, and in which parts of its file."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..base.errors import JobError, Problem, Problems, located
from ..base.limits import MAX_CHANNELS
from ..color.space import RAW, Space
from ..images.write.formats import FileFormat
from ..job.output import ChannelList
from ..picture.channels import (
    OWN,
    Channel,
    all_channels,
    extras_of,
    matching_channels,
)
from ..picture.picture import Extra, Picture, Provenance


class ChannelChoice(NamedTuple):
    """The channels that one output writes of one picture."""

    # Those that are stored at the output's depth, in order.
    main: list[Channel]
    # Those that an EXR keeps in their own types.
    extras: list[Extra]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.main)

    @property
    def is_plain(self) -> bool:
        """Whether the main channels are just the picture."""
        return self.names in (OWN[:3], OWN) and not any(c.extra for c in self.main[:3])

    def space(self, picture: Picture) -> Space:
        """That of its first colour. Alpha and data have none."""
        if any(channel.name in OWN[:3] for channel in self.main):
            return picture.space
        extras = [*(channel.extra for channel in self.main), *self.extras]
        return next((e.space for e in extras if e and e.space and not e.is_fourth), RAW)


def may_list_alpha(listed: ChannelList) -> bool:
    return any(fnmatchcase("A", pattern) for pattern in listed.patterns)


def usual_channels(picture: Picture, has_fourth: bool, with_extras: bool) -> ChannelChoice:
    own = all_channels(picture.but(extras=(picture.fourth,) if picture.fourth else ()))
    extras = [e for e in picture.extras if with_extras and not (e.is_fourth or e.is_spare)]
    return ChannelChoice(list(own.values())[: 4 if has_fourth else 3], extras)


def listed_channels(
    listed: ChannelList, picture: Picture, format: FileFormat, extension: str
) -> ChannelChoice:
    """Only an EXR cannot hold one channel twice."""
    problems, chosen, where = Problems(), list[Channel](), listed.where
    for index, pattern in enumerate(listed.patterns):
        with problems.gathering(), located(where.child(index)):
            found, before = matching_channels(picture, pattern), {each.name for each in chosen}
            chosen += (
                each
                for each in found
                if each.name not in before or (each.name == pattern and extension != "exr")
            )
    problems.raise_any()
    if len(chosen) > MAX_CHANNELS or not format.holds(len(chosen)):
        counts = [str(count) for count in range(1, 5) if format.holds(count)]
        most = f"at most {MAX_CHANNELS}" if format.holds(5) else " or ".join(counts)
        message = f".{extension} holds {most}, and this gives {len(chosen)} channels"
        raise JobError(Problem(message, where))
    if extension != "exr":
        return ChannelChoice(chosen, [])
    own = sorted((each for each in chosen if each.name in OWN), key=lambda c: OWN.index(c.name))
    return ChannelChoice(own, extras_of([each for each in chosen if each.name not in OWN]))


def by_part(extras: Sequence[Extra]) -> tuple[list[Extra], dict[Provenance, list[Extra]]]:
    """Those that go with the picture; and those of other parts of their file, by the part."""
    beside, apart = [], dict[Provenance, list[Extra]]()
    for extra in extras:
        source = extra.provenance
        if source is None or source.part == source.picture_part:
            beside.append(extra)
        else:
            apart.setdefault(source, []).append(extra)
    return beside, apart
