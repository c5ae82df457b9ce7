"""A picture on its way through a job."""

from collections.abc import Callable, Mapping
from dataclasses import field
from pathlib import Path
from typing import Any, NamedTuple

from ...shaders.compiler.records import record
from ..base.region import Region
from ..color.space import RAW, Space
from ..graph.makers import derived, framed
from ..graph.nodes import Node
from .artwork import Artwork


@record(eq=False)
class Provenance:
    """The part of a file that some extra channels came from."""

    path: Path
    part: str
    # The names of all the file's parts, in order, and of the one that holds the picture.
    parts: tuple[str, ...]
    picture_part: str
    # What the part's header says. The space is raw if that is not known.
    metadata: Mapping[str, tuple[Any, Any]]
    space: Space
    # What the part calls each channel, by the name that it has in the picture.
    stored_names: Mapping[str, str]
    # The metadata of all the file's parts, since any may describe another's channels.
    headers: tuple[Mapping[str, tuple[Any, Any]], ...]


class Extra(NamedTuple):
    """Channels that travel beside the picture. Beyond the node's window they are 0."""

    node: Node
    names: tuple[str, ...]
    element: str
    # None for data, whose node holds bits (see `as_words`) that may be moved but never mixed.
    space: Space | None
    provenance: Provenance | None = None
    # A spare one is there for whoever names it, and is not passed on.
    is_spare: bool = False
    # The job has made it or asked for it, so a composite passes it on from any of its layers.
    is_asked_for: bool = False

    @classmethod
    def fourth(cls, grey: Node) -> "Extra":
        """A fourth channel that multiplies nothing. It is filtered, but never converted."""
        return cls(grey, ("A",), "float32", RAW)

    @property
    def is_fourth(self) -> bool:
        return self.names == ("A",)


class Lettered(NamedTuple):
    """What placing a picture needs to know of the text that it was filled with."""

    ink: Region
    # The size of its box before that was rounded, if it differs between frames.
    exact_size: tuple[float, float] | None
    grows: bool


@record
class Picture:
    """A node, and all that is known of its pixels: their windows, space and company."""

    # Its window is the data window; beyond it the picture is transparent black.
    node: Node
    display: Region
    space: Space
    # Whether it can be transparent, at any keyframe. An RGB file cannot, whatever its windows.
    has_alpha: bool
    # Whether `space` was chosen by an op, and so is the default for outputs.
    space_chosen: bool = False
    pixel_aspect: float = 1.0
    # Along x and y, on the wall or screen that the viewport stands for.
    pixels_per_metre: tuple[float, float] | None = None
    # Name: (OpenImageIO type, value).
    metadata: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    extras: tuple[Extra, ...] = ()
    # Whether it is one of another picture's extras, for the time of an op.
    is_aov: bool = False
    # Whether a layer's `frames` leave it transparent in other frames, whatever it is in this one.
    has_gaps: bool = False
    # Whether its alpha tells only where moving it has left it bare, or that its file is missing.
    # Any new `has_alpha` ends that.
    alpha_is_incidental: bool = False
    # How to draw its node again. Any new node or box ends that.
    artwork: Artwork | None = None
    # Any move or new box ends this.
    lettered: Lettered | None = None

    def but(self, node: Node | None = None, **changes: Any) -> "Picture":
        # As `dataclasses.replace` would, at a fifth of its cost: a frame makes dozens.
        changed = object.__new__(Picture)
        if "has_alpha" in changes:
            changes.setdefault("alpha_is_incidental", False)
        if "display" in changes:
            changes = {"artwork": None, "lettered": None, **changes}
        elif self.artwork and node and node is not self.node:
            changes.setdefault("artwork", None)
        vars(changed).update(vars(self), node=node or self.node, **changes)
        return changed

    def moved(self, node: Node, leaves_bare: bool, **changes: Any) -> "Picture":
        """After a move, a turn or a change of box, which may leave some of the box bare."""
        has_alpha = self.has_alpha or leaves_bare
        changes.setdefault("lettered", None)
        return self.but(
            node, has_alpha=has_alpha, alpha_is_incidental=not self.has_own_alpha, **changes
        )

    def with_each(self, change: "Callable[[Picture, bool], Picture]") -> "Picture":
        """Changes the picture, and each extra as a picture. The flag is true for data."""
        extras = []
        for extra in self.extras:
            alone = self.but(extra.node, space=extra.space or self.space, extras=(), is_aov=True)
            changed = change(alone, extra.space is None)
            extras.append(extra._replace(node=changed.node, space=extra.space and changed.space))
        return change(self.but(extras=()), False).but(extras=tuple(extras))

    @property
    def exact_size(self) -> tuple[float, float]:
        """Of its box. That of an SVG need not be whole."""
        return self.artwork.size if self.artwork else self.display.size

    @property
    def has_own_alpha(self) -> bool:
        """Whether, as a mask, it stands for its alpha. A grey matte stays one when it moves."""
        return self.has_alpha and not self.alpha_is_incidental

    @property
    def fourth(self) -> Extra | None:
        """The channel that outputs take in the place of alpha, if there is one."""
        return next((extra for extra in self.extras if extra.is_fourth), None)

    def with_alpha_as_data(self) -> "Picture":
        fourth = Extra.fourth(derived(self.node, "", "alpha_as_grey", opaque=True))
        return self.over_black().but(extras=(*self.extras, fourth))

    def over_black(self) -> "Picture":
        if self.node.opaque:
            return self
        return self.but(derived(self.node, "over black", "opaque", opaque=True))

    def padded(self) -> Node:
        """Covers the display window too, so that a filter finds black round a small data window."""
        return framed(self.node, self.node.window | self.display)
