"""Finds a picture's channels by name: its own R, G, B and A, and those that travel beside it."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..base.errors import JobError, suggestion
from ..base.limits import MAX_NAME_BYTES
from ..base.region import Region
from ..graph.makers import framed
from ..graph.nodes import Apply, Formula, Input, Node, call
from ..images.header import word_count
from .picture import Extra, Picture

OWN = ("R", "G", "B", "A")


class Channel(NamedTuple):
    """One channel of a picture. Beyond the node's window it is 0."""

    name: str
    node: Node
    # Its component of the node's pixels; for data, that of its first word.
    place: int
    # None for one of the picture's own.
    extra: Extra | None = None

    @property
    def is_data(self) -> bool:
        return self.extra is not None and self.extra.space is None

    def value(self, window: Region) -> Apply:
        """Its number at each pixel of the window."""
        reader = f"data_{self.extra.element}" if self.extra and self.is_data else "component"
        return call(reader, framed(self.node, window), self.place)

    def as_grey(self) -> Node:
        window = self.node.window
        return Formula(window, True, f"channel {self.name}", call("grey", self.value(window)))

    def alone(self) -> Extra:
        """An extra of this channel only. Data keeps its bits."""
        extra, node = self.extra, self.node
        assert extra
        if len(extra.names) > 1 and self.is_data:
            places = range(self.place, self.place + word_count(extra.element, 1))
            node = gathered(node.window, [call("component", node, place) for place in places])
        elif len(extra.names) > 1:
            node = self.as_grey()
        return extra._replace(node=node, names=(self.name,))


def gathered(window: Region, values: Sequence[Input], label: str = "") -> Node:
    """A node whose pixels are up to four numbers."""
    return Formula(window, False, label, call("of_components", *(*values, 0.0, 0.0, 0.0)[:4]))


def channels_in(extra: Extra) -> Iterator[Channel]:
    for index, name in enumerate(extra.names):
        if extra.space is None:
            place = word_count(extra.element, index)
        else:
            # Two channels of colour are grey and alpha.
            place = 3 if (index, len(extra.names)) == (1, 2) else index
        yield Channel(name, extra.node, place, extra)


def all_channels(picture: Picture) -> dict[str, Channel]:
    """A fourth channel that multiplies nothing takes the place of alpha."""
    own = {name: Channel(name, picture.node, place) for place, name in enumerate(OWN)}
    return own | {each.name: each for extra in picture.extras for each in channels_in(extra)}


def find_channel(picture: Picture, name: str) -> Channel:
    return _called(all_channels(picture), name)


def channel_of(picture: Picture, name: str) -> Node:
    """That channel's stored values as opaque grey, in the channel's own data window."""
    return find_channel(picture, name).as_grey()


def known_as(channels: dict[str, Channel], name: str) -> list[Channel]:
    """A channel also goes by the name that its part gives it, with or without the part's."""
    if name in channels:
        return [channels[name]]
    return [channel for channel in channels.values() if name in _other_names(channel)]


def _other_names(channel: Channel) -> tuple[str, ...]:
    provenance = channel.extra and channel.extra.provenance
    if not provenance or not (stored := provenance.stored_names.get(channel.name)):
        return ()
    return stored, f"{provenance.part}.{stored}"


def _called(channels: dict[str, Channel], name: str) -> Channel:
    found = known_as(channels, name)
    if len(found) > 1:
        choices = ", ".join(channel.name for channel in found)
        raise JobError(f"several parts have a channel {name}: choose from {choices}")
    if not found:
        raise JobError(f"there is no channel {name}: {suggestion(name, channels)}")
    return found[0]


def check_name(name: str) -> None:
    """Of a channel or a part that will be written."""
    if not name.isprintable() or not 1 <= len(name.encode()) <= MAX_NAME_BYTES:
        raise JobError(f"a name takes 1 to {MAX_NAME_BYTES} bytes of printable text")


def is_pattern(name: str) -> bool:
    return any(sign in name for sign in "*?[")


def matching_channels(picture: Picture, pattern: str) -> list[Channel]:
    """A pattern takes spare channels, or an alpha that is always 1, only if it matches no other."""
    channels = all_channels(picture)
    if not is_pattern(pattern) or known_as(channels, pattern):
        return [_called(channels, pattern)._replace(name=pattern)]
    found = [channel for name, channel in channels.items() if fnmatchcase(name, pattern)]
    if not found:
        raise JobError(f"no channel matches {pattern}: {suggestion(pattern, channels)}")

    def is_spare(channel: Channel) -> bool:
        if channel.extra:
            return channel.extra.is_spare
        return channel.name == "A" and not picture.has_alpha

    return [channel for channel in found if not is_spare(channel)] or found


def extras_of(channels: Sequence[Channel]) -> list[Extra]:
    """Those channels as extras. A group stays one if all of it is there, under its own names."""
    groups: dict[int, list[Channel]] = {}
    for channel in channels:
        groups.setdefault(id(channel.extra), []).append(channel)
    extras: list[Extra] = []
    for group in groups.values():
        whole = group[0].extra
        assert whole
        if sorted(channel.name for channel in group) == sorted(whole.names):
            extras.append(whole)
        else:
            extras += (channel.alone() for channel in group)
    return extras
