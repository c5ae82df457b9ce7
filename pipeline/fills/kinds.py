"""Tells an image from other fills, without importing the readers for a job that has none."""

from typing import TYPE_CHECKING, TypeGuard

from .plate import Plate

if TYPE_CHECKING:
    from .image import Image


def is_image(table: object) -> "TypeGuard[Image]":
    if not isinstance(table, Plate):
        return False
    from .image import Image

    return isinstance(table, Image)
