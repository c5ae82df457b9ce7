"""Our own attributes in XMP, for the formats that have no other place for them."""

import mmap
import re
from collections.abc import Mapping
from pathlib import Path

PREFIX = "tensor-render"
_NAMESPACE = f'xmlns:{PREFIX}="urn:{PREFIX}:attributes/"'
_START = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    f'<rdf:Description rdf:about="" {_NAMESPACE}'
)
_END = '></rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="r"?>'
_ENTITIES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
_NAME = r"[A-Za-z_][A-Za-z0-9_.-]*"
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
FORMATS = ("tiff", "jpeg", "webp", "jpegxl", "avif")


def can_hold(name: str, text: str) -> bool:
    return bool(re.fullmatch(_NAME, name)) and not _NOT_IN_XML.search(text)


def as_property(name: str, text: str) -> str:
    # It imports urllib, and with that ssl and email.
    from xml.sax.saxutils import escape

    return f' {PREFIX}:{name}="{escape(text, _ENTITIES)}"'


def packet(texts: Mapping[str, str]) -> bytes:
    """Empty if there are none."""
    properties = "".join(as_property(*each) for each in texts.items())
    return f"{_START}{properties}{_END}".encode() if texts else b""


def texts_in(path: Path) -> dict[str, str]:
    """What `packet` put in a file. OpenImageIO would make the text "010" the number 10."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if (start := data.rfind(_NAMESPACE.encode())) < 0:
            return {}
        properties = data[start : max(data.find(b">", start), start)].decode(errors="replace")
    from xml.sax.saxutils import unescape

    characters = {entity: character for character, entity in _ENTITIES.items()}
    found = re.findall(f' {PREFIX}:({_NAME})="([^"]*)"', properties)
    return {name: unescape(text, characters) for name, text in found}
