"""Every op, by its name in a job."""

from ..base.registry import Registry
from .base import Op

_PLACES = {
    "exposure": "exposure.Exposure",
    "saturation": "saturation.Saturation",
    "contrast": "contrast.Contrast",
    "clamp": "clamp.Clamp",
    "matrix": "matrix.Matrix",
    "grade": "grade.GradeOp",
    "hue": "hue.Hue",
    "invert": "invert.Invert",
    "ramp": "ramp.Ramp",
    "cdl": "cdl.Cdl",
    "lut": "lut.Lut",
    "convert": "convert.Convert",
    "look": "look.Look",
    "view": "view.View",
    "resize": "resize.Resize",
    "blur": "blur.Blur",
    "sharpen": "sharpen.Sharpen",
    "erode": "erode.Erode",
    "dilate": "dilate.Dilate",
    "median": "median.Median",
    "normal": "normal.Normal",
    "bloom": "bloom.Bloom",
    "shadow": "shadow.Shadow",
    "outline": "outline.Outline",
    "convolve": "convolve.Convolve",
    "crop": "crop.Crop",
    "flip": "flip.Flip",
    "rotate": "rotate.Rotate",
    "transform": "transform.Transform",
    "draw": "draw.Draw",
    "stmap": "stmap.StMap",
    "displace": "displace.Displace",
    "text": "text.Text",
    "shuffle": "shuffle.Shuffle",
    "cryptomatte": "cryptomatte.Cryptomatte",
    "shader": "shader.ShaderOp",
}
OPS = Registry[Op](__package__, _PLACES)
