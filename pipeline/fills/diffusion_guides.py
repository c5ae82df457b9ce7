"""The pictures that steer a diffusion fill, as graphs for the engine to render."""

from typing import Any, NamedTuple

from ...shaders.compiler.ir.values import Layout
from ..base.errors import JobError, located
from ..base.limits import checked_size
from ..base.region import Region, X, Y
from ..color.space import RAW, SRGB, Space
from ..diffusion.cache import ResultCache
from ..diffusion.ensemble import Ensemble
from ..diffusion.request import INIT, INPAINT
from ..graph.makers import colored, derived, framed, half_up, reread, transparent
from ..graph.nodes import Formula, Node, Part, Shade, call, floats
from ..graph.terms import walk
from ..images.movies.contents import is_movie
from ..images.read.source import NoPicture
from ..picture.context import Context
from ..picture.keys import BELOW, Mask, PictureKey
from ..picture.picture import Picture
from ..picture.scaling import fitted, resized
from .diffusion_keys import DiffusionKeys
from .image import Image
from .plate import Plate

Pair = tuple[int, int]
_PROBES = ((0.18, 0.18, 0.18), (0.6, 0.3, 0.2), (0.2, 0.6, 0.3), (0.3, 0.2, 0.6))


class Framing(NamedTuple):
    """How the model's picture fills the layer's box."""

    size: Pair
    box: Pair
    wrap: tuple[bool, bool]

    @property
    def scales(self) -> tuple[float, float]:
        return self.box[X] / self.size[X], self.box[Y] / self.size[Y]

    @property
    def stretches(self) -> bool:
        """It is cut to cover the box, unless that would cut an axis that wraps."""
        return any(self.wrap[axis] and self.scales[axis] < max(self.scales) for axis in (X, Y))

    def region_of(self, guide: Picture) -> Region:
        """Where the model's picture lies in a guide, when both cover the box."""
        own, aspect = guide.display, guide.pixel_aspect
        covering = max(self.box[X] / (own.width * aspect), self.box[Y] / own.height)
        across, down = self.scales if self.stretches else (max(self.scales),) * 2
        width, height = checked_size(
            max(1, half_up(self.size[X] * across / covering / aspect)),
            max(1, half_up(self.size[Y] * down / covering)),
        )
        corner = own.x0 + (own.width - width) // 2, own.y0 + (own.height - height) // 2
        return Region.of_size(width, height, *corner)


