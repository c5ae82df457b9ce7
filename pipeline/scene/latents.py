"""The output that holds a diffusion fill's latent, and not its picture."""

from dataclasses import replace
from pathlib import Path

import msgspec

from ...shaders.compiler.ir.values import Layout
from ..base.errors import JobError
from ..base.region import Region
from ..color.space import RAW
from ..diffusion.keys import LatentBlend
from ..diffusion.latent_files import FAMILY_KEY
from ..diffusion.provider import DiffusionSource
from ..diffusion.tensors import tensor_file
from ..graph.makers import derived, format_of
from ..graph.nodes import Node, Part, Stored
from ..graph.terms import walk
from ..images.header import LATENT_EXTENSION, Header
from ..images.write.latent import CHANNELS_KEY, FORMAT_KEY
from ..job.output import Output
from ..picture.picture import Picture
from .encoding import Content

_KEYS = ("path", "name", "picture", "viewports", "frames", "where", "animated")
_LAYOUT = Layout("float32", 1)


def _holds_weights(path: Path) -> bool:
    """Models and LoRAs have this extension too."""
    try:
        return path.is_file() and FORMAT_KEY not in tensor_file(path).metadata
    except JobError:
        return False


def _fills_in(node: Node) -> dict[LatentBlend, DiffusionSource]:
    return {term.request.blend: term for term in walk(node) if isinstance(term, DiffusionSource)}


def latent_content(output: Output, picture: Picture) -> Content:
    """Of the one diffusion fill in the picture that does not steer another."""
    plain = Output(output.path)
    for key, value in msgspec.structs.asdict(output).items():
        if key not in _KEYS and value != getattr(plain, key):
            raise output.error(key, "a .safetensors file holds a latent as it is; drop this key")
    if _holds_weights(path := output.path.at(output.path.frame, col=0, row=0)):
        raise output.error("path", f"{path} holds other tensors than a latent, and would be lost")
    found = _fills_in(picture.node)
    guides = (part for source in found.values() for part in source.request.guides.values())
    steering = {blend for part in guides for blend in _fills_in(part.node)}
    sources = [source for blend, source in found.items() if blend not in steering]
    if len(sources) != 1:
        remedy = '; choose one with picture = "@NAME"' if sources else ""
        raise output.error(
            "path",
            "a .safetensors file holds the latent of a diffusion fill, "
            f"and this picture has {len(sources) or 'none'}{remedy}",
        )
    request = replace(sources[0].request, wants_latent=True, upscaling=None)
    (width, height), shape = request.setup.size, request.model.shape
    window, format = Region.of_size(width, height * shape.channels), format_of(*_LAYOUT, False)
    node = Stored(window, True, "latent", format, replace(sources[0], request=request))
    metadata = {CHANNELS_KEY: ("int", shape.channels), FAMILY_KEY: ("string", shape.family)}
    header = Header(
        LATENT_EXTENSION, window, window, _LAYOUT, 32, RAW, None, 1.0, None, metadata, False
    )
    return Content(header, [Part(derived(node, "copy", "unchanged", opaque=True), _LAYOUT)], ())
