"""The files that lie beside an ISF shader: its vertex shader, and the images that it imports."""

import os
from dataclasses import replace
from pathlib import Path

from ....shaders.compiler.ir.errors import ShaderError
from ....shaders.compiler.ir.program import ShaderText
from ....shaders.compiler.syntax.glsl_outline import outline
from ...color.space import RAW
from ...images.read.library import FileNodes
from ..inputs import Inputs
from ..picture import Picture
from ..shader_code import read_shader


def vertex_shader(fragment: Path, inputs: Inputs) -> ShaderText | None:
    paths = (fragment.with_suffix(suffix) for suffix in (".vs", ".vert"))
    texts = (inputs.side_file(path, "vertex shader", _read_if_there) for path in paths)
    if (vertex := next(filter(None, texts), None)) is None:
        return None
    if at := outline(vertex.text, vertex.name).names.get("gl_Position"):
        problem = "gl_Position is not supported: the picture cannot be moved by a vertex shader"
        raise ShaderError(f"{problem}; use the transform op", at)
    return vertex


def _read_if_there(path: Path) -> ShaderText | None:
    return replace(read_shader(path), language="glsl") if os.path.exists(path) else None


def imported_picture(path: Path, inputs: Inputs) -> Picture:
    """The file's own numbers, as a texture would hold them."""
    nodes = inputs.side_file(path, "image", FileNodes).image(0, None, None, use_profile=False)
    node = nodes.picture(finite=False)
    return Picture(node, nodes.file.display, RAW, has_alpha=not node.opaque)
