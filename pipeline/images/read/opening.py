"""Opens a file with OpenImageIO, which reports failure only by what it returns."""

import struct
import threading
from pathlib import Path
from typing import Any

from ...base.errors import RenderError
from ...base.temporary import scratch_file
from ..movies.contents import contents_of, is_movie
from ..movies.pictures import Movie
from ..settings import oiio
from ..svg.marks import is_svg
from .movie import MovieInput
from .npy import NPY_MARK, NpyInput
from .pillow import PillowInput

_switching = threading.Lock()
_LIBPNG_MAX_SIDE = 1_000_000
# The library takes no shorter file for a JPEG XL, though a flat picture needs fewer bytes.
JXL_MIN_BYTES = 128


def first_line(message: str) -> str:
    return message.strip().partition("\n")[0] or "the file is damaged or cut short"


def _is_too_large_for_libpng(head: bytes) -> bool:
    is_png = len(head) >= 24 and head.startswith(b"\x89PNG")
    return is_png and max(struct.unpack_from(">2I", head, 16)) > _LIBPNG_MAX_SIDE


def _open_padded(jxl: bytes, config: Any) -> Any:
    """The library decodes a JPEG XL as it opens it, so the copy need not last."""
    with scratch_file("padded.jxl", jxl.ljust(JXL_MIN_BYTES, b"\0")) as copy:
        return oiio.ImageInput.open(str(copy), config)


def open_input(path: Path) -> Any:
    """Straight alpha is left straight."""
    config = oiio.ImageSpec()
    config["oiio:UnassociatedAlpha"] = 1
    try:
        with path.open("rb", buffering=0) as raw:
            head = raw.read(JXL_MIN_BYTES)
        if not head:
            raise RenderError(f"cannot read {path}: the file is empty")
        if is_movie(path):
            return MovieInput(Movie(contents_of(path)))
        if head[4:12] in (b"ftypavif", b"ftypavis"):
            raise RenderError(f"cannot read {path}: AVIF is written, but not read; convert it")
        if head.startswith(NPY_MARK):
            return NpyInput(path)
        if is_svg(path, head):
            from .svg import SvgInput

            return SvgInput(path)
        if _is_too_large_for_libpng(head):
            return PillowInput(path)
        if len(head) < JXL_MIN_BYTES and head.startswith((b"\xff\x0a", b"\0\0\0\x0cJXL ")):
            file = _open_padded(head, config)
        else:
            file = oiio.ImageInput.open(str(path), config)
    except OSError as error:
        raise RenderError(f"cannot read {path}: {error.strerror}") from None
    except TypeError:
        raise RenderError(f"cannot read {path}: its name is not UTF-8") from None
    try:
        if file is None and "subsampl" in (message := oiio.geterror()).lower():
            # Only OpenEXR's older interface turns luminance and chroma into RGB.
            with _switching:
                before = oiio.get_int_attribute("openexr:core")
                oiio.attribute("openexr:core", 0)
                file = oiio.ImageInput.open(str(path), config)
                oiio.attribute("openexr:core", before)
            message = oiio.geterror()
    except UnicodeDecodeError:
        # The library's message quotes the damaged bytes.
        message = ""
    if file is None:
        raise RenderError(f"cannot read {path}: {first_line(message)}")
    return file
