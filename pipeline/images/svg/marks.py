"""Tells an SVG from other files, without loading a parser."""

from pathlib import Path

from ...base.text import wide_encoding

SVG_SUFFIXES = (".svg", ".svgz")
GZIP_MARK = b"\x1f\x8b"


def is_svg(path: Path, head: bytes) -> bool:
    """`head` is the start of the file."""
    is_named_so = path.suffix.lower() in SVG_SUFFIXES
    if head.startswith(GZIP_MARK):
        return is_named_so
    text = head.decode(wide_encoding(head) or "utf-8-sig", "ignore").lstrip()
    return text.startswith("<" if is_named_so else ("<svg", "<?xml", "<!DOCTYPE svg", "<!--"))
