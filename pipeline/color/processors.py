"""Turns an OpenColorIO processor into steps of a kernel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
import PyOpenColorIO as ocio
import xxhash

from ...shaders.compiler.ir.program import ShaderText
from ..base.errors import JobError
from ..graph.makers import affine
from ..graph.nodes import Affine, Apply, Conversion, Shade, Step, call, ints

# Nothing that approximates, or that drops a clamp.
_FLAGS = ocio.OptimizationFlags(
    int(ocio.OPTIMIZATION_COMP_MATRIX) | int(ocio.OPTIMIZATION_NO_DYNAMIC_PROPERTIES)
)
# The shader of a curve has about 1,000 characters, and that of a view of ACES 1 or 2 over 12,000.
_SLOW_LENGTH = 6000


@contextmanager
def ocio_errors(doing: str) -> Iterator[None]:
    try:
        yield
    # RuntimeError is from the file system of the C++ library.
    except (ocio.Exception, ocio.ExceptionMissingFile, RuntimeError, UnicodeDecodeError) as error:
        raise JobError(f"{doing}: {' '.join(str(error).split())}") from None


@cache
def bare_config() -> Any:
    config = ocio.Config.CreateRaw()
    # It would find a file's processor by the file's name, even after the file has changed.
    config.setProcessorCacheFlags(ocio.PROCESSOR_CACHE_OFF)
    return config


def steps_of(label: str, processor: Any, is_from_file: bool) -> tuple[Step, ...]:
    """The matrices at either end become steps of their own, which fold with their neighbours."""
    transforms = list(processor.createGroupTransform())
    matrices = [_as_affine(label, transform) for transform in transforms]
    shaded = [i for i, matrix in enumerate(matrices) if matrix is None]
    if not shaded:
        return tuple(filter(None, matrices))
    first, end = shaded[0], shaded[-1] + 1
    middle = bare_config().getProcessor(ocio.GroupTransform(transforms[first:end]))
    has_table = any(isinstance(t, ocio.Lut1DTransform | ocio.Lut3DTransform) for t in transforms)
    shade = _shade(label, middle, is_formula=not (is_from_file and has_table))
    return tuple(filter(None, (*matrices[:first], shade, *matrices[end:])))


def _as_affine(label: str, transform: Any) -> Affine | None:
    if not isinstance(transform, ocio.MatrixTransform):
        return None
    matrix: np.ndarray = np.eye(5)
    matrix[:4, :4], matrix[:4, 4] = np.reshape(transform.getMatrix(), (4, 4)), transform.getOffset()
    if transform.getDirection() == ocio.TRANSFORM_DIR_INVERSE:
        matrix = np.linalg.inv(matrix)
    if matrix[:3, 3].any() or not np.array_equal(matrix[3], np.eye(5)[3]):
        return None
    return affine(label, matrix[:3, [0, 1, 2, 4]])


def _shade(label: str, processor: Any, is_formula: bool) -> Shade:
    shader = ocio.GpuShaderDesc.CreateShaderDesc(language=ocio.GPU_LANGUAGE_GLSL_4_0)
    plain, cube_functions = _without_tetrahedra(processor)
    plain.getOptimizedGPUProcessor(_FLAGS).extractGpuShaderInfo(shader)
    cubes = zip(shader.get3DTextures(), cube_functions, strict=True)
    samplers = [
        _sampler(
            t,
            (t.width, t.height, 1),
            "texture1d" if t.dimensions == shader.TEXTURE_1D else "texture2d",
        )
        for t in shader.getTextures()
    ] + [_sampler(t, (t.edgeLen,) * 3, function) for t, function in cubes]
    # The name leaves the label out, so that LUTs of one size share a kernel.
    text = shader.getShaderText()
    source = ShaderText("glsl", f"OpenColorIO {xxhash.xxh3_64_hexdigest(text.encode())}", text)
    apply = Apply("OCIOMain", (), source, imports=tuple(samplers))
    is_slow = len(text) >= _SLOW_LENGTH
    return Shade(label, apply, partial(_apply_on_host, processor), is_formula, is_slow)


def _without_tetrahedra(processor: Any) -> tuple[Any, list[str]]:
    """The processor with one look-up for each 3D LUT, and the functions that are to make those.

    OpenColorIO's own tetrahedral code has six branches, and SIMD lanes would take them all.
    """
    group, functions = processor.createGroupTransform(), []
    for cube in (transform for transform in group if isinstance(transform, ocio.Lut3DTransform)):
        is_forward = cube.getDirection() == ocio.TRANSFORM_DIR_FORWARD
        is_tetrahedral = cube.getInterpolation() in (ocio.INTERP_TETRAHEDRAL, ocio.INTERP_BEST)
        if is_forward and is_tetrahedral and cube.getGridSize() > 1:
            cube.setInterpolation(ocio.INTERP_LINEAR)
            functions.append("texture_tetrahedral")
        else:
            functions.append("texture3d")
    if "texture_tetrahedral" not in functions:
        return processor, functions
    return bare_config().getProcessor(group), functions


def _sampler(texture: Any, size: tuple[int, int, int], function: str) -> tuple[str, Apply]:
    texels = np.array(texture.getValues(), np.float32)
    channels = texels.size // int(np.prod(size))
    interpolated = texture.interpolation != ocio.INTERP_NEAREST
    argument = call("Texture", texels, ints(*size), channels, interpolated)
    return texture.samplerName, call(function, argument)


def _apply_on_host(processor: Any, rgba: np.ndarray) -> None:
    processor.getOptimizedCPUProcessor(ocio.OPTIMIZATION_NONE).applyRGBA(rgba)


def evaluate(steps: Sequence[Step], rgb: Sequence[float]) -> tuple[float, ...]:
    """A conversion's steps on one colour, on the host."""
    for step in steps:
        if isinstance(step, Conversion):
            rgb = evaluate(step.steps, rgb)
        elif isinstance(step, Affine):
            rgb = (np.array(step.rows) @ (*rgb, 1.0)).tolist()
        else:
            assert isinstance(step, Shade) and step.on_host
            step.on_host(pixel := np.array((*rgb, 1.0), np.float32))
            rgb = pixel[:3].tolist()
    return tuple(rgb)
