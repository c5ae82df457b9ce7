from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..base.errors import JobError, Problems, Where, located
from ..base.limits import MAX_CHANNELS
from ..base.region import Region
from ..graph.makers import framed, shifted
from ..graph.nodes import Formula, Input, Node, call, floats
from ..images.read.extras import extra_groups
from ..language.decoder import Decoder
from ..language.values import Table
from ..picture.channels import (
    OWN,
    Channel,
    all_channels,
    channels_in,
    check_name,
    find_channel,
    gathered,
    known_as,
)
from ..picture.context import Context
from ..picture.keys import PictureKey
from ..picture.picture import Extra, Picture
from .base import Op

Value = Channel | float


class ChannelName(Table, frozen=True):
    """`"Z"` for a channel of the op's input, or `"@NAME.Z"` for one of another picture."""

    channel: str
    picture: PictureKey | None = None

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "ChannelName":
        if isinstance(raw, dict):
            raise JobError('a name with a dot needs quotes, as in "diffuse.R" = "R"')
        if not isinstance(raw, str) or not raw:
            raise JobError('expected a number, or a channel such as "Z" or "@ao.R"')
        if not raw.startswith("@"):
            return cls(str(raw), where=where)
        name, _, channel = raw.removeprefix("@").partition(".")
        if not channel:
            raise JobError(f'expected a channel after the picture, as in "@{name}.R"')
        return cls(channel, PictureKey.named(name, where), where=where)


class Shuffle(Op, frozen=True):
    """Sets some channels' stored values, all at once, and keeps the rest."""

    channels: dict[str, float | ChannelName]
    """Sets each to a number, a [channel of the input](channels.md#naming-a-channel) (`"Z"`), or one
    of a named picture (`"@ao.R"`)."""
    uses_channels = True

    def __post_init__(self) -> None:
        if not 1 <= len(self.channels) <= MAX_CHANNELS:
            raise self.error("channels", f"expected 1 to {MAX_CHANNELS} channels")
        for name in self.channels:
            with located(self.where.child("channels").child(name)):
                check_name(name)
                if name not in OWN and name.upper() in OWN:
                    raise JobError(f"channels keep their letter case: did you mean {name.upper()}?")

    def apply(self, picture: Picture, context: Context) -> Picture:
        values, window = self._values(picture, context), picture.node.window
        is_fixed = "channels" not in self.animated
        for value in values.values():
            if isinstance(value, Channel):
                window |= value.node.window
            elif value or not is_fixed:
                window |= picture.display
        own = {name: values.pop(name) for name in OWN if name in values}
        if picture.fourth and "A" in own:
            values["A"] = own.pop("A")
        changed = picture.but(extras=_with_extras(picture, values, window))
        if not own:
            return changed.but(framed(picture.node, window))
        keeps_alpha = picture.has_alpha and window != picture.node.window
        opaque = picture.node.opaque and not keeps_alpha
        if "A" in own:
            opaque = own["A"] == 1 and is_fixed
            changed = changed.but(has_alpha=not opaque, has_gaps=False)
        kept = {name: Channel(name, picture.node, place) for place, name in enumerate(OWN)}
        return changed.but(_color(list((kept | own).values())[: 3 if opaque else 4], window))

    def _values(self, picture: Picture, context: Context) -> dict[str, Value]:
        values, problems = dict[str, Value](), Problems()
        for name, value in self.channels.items():
            if isinstance(value, ChannelName):
                with problems.gathering(), located(value.where):
                    values[name] = self._found(value, picture, context)
            else:
                values[name] = value
        problems.raise_any()
        return values

    def _found(self, name: ChannelName, picture: Picture, context: Context) -> Channel:
        """Another picture's box is laid on this one's."""
        if name.picture is None:
            return find_channel(picture, name.channel)
        other, box = context.picture(name.picture), picture.display
        if other.display.size != box.size:
            raise JobError(
                "{} is {}x{}, and this picture is {}x{}; give them one size".format(
                    name.picture.name, *other.display.size, *box.size
                )
            )
        if self.space is not None:
            other = context.converted(other, picture.space)
        channel = find_channel(other, name.channel)
        moved = shifted(channel.node, box.x0 - other.display.x0, box.y0 - other.display.y0)
        return channel._replace(node=moved)


def _number(value: Value, window: Region) -> Input:
    return value.value(window) if isinstance(value, Channel) else floats(value)


def _color(values: Sequence[Value], window: Region) -> Node:
    """From grey, grey and alpha, RGB or RGBA."""
    numbers = [_number(value, window) for value in values]
    colors = numbers[:3] if len(values) > 2 else numbers[:1] * 3
    opaque = len(values) % 2 == 1
    node = gathered(window, [*colors, 1.0 if opaque else numbers[-1]], "shuffle")
    return replace(node, opaque=opaque)


def _data(name: str, value: Value, window: Region) -> Extra:
    """Data keeps its bits and its type. Anything else becomes float."""
    if isinstance(value, Channel) and value.is_data:
        alone = value.alone()
        return Extra(alone.node, (name,), alone.element, None, is_asked_for=True)
    node = Formula(window, False, "shuffle", call("float_as_data", _number(value, window)))
    return Extra(node, (name,), "float32", None, is_asked_for=True)


def _with_extras(picture: Picture, given: Mapping[str, Value], window: Region) -> tuple[Extra, ...]:
    """A channel stays colour or data. A new one is sorted by its name, as a file's would be."""
    channels, values = all_channels(picture), {}
    for name, value in given.items():
        found = [c.name for c in known_as(channels, name) if c.extra and not c.extra.is_spare]
        values[found[0] if len(found) == 1 else name] = value
    extras = [new for extra in picture.extras for new in _changed(extra, values, window)]
    new = [name for name in values if name not in channels]
    for names, _, is_color in extra_groups(new, ["float"] * len(new), range(len(new)), None):
        if is_color:
            node = _color([values[name] for name in names], window)
            extras.append(Extra(node, names, "float32", picture.space, is_asked_for=True))
        else:
            extras += (_data(name, values[name], window) for name in names)
    return tuple(extras)


def _changed(extra: Extra, values: Mapping[str, Value], window: Region) -> list[Extra]:
    """What is set is passed on, even if it was spare."""
    if values.keys().isdisjoint(extra.names):
        return [extra]
    provenance = None if extra.is_spare else extra.provenance
    if extra.space:
        members = [values.get(each.name, each) for each in channels_in(extra)]
        node = _color(members, window | extra.node.window)
        return [extra._replace(node=node, provenance=provenance, is_spare=False, is_asked_for=True)]
    return [
        _data(each.name, values[each.name], window)._replace(provenance=provenance)
        if each.name in values
        else each.alone()
        for each in channels_in(extra)
    ]
