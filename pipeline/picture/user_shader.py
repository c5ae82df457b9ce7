"""What the shader fill and the shader op share: the file, and the arguments of its `main`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...shaders.compiler.ir.program import ShaderText
from ..base.errors import JobError, Where, located
from ..base.escapes import escaped
from ..base.limits import MAX_SHADER_BYTES
from ..base.region import Region
from ..base.text import decode_text, read_bytes
from ..color.space import Space
from ..graph.nodes import PIXEL, Apply, Input, call, floats, ints, unsigned
from ..language.values import Color
from ..language.variables import Pattern
from .context import Context

ShaderParam = bool | float | tuple[float, ...] | tuple[tuple[float, ...], ...] | Color
MAX_PARAM_NUMBERS = 512


def _read_shader(path: Path) -> ShaderText:
    data = read_bytes(path, MAX_SHADER_BYTES)
    with located(Where(str(path))):
        return ShaderText("wgsl", escaped(str(path)), decode_text(data))


def call_main(
    path: Pattern,
    params: Mapping[str, ShaderParam],
    box: Region,
    space: Space,
    context: Context,
    more: Mapping[str, Input],
    imports: tuple[tuple[str, Apply], ...] = (),
) -> Apply:
    source = context.inputs.load(path, "shader", _read_shader)
    clock, frame, size = context.clock, context.inputs.frame, floats(*box.size)
    pixel = call("pixel_center", PIXEL, ints(*box.corner))
    arguments: dict[str, Input] = {
        "uv": call("as_fraction", pixel, size),
        "pixel": pixel,
        "size": size,
        "time": floats(clock.seconds(frame)),
        "frame": ints(frame),
        **more,
    }
    count = 0
    for name, value in params.items():
        if name in arguments:
            raise JobError(f"{name} is a built-in argument; give the param another name")
        if isinstance(value, tuple) and len({np.size(row) for row in value}) != 1:
            raise JobError(f"the param {name} needs some numbers, in rows of one length")
        numbers = context.color(value, space) if isinstance(value, Color) else np.ravel(value)
        count += len(numbers)
        arguments[name] = floats(*map(float, numbers))
        # A float32 would lose the last digits of a large seed.
        if isinstance(value, float) and value.is_integer() and 2**24 < abs(value) < 2**32:
            arguments[name] = unsigned(int(value)) if value > 0 else ints(int(value))
    if count > MAX_PARAM_NUMBERS:
        raise JobError(f"params may hold {MAX_PARAM_NUMBERS} numbers in all, not {count}")
    return Apply("main", tuple(arguments.values()), source, tuple(arguments), imports)
