"""Every fill, by its name in a job."""

from ..base.registry import Registry
from .base import Fill

_PLACES = {
    "none": "solid.Nothing",
    "solid": "solid.Solid",
    "gradient": "gradient.Gradient",
    "noise": "noise.Noise",
    "image": "image.Image",
    "text": "text.TextFill",
    "array": "array.Array",
    "group": "group.LayerGroup",
    "shader": "shader.ShaderFill",
    "diffusion": "diffusion.Diffusion",
}
FILLS = Registry[Fill](__package__, _PLACES)
