"""Adds XMP to a JPEG XL, which OpenImageIO writes with no metadata."""

from pathlib import Path

_SIGNATURE = b"\0\0\0\x0cJXL \r\n\x87\n"


def _box(kind: bytes, data: bytes) -> bytes:
    if len(data) + 8 < 1 << 32:
        return (len(data) + 8).to_bytes(4) + kind + data
    return (1).to_bytes(4) + kind + (len(data) + 16).to_bytes(8) + data


def add_xmp_box(path: Path, xmp: bytes) -> None:
    """A bare codestream is put in a container. The writer has held the whole picture already."""
    data = path.read_bytes()
    if not data.startswith(_SIGNATURE):
        data = _SIGNATURE + _box(b"ftyp", b"jxl \0\0\0\0jxl ") + _box(b"jxlc", data)
    # It goes before the codestream, whose box may run to the end without a size.
    place = 0
    while data[place + 4 : place + 8] in (b"JXL ", b"ftyp", b"jxll"):
        place += int.from_bytes(data[place : place + 4])
    with path.open("wb") as file:
        file.writelines((data[:place], _box(b"xml ", xmp), memoryview(data)[place:]))
