"""Opens a file with OpenImageIO, which reports failure only by what it returns."""

import threading
from pathlib import Path
from typing import Any

import OpenImageIO as oiio

from ...base.errors import RenderError

# The limit guards against reading a whole picture at once, which nothing here does.
oiio.attribute("limits:imagesize_MB", 0)

_switching = threading.Lock()


def first_line(message: str) -> str:
    return message.strip().partition("\n")[0] or "the file is damaged or cut short"


def open_input(path: Path) -> Any:
    config = oiio.ImageSpec()
    config["oiio:UnassociatedAlpha"] = 1
    try:
        file = oiio.ImageInput.open(str(path), config)
        if file is None:
            # For the system's own word on why.
            with path.open("rb") as raw:
                is_empty = not raw.read(1)
            if is_empty:
                oiio.geterror()
                raise RenderError(f"cannot read {path}: the file is empty")
    except OSError as error:
        oiio.geterror()
        raise RenderError(f"cannot read {path}: {error.strerror}") from None
    except TypeError:
        raise RenderError(f"cannot read {path!a}: its name is not UTF-8") from None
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
