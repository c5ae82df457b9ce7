"""An SVG with all that it names put inside it, so that resvg reads nothing else."""

import io
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from ...base.digests import bytes_digest
from ...base.errors import JobError
from ...base.fonts import FontFile
from ...base.limits import MAX_SVG_BYTES, MAX_SVG_NESTING
from ...base.region import Region
from ...base.temporary import scratch_file
from ...base.text import read_bytes
from .families import chosen_fonts
from .links import Links, data_address
from .marks import is_svg
from .styles import simplify
from .tree import HREFS, NAMESPACE, href_of, name_of, parsed, size_of

_SVG_TYPE = "image/svg+xml"
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")


class SvgDocument:
    """Ready to be drawn under any matrix. Its `notices` tell what will not be as in a browser."""

    def __init__(
        self, path: Path, fonts: Sequence[FontFile] = (), note: Callable[[Path], None] | None = None
    ) -> None:
        """`note` is told of each other file that it reads."""
        self.path, self.notices = path, list[str]()
        self._given, self._links = fonts, Links(note or (lambda path: None))
        self._fonts, self._family = dict[FontFile, None](), ""
        data = read_bytes(path, MAX_SVG_BYTES)
        try:
            root = self._gathered(data, path, 0)
            self.size = size_of(root) or self._rendered(_text_of(root)).size
            root.attrib.update(width=repr(self.size[0]), height=repr(self.size[1]))
            text = _text_of(root)
            # Within an <image>, resvg would keep its complaints to itself.
            self._rendered(text, zoom=max(64 / max(self.size), 1 / min(self.size)))
        except JobError as error:
            raise JobError(f"{path}: {error}") from None
        self._address = data_address(_SVG_TYPE, text.encode())
        parts = [text.encode(), self._family.encode(), *(font.data for font in self._fonts)]
        self.digest = " ".join(map(bytes_digest, parts))

    def _gathered(self, data: bytes, path: Path, depth: int) -> Element:
        if depth > MAX_SVG_NESTING:
            raise JobError(
                f"SVGs hold one another more than {MAX_SVG_NESTING} deep, or in a circle"
            )
        root = parsed(data)
        unknown = simplify(root) + ["<?xml-stylesheet?>"] * (b"<?xml-stylesheet" in data)
        if unknown:
            self.notices.append(
                f"{path} has {', '.join(unknown[:10])}, which resvg does not draw as a browser "
                "does; save it as a plain, still SVG"
            )
        if _is_sprite_sheet(root):
            self.notices.append(
                f'{path} draws nothing: it only defines symbols; add <use href="#ID"/> for one'
            )
        for element in root.iter():
            address, name = href_of(element), name_of(element)
            if not address or address.startswith("#"):
                continue
            if name in ("image", "feImage"):
                element.attrib = {k: v for k, v in element.attrib.items() if k not in HREFS}
                element.set("href", self._embedded(address, path, depth))
            elif name == "use":
                raise JobError(f"a <use> names {address[:200]}; copy that element into this file")
        self._choose_fonts(root, path)
        return root

    def _embedded(self, address: str, owner: Path, depth: int) -> str:
        from PIL import Image

        data, path = self._links.read(address, owner)
        if is_svg(path, data[:128]):
            return data_address(_SVG_TYPE, _text_of(self._gathered(data, path, depth + 1)).encode())
        try:
            with Image.open(io.BytesIO(data), formats=_IMAGE_FORMATS) as image:
                image.load()
                if png := _as_shown(image):
                    return data_address("image/png", png)
                # A camera's JPEG may call itself an MPO.
                return data_address(f"image/{image.format}".lower().replace("mpo", "jpeg"), data)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            which = "an image within it" if path == owner else path
            raise JobError(f"{which} is not a whole PNG, JPEG, GIF, WebP or SVG") from None

    def _choose_fonts(self, root: Element, path: Path) -> None:
        fonts = chosen_fonts(root, path, self._given, self._links)
        self._fonts |= dict.fromkeys(fonts.files)
        self._family = self._family or fonts.default
        remedy = "give the image's font key a file, or turn the text into outlines"
        if families := ", ".join(fonts.absent_families[:10]):
            self.notices.append(
                f"the text of {path} has no font {families}, and is set in another; {remedy}"
            )
        if fonts.absent_letters:
            self.notices.append(f"no font for {path} has {fonts.absent_letters[:40]!r}; {remedy}")

    def drawn(self, matrix: np.ndarray, window: Region) -> np.ndarray:
        """8-bit sRGB with straight alpha. `matrix` takes its CSS pixels to the window's."""
        (xx, xy, dx), (yx, yy, dy) = matrix[:2].tolist()
        # As an <image>, it is drawn from its shapes too, and its style sheets touch nothing else.
        box = f'width="{self.size[0]!r}" height="{self.size[1]!r}"'
        page = (
            f'<svg xmlns="{NAMESPACE}" width="{window.width}" height="{window.height}">'
            f'<g transform="matrix({xx} {yx} {xy} {yy} {dx - window.x0} {dy - window.y0})">'
            f'<svg {box}><image {box} preserveAspectRatio="none" href="{self._address}"/></svg>'
            # The library loads no fonts for a page that has no text of its own.
            "</g><text/></svg>"
        )
        return np.asarray(self._rendered(page))

    def _rendered(self, text: str, zoom: float | None = None) -> Any:
        import resvg_py
        from PIL import Image

        with ExitStack() as stack:
            files = [stack.enter_context(scratch_file("font", font.data)) for font in self._fonts]
            try:
                png = resvg_py.svg_to_bytes(
                    text,
                    zoom=zoom,
                    dpi=96,
                    skip_system_fonts=True,
                    font_files=list(map(str, files)),
                    font_family=self._family or None,
                    serif_family=self._family or None,
                )
            except ValueError as error:
                raise JobError(f"resvg cannot draw it: {error}") from None
        return Image.open(io.BytesIO(png)).convert("RGBA")


def _is_sprite_sheet(root: Element) -> bool:
    undrawn = {"symbol", "defs", "style", "title", "desc", "metadata", ""}
    return undrawn.issuperset(map(name_of, root)) and "symbol" in map(name_of, root.iter())


def _as_shown(image: Any) -> bytes | None:
    """Upright and in sRGB, as a browser has it and resvg does not. None if it is so already."""
    from PIL import ExifTags, ImageCms, ImageOps

    shown, profile = image, image.info.get("icc_profile")
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        shown = ImageOps.exif_transpose(image)
    if profile and image.mode in ("RGB", "RGBA", "CMYK"):
        mode, srgb = "RGBA" if image.mode == "RGBA" else "RGB", ImageCms.createProfile("sRGB")
        # A browser too passes over a profile that it cannot use.
        with suppress(ImageCms.PyCMSError):
            shown = ImageCms.profileToProfile(shown, io.BytesIO(profile), srgb, outputMode=mode)
    if shown is image:
        return None
    shown.convert("RGBA").save(png := io.BytesIO(), "PNG", compress_level=1, icc_profile=None)
    return png.getvalue()


def _text_of(root: Element) -> str:
    return ElementTree.tostring(root, "unicode")
