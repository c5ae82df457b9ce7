"""What an SVG's addresses hold: their own data, or a file's. Nothing is ever fetched."""

import base64
import binascii
import os
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes

from ...base.errors import JobError
from ...base.limits import MAX_SVG_BYTES
from ...base.text import read_bytes


def is_remote(address: str) -> bool:
    """A single letter before the colon is a drive."""
    return bool(re.match(r"(?!data:|file:(/(?!/)|///))([a-z][a-z\d+.-]+:|//|\\\\)", address, re.I))


def data_address(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


class Links:
    """Reads what one SVG names, and the SVGs within it, up to a limit for them all."""

    def __init__(self, note: Callable[[Path], None]) -> None:
        """`note` is told of each file before it is read."""
        self._note, self._left = note, MAX_SVG_BYTES

    def read(self, address: str, owner: Path) -> tuple[bytes, Path]:
        """The data, and the file that holds it."""
        if is_remote(address):
            raise JobError(
                f"it names {address[:200]}, and nothing is fetched from the network; "
                "save that file beside the SVG, and name it there"
            )
        if address.lower().startswith("data:"):
            return _inline(address), owner
        path = _path_of(address, owner.parent)
        self._note(path)
        if not os.path.isfile(path):
            raise JobError(f"it names {path}, which is not there")
        data = read_bytes(path, MAX_SVG_BYTES)
        self._left -= len(data)
        if self._left < 0:
            raise JobError(f"the files that it names hold more than {MAX_SVG_BYTES} bytes")
        return data, path


def _inline(address: str) -> bytes:
    head, _, body = address.partition(",")
    data = unquote_to_bytes(body)
    try:
        return base64.b64decode(data + b"==") if head.lower().endswith(";base64") else data
    except binascii.Error:
        raise JobError("some data within it is cut short") from None


def _path_of(address: str, folder: Path) -> Path:
    """Some editors escape a name as an address, and others leave it as it is."""
    name = re.sub(r"^file:(//)?(/(?=[a-z]:))?", "", address, flags=re.I)
    if os.path.exists(folder / name):
        return folder / name
    return folder / unquote(re.split("[?#]", name)[0]).replace("\0", "")
