"""Reads an SVG's elements and its size."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ...base.errors import JobError
from ...base.limits import MAX_SVG_BYTES, MAX_SVG_DEPTH
from ...base.text import wide_encoding
from .marks import GZIP_MARK

NAMESPACE = "http://www.w3.org/2000/svg"
HREFS = ("href", "{http://www.w3.org/1999/xlink}href")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
# In pixels, as in CSS.
_UNITS = {"": 1, "px": 1, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4, "pt": 96 / 72, "pc": 16}
_UNITS |= {"em": 16, "rem": 16, "ex": 8}


def name_of(element: Element) -> str:
    """Empty for one that is not SVG's, such as an editor's own."""
    namespace, _, name = element.tag.removeprefix("{").rpartition("}")
    return name if namespace in ("", NAMESPACE) else ""


def href_of(element: Element) -> str:
    return next((element.attrib[name].strip() for name in HREFS if name in element.attrib), "")


def parsed(data: bytes) -> Element:
    """The parser expands the file's own entities, within bounds, and fetches none."""
    try:
        if data.startswith(GZIP_MARK):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_SVG_BYTES + 1)
        if len(data) > MAX_SVG_BYTES:
            raise JobError(f"an SVG may hold at most {MAX_SVG_BYTES} bytes")
        root = ElementTree.fromstring(_as_saved(data))
    except (
        ElementTree.ParseError,
        OSError,
        EOFError,
        zlib.error,
        ValueError,
        LookupError,
    ) as error:
        raise JobError(f"it is not a whole SVG: {error}") from None
    if name_of(root) != "svg":
        raise JobError(f"it is not an SVG: its first element is <{root.tag.rpartition('}')[2]}>")
    _check_depth(root)
    return root


def _as_saved(data: bytes) -> bytes | str:
    """An editor that saves as UTF-16 leaves the declaration as it was."""
    encoding = wide_encoding(data)
    return (data.decode(encoding) if encoding else data.removeprefix(b"\xef\xbb\xbf")).lstrip()


def _check_depth(root: Element) -> None:
    """resvg recurses through children and references, and too many would end the process."""
    by_id = {element.get("id"): element for element in root.iter()}
    depths: dict[Element, int] = {}

    def within(element: Element) -> Iterator[Element]:
        yield from element
        ids = re.findall(r"url\(\s*['\"]?#([^'\")\s]+)", " ".join(element.attrib.values()))
        if name_of(element) != "a" and (href := href_of(element)).startswith("#"):
            ids.append(href[1:])
        yield from (by_id[id] for id in ids if id in by_id)

    def depth_of(element: Element, above: int) -> int:
        if element not in depths and above < MAX_SVG_DEPTH:
            inner = [depth_of(each, above + 1) for each in within(element)]
            depths[element] = 1 + max(inner, default=0)
        if above + depths.get(element, 1) > MAX_SVG_DEPTH:
            raise JobError(
                f"its elements are nested more than {MAX_SVG_DEPTH} deep, or refer to themselves"
            )
        return depths[element]

    depth_of(root, 0)


def size_of(root: Element) -> tuple[float, float] | None:
    """In CSS pixels. None if only its contents can tell."""
    width, height = (_pixels(root, side) for side in ("width", "height"))
    if width and height:
        return width, height
    box = [float(number) for number in re.findall(_NUMBER, root.get("viewBox", "").lower())]
    if len(box) != 4 or not all(0 < side < 1e30 for side in box[2:]):
        return None
    scale = width / box[2] if width else height / box[3] if height else 1
    return box[2] * scale, box[3] * scale


def _pixels(root: Element, side: str) -> float | None:
    found = re.fullmatch(rf"\s*({_NUMBER})\s*([a-z]*)\s*", root.get(side, "").lower())
    if not found or found[2] not in _UNITS:
        return None
    if not 0 < float(found[1]) < 1e30:
        raise JobError(f"its {side} is {found[1]}, and must be above 0")
    return float(found[1]) * _UNITS[found[2]]
