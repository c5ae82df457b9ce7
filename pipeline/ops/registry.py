"""Every op, by its name in a job."""

from .base import Op
from .blur import Blur
from .cdl import Cdl
from .clamp import Clamp
from .contrast import Contrast
from .convert import Convert
from .convolve import Convolve
from .crop import Crop
from .exposure import Exposure
from .flip import Flip
from .look import Look
from .lut import Lut
from .matrix import Matrix
from .resize import Resize
from .rotate import Rotate
from .saturation import Saturation
from .shader import ShaderOp
from .sharpen import Sharpen
from .text import Text
from .view import View

OPS: dict[str, type[Op]] = {
    "exposure": Exposure,
    "saturation": Saturation,
    "contrast": Contrast,
    "clamp": Clamp,
    "matrix": Matrix,
    "cdl": Cdl,
    "lut": Lut,
    "convert": Convert,
    "look": Look,
    "view": View,
    "resize": Resize,
    "blur": Blur,
    "sharpen": Sharpen,
    "convolve": Convolve,
    "crop": Crop,
    "flip": Flip,
    "rotate": Rotate,
    "text": Text,
    "shader": ShaderOp,
}
