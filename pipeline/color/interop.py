"""Colour interop IDs, as the Color Interop Forum's "An ID for Color Interop" spells them."""

import re
from typing import Any

import PyOpenColorIO as ocio

# The ID of pixels that are not colour, and that of a space which nobody knows.
DATA, UNKNOWN = "data", "unknown"

# Only the Forum's own IDs go without a namespace.
_SCENE = (
    "lin_ap0 lin_ap1 lin_rec709 lin_p3d65 lin_rec2020 lin_adobergb lin_ciexyzd65 srgb_rec709 "
    "srgb_p3d65 srgb_ap1 g18_rec709 g22_rec709 g24_rec709 g22_ap1 g22_adobergb"
)
_DISPLAY = (
    "lin_rec709 lin_p3d65 lin_rec2020 srgb_rec709 srgb_p3d65 srgbe_p3d65 g22_rec709 g24_rec709 "
    "g22_adobergb g26_p3d65 g26_xyzd65 pq_p3d65 pq_rec2020 pq_xyzd65 hlg_rec2020"
)
_PUBLISHED = {f"{name}_scene" for name in _SCENE.split()}
_PUBLISHED |= {f"{name}_display" for name in _DISPLAY.split()}
_LOOKALIKES = str.maketrans(" \t\n\r{}<>,;:'\"\\", "____()().||##/")


def _token(name: str) -> str:
    """The name in the characters that an ID may hold. Every program must map them alike."""
    token = re.sub(r"[^\x00-\x7f]", "^", name).lower().translate(_LOOKALIKES)
    return re.sub(r"[^a-z0-9.\-_~/*#%^+()\[\]|]", "*", token)


def namespaced(id: str) -> str:
    """The ID as it may be written to a file."""
    if id in _PUBLISHED or ":" in id:
        return id
    return f"tensor-render:{_token(id)}"


def local_id(config: Any, name: str) -> str:
    """For a space of the config that has no ID. It means nothing in a config of another name."""
    return f"{_token(config.getName() or 'unnamed')}:local:{_token(name)}"


def local_name(config: Any, id: str) -> str | None:
    """The name of the config's space whose local ID this is."""
    if not id.startswith(local_id(config, "")):
        return None
    for space in config.getColorSpaces(ocio.SEARCH_REFERENCE_SPACE_ALL, ocio.COLORSPACE_ALL):
        if any(local_id(config, name) == id for name in (space.getName(), *space.getAliases())):
            return str(space.getName())
    return None
