"""What every fill has."""

from abc import abstractmethod
from typing import ClassVar

from ..graph.nodes import Node
from ..language.values import Table
from ..picture.context import Context
from ..picture.picture import Picture


class Fill(Table, frozen=True):
    """What a layer starts from. Its fields are its keys."""

    # Whether its picture may pass its box, as the tail of a letter does.
    makes_room: ClassVar[bool] = False
    # Whether it runs a network, which is worth a GPU at any size.
    runs_a_model: ClassVar[bool] = False

    @property
    def has_shapes(self) -> bool:
        """Whether it is drawn from outlines, and so is expected to be sharp at any size."""
        return False

    @abstractmethod
    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        """The picture in the working space. `size` is the layer's, if it states one."""

    def as_mask(self, size: tuple[int, int], context: Context) -> Picture:
        """Its `has_alpha` says whether the mask is its alpha or its luminance."""
        return self.make(size, context)


def picture_of(node: Node, context: Context) -> Picture:
    return Picture(node, node.window, context.working, has_alpha=not node.opaque)
