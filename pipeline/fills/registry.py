"""Every fill, by its name in a job."""

from .array import Array
from .base import Fill
from .diffusion import Diffusion
from .gradient import Gradient
from .image import Image
from .noise import Noise
from .shader import ShaderFill
from .solid import Nothing, Solid

FILLS: dict[str, type[Fill]] = {
    "none": Nothing,
    "solid": Solid,
    "gradient": Gradient,
    "noise": Noise,
    "image": Image,
    "array": Array,
    "shader": ShaderFill,
    "diffusion": Diffusion,
}