class Guides:
    """Builds one fill's guides. The fill's box is their canvas."""

    def __init__(self, keys: DiffusionKeys, box: Pair, context: Context) -> None:
        self._keys, self._box, self._wrap = keys, box, context.wrap
        if box != context.canvas.box.size:
            _tell_if_below_is_moved(keys, context)
        if box != context.canvas.box.size or box != context.size:
            context = context.on(Region.of_size(*box), context.spanned(box))
        self._context = context
        # In the working space; and the space that its values stand for.
        self._start: Picture | None = None
        self._start_space = context.working
        self._image = image = self._image_at_path()
        if image:
            self._start = image.read(context).but(extras=())
            if image.known_space(context.inputs, context.colors, context.working) == RAW:
                self._start_space = RAW
        elif keys.init and (key := keys.init.picture):
            self._start, self._start_space = self._colors(key), _space_of(key, context)
        self._level = self._level_of(keys.inpaint) if keys.inpaint else None
        self._controls = [self._control(control.picture) for control in keys.control]
        # A file that is the only guide need line up with no other.
        self._is_lone_file = bool(image) and not (keys.inpaint or keys.control)

    @property
    def painted_space(self) -> Space:
        """What is painted into raw values is raw too, or it would not match them."""
        return RAW if self._level and self._start_space == RAW else SRGB

    def parts(self, latent: Pair, ensemble: Ensemble) -> dict[str, Part]:
        """By their names, at the size of that latent's picture."""
        scale, parts = ensemble.model.shape.scale, {}
        framing = Framing((latent[X] * scale, latent[Y] * scale), self._box, self._wrap)
        if self._start:
            start = self._start.but(space=self._start_space)
            parts[INIT] = self._color_part(start, framing, not self._is_lone_file)
        if self._level:
            parts[INPAINT] = self._part(self._aligned(self._level, framing, "triangle"), 1)
        for name, picture in zip(ensemble.control_parts, self._controls, strict=True):
            parts[name] = self._color_part(picture, framing)
        return parts

    def file_key(self, cache: ResultCache) -> str | None:
        """A lone still is keyed by its contents and colours, as in the cache's oldest entries."""
        image, context = self._image, self._context
        if not (image and self._is_lone_file) or image.plays_movie:
            return None
        colors = context.colors
        space = image.known_space(context.inputs, colors, context.working)
        space = space or (context.working if image.file(context.inputs).is_float else SRGB)
        is_converted = space != RAW and colors.convert(space, SRGB)
        # A name can mean another space in another config, so some colours stand in for it.
        probes = [colors.convert_color(rgb, space, SRGB) for rgb in _PROBES if is_converted]
        numbers = " ".join(f"{number:.3f}" for probe in probes for number in probe)
        return f"{context.inputs.load(image.path, 'digest', cache.digest)} {numbers}"

    def repainted(self, painted: Picture) -> Picture:
        """Where `inpaint` is black, the starting picture keeps its very values."""
        if not (self._start and self._level):
            return painted
        edges, box = self._context.edges(None), painted.display
        start = fitted(self._start, self._box, "cover", "auto", edges)
        level = fitted(self._level, self._box, "cover", "triangle", edges)
        key = self._keys.init and self._keys.init.picture
        if key and key.name == BELOW and not start.node.opaque:
            self._context.inputs.notify(
                f"{key.where.key}: the layer holds @below and is drawn over it, so whatever is "
                "partly transparent there shows twice; give that a name, hide it, and start from it"
            )
        share = call("mask_level", level.node, True)
        mixed = call("mixed", start.node, framed(painted.node, box), share)
        node = Formula(box, start.node.opaque and painted.node.opaque, "inpaint", mixed)
        return painted.but(node, has_alpha=start.has_alpha)

    def _image_at_path(self) -> Image | None:
        """A movie plays. Of any other file, the first picture counts."""
        keys, context = self._keys, self._context
        if not (keys.init and (path := keys.init.path)):
            return None
        with located(keys.where.child("init_space")):
            if keys.init_space:
                context.space(keys.init_space)
        with located(keys.init.where):
            context.inputs.image(path)
        return Image(
            path,
            part=None if is_movie(path.path) else 0,
            nonfinite="keep" if keys.inpaint else "error",
            space=keys.init_space,
            where=keys.init.where,
        )

    def _colors(self, key: PictureKey) -> Picture:
        """In the working space."""
        context = self._context
        if _is_bare_image(key):
            return context.but(scale=1.0).picture(key).but(extras=())
        box = context.canvas.box
        return context.pictures.drawn(
            key, Picture(transparent(box), box, context.working, True), context
        )

    def _control(self, key: PictureKey) -> Picture:
        """A name stands for a picture as it is seen. A path or a table is read raw."""
        if key.name:
            return self._colors(key).but(space=_space_of(key, self._context))
        if _is_bare_image(key):
            return self._context.but(scale=1.0).picture(key, raw=True).but(space=RAW)
        context = self._context
        matte = context.pictures.matte(Mask(key), context.canvas.box, context)
        return matte.picture.but(display=context.canvas.box, space=RAW)

    def _level_of(self, mask: Mask) -> Picture:
        """How much of each pixel is repainted, in all four channels."""
        context, aspect = self._context, 1.0
        if _is_bare_image(mask.picture):
            context = context.but(scale=1.0)
            image = context.picture(mask.picture, raw=not mask.picture.name)
            context, aspect = context.on(image.display, context.wrap), image.pixel_aspect
        box = context.canvas.box
        matte = context.pictures.matte(mask, box, context)
        node = framed(matte.picture.node, box, matte.moves)
        level = call("mask_level", node, matte.picture.has_alpha)
        level = call("complement", level) if mask.invert else level
        node = Formula(box, False, "inpaint", call("fade", floats(1, 1, 1, 1), level))
        return Picture(node, box, RAW, True, pixel_aspect=aspect)

    def _color_part(self, picture: Picture, framing: Framing, aligned: bool = True) -> Part:
        """sRGB over black. If it is not `aligned` with the box, it covers the model's picture."""
        node = self._context.converted(picture.but(extras=()), SRGB).node
        node = colored(node, [Shade("clamp", call("clamp_color", floats(0), floats(1)))])
        picture = picture.but(framed(node, picture.display)).over_black()
        if aligned:
            return self._part(self._aligned(picture, framing, "lanczos3"), 3)
        edges = self._context.edges("clamp")
        return self._part(fitted(picture, framing.size, "cover", "lanczos3", edges).node, 3)

    def _aligned(self, picture: Picture, framing: Framing, filter: str) -> Node:
        region = framing.region_of(picture)
        if region != picture.display:
            picture = picture.but(reread(picture.node, region), display=region)
        return resized(picture, framing.size, filter, self._context.edges(None)).node

    def _part(self, node: Node, channels: int) -> Part:
        if self._context.inputs.used.lacks_picture:
            for term in walk(node):
                if isinstance(term, NoPicture):
                    raise JobError(term.problem)
        return Part(
            derived(node, "guide", "unchanged", opaque=node.opaque), Layout("float32", channels)
        )


def _tell_if_below_is_moved(keys: DiffusionKeys, context: Context) -> None:
    """A fill is made before its layer is placed, so it cannot know what lies under it."""
    pictures = [keys.init and keys.init.picture, keys.inpaint and keys.inpaint.picture]
    for key in (*pictures, *(control.picture for control in keys.control)):
        if key and key.name == BELOW:
            context.inputs.notify(
                f"{key.where.key}: @below is laid out anew in the layer's own box, and is not what "
                "lies under it; to repaint a part, drop the layer's size and use inpaint"
            )


def _space_of(key: PictureKey, context: Context) -> Space:
    """An image that is said to be raw holds numbers, which no conversion should touch."""
    plate = _layers_under(key)[-1].fill
    if isinstance(plate, Plate) and plate.space is not None:
        with located(plate.where.child("space")):
            if context.space(plate.space) == RAW:
                return RAW
    return context.working


def _layers_under(key: PictureKey) -> list[Any]:
    """Its layer, the one that that names as its fill, and so on."""
    layers = [key.layer]
    while target := layers[-1].target:
        layers.append(target)
    return layers


def _is_bare_image(key: PictureKey) -> bool:
    """Whether it is an image that nothing gives a place or a size."""
    layers = _layers_under(key)
    plate = layers[-1].fill
    is_placed = any(layer.at or layer.anchor or layer.size for layer in layers)
    return isinstance(plate, Plate) and not (is_placed or plate.fit or plate.repeat)
