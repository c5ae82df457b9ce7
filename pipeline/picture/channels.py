"""Finds a picture's channels by name: its own R, G, B and A, and those that travel beside it."""

from collections.abc import Iterator
from typing import NamedTuple

from ..base.errors import JobError, suggestion
from ..base.region import Region
from ..graph.makers import framed
from ..graph.nodes import Apply, Formula, Node, call
from ..images.read.library import word_count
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
    channels = all_channels(picture)
    if name not in channels:
        raise JobError(f"there is no channel {name}: {suggestion(name, channels)}")
    return channels[name]


def channel_of(picture: Picture, name: str) -> Node:
    """That channel's stored values as opaque grey, in the channel's own data window."""
    return find_channel(picture, name).as_grey()
