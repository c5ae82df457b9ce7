"""The parts of a file, as the image fill reads them."""

from pathlib import Path

from ..images.read.library import FileNodes, ImageNodes


def parts_of(path: Path, use_profile: bool) -> list[ImageNodes]:
    """A file of several pictures in turn has one part. `use_profile` is as for `ImageFile`."""
    whole = FileNodes(path)
    first = whole.image(0, None, None, use_profile)
    if not first.file.has_more_parts:
        return [first]
    return [whole.image(index, None, None, use_profile) for index in range(len(whole.parts))]
