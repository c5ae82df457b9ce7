"""The attributes that pass from an input file to an output."""

from typing import Any

# These describe the input's own storage, colour or channels, and would be false of the output.
_STALE = (
    *("oiio:", "openexr:", "tiff:", "png:", "jpeg:", "dpx:", "iccprofile"),
    *("compression", "textureformat", "wrapmodes", "planarconfig", "orientation", "thumbnail"),
    *("chromaticities", "colorinteropid", "cicp", "acesimagecontainer", "adoptedneutral"),
    *("exif:colorspace", "exif:pixel", "pixelaspectratio"),
    *("xresolution", "yresolution", "resolutionunit", "xdensity"),
)
# These hold only as long as the extra channels do.
OF_EXTRAS = ("cryptomatte/", "multiview")
_OF_PARTS = ("name", "type", "version", "chunkCount")


def carried_metadata(spec: Any) -> dict[str, tuple[Any, Any]]:
    return {
        attribute.name: (attribute.type, attribute.value)
        for attribute in spec.extra_attribs
        if not attribute.name.lower().startswith(_STALE) and attribute.name not in _OF_PARTS
        if attribute.value is not None
    }


def timecode_of(spec: Any) -> str | None:
    if not (words := spec.getattribute("smpte:TimeCode")):
        return None
    # Binary-coded decimal, with flags in the spare bits.
    digits = f"{words[0] & 0x3F7F7F3F:08x}"
    return ":".join(digits[i : i + 2] for i in range(0, 8, 2))
