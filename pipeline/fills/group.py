from collections.abc import Callable
from typing import Any

from ..base.errors import JobError, Problems, Where, located
from ..base.limits import MAX_LAYERS
from ..language.decoder import Decoder
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Fill


class Layers(tuple[Any, ...]):
    """A list of layers' tables. A single table is a list of one."""

    # Decodes the layer of an index again, as another layer takes it at a frame.
    taken_at: Callable[[int, int], Any]

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Layers":
        sections = raw if isinstance(raw, list) else [raw]
        if len(sections) > MAX_LAYERS:
            raise JobError(f"a group may have at most {MAX_LAYERS} layers")
        problems, layers = Problems(), []
        decoder = decoder.under(decoder.namespace.among(sections))
        for index, section in enumerate(sections):
            with problems.gathering(), located(place := where.child(index)):
                layers.append(
                    decoder.value(decoder.layer_class, decoder.section(section, place), place)
                )
        problems.raise_any()

        def taken_at(index: int, frame: int) -> Any:
            own = decoder.apart_at(frame)
            own = own.under(own.namespace.taking(sections[index], frame))
            return own.value(own.layer_class, sections[index], where.child(index))

        decoded = cls(layers)
        decoded.taken_at = taken_at
        return decoded


class LayerGroup(Fill, frozen=True):
    """Layers that are composited on their own, with the group's box as their canvas."""

    layers: Layers
    """From the bottom up."""

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        return context.pictures.grouped(self.layers, size or context.size, context)
