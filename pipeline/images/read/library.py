"""The nodes that read an image file. All who use the file in a frame share them, and its decode."""

from collections.abc import MutableMapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from ....shaders.compiler.ir.values import Layout
from ...base.errors import JobError, RenderError
from ...base.files import Version, verify, version_of
from ...graph.makers import format_of
from ...graph.nodes import Format, Node, Stored
from ..conventions import Alpha
from ..header import word_count
from ..movies.contents import is_movie
from .decoding import ELEMENTS, Channels, Storage
from .opening import open_input
from .reader import ImageFile, check_is_file
from .source import FileSource, FileVersion


class FileNodes:
    """A file as it is now. Each choice of a part and channels, and each node, is made once."""

    def __init__(self, path: Path) -> None:
        check_is_file(path)
        self._path, self._version = path, version_of(path)
        self._choices: dict[object, ImageFile] = {}
        # Those of a movie's pictures last only while a graph uses them.
        kind = WeakValueDictionary if is_movie(path) else dict
        self._origins: MutableMapping[Storage, FileVersion] = kind()
        self._digests: dict[Version | None, str] = {}
        self._nodes: MutableMapping[object, Node] = kind()

    def image(
        self,
        part: int | str,
        channels: str | Sequence[str] | None,
        alpha: Alpha | None,
        use_profile: bool,
    ) -> "ImageNodes":
        choice = part, channels, alpha, use_profile
        if choice not in self._choices:
            file = ImageFile(self._path, *choice)
            verify(self._path, self._version)
            self._choices.setdefault(choice, file)
        return ImageNodes(self._choices[choice], self)

    @cached_property
    def parts(self) -> list[ImageFile | JobError | RenderError]:
        """Each part of an EXR, or why it cannot be read."""
        parts: list[ImageFile | JobError | RenderError] = []
        with closing(open_input(self._path)) as opened:
            while opened.seek_subimage(len(parts), 0):
                try:
                    parts.append(ImageFile(self._path, len(parts), None, opened=opened))
                except (JobError, RenderError) as error:
                    parts.append(error.with_traceback(None))
            opened.geterror()
        verify(self._path, self._version)
        return parts

    def _origin(self, file: ImageFile) -> FileVersion:
        """One for all the choices that decode the same pixels."""
        key = file.storage._replace(animation=None, movie=None)
        return self._origins.setdefault(key, FileVersion(file, self._version, self._digests))

    def picture(self, file: ImageFile, finite: bool) -> Node:
        origin = self._origin(file)
        if (node := self._nodes.get(key := (origin, file.picture, file.format, finite))) is None:
            chunks = file.chunks_for(file.picture)
            source = FileSource(origin, file.picture, True, finite=finite, chunks=chunks)
            label = f"image {self._path.name}"
            node = Stored(file.window, file.format.alpha < 0, label, file.format, source)
        return self._nodes.setdefault(key, node)

    def extra(self, file: ImageFile, channels: Channels, is_color: bool) -> Node:
        origin = self._origin(file)
        if (node := self._nodes.get(key := (origin, channels, is_color))) is None:
            format = format_of(ELEMENTS[channels.type], len(channels.indices), False)
            source = FileSource(origin, channels, chunks=file.chunks_for(channels))
            label = f"channels of {self._path.name}"
            stored = Stored(file.window, format.alpha < 0, label, format, source)
            node = stored if is_color else as_words(stored, channels.indices)
        return self._nodes.setdefault(key, node)


class ImageNodes(NamedTuple):
    """One part of a file with a choice of its channels, and the way to their nodes."""

    file: ImageFile
    whole: FileNodes

    def at(self, index: int) -> "ImageNodes":
        """Those of another picture of the animation or movie."""
        return self._replace(file=self.file.at(index))

    def picture(self, finite: bool) -> Node:
        return self.whole.picture(self.file, finite)


def as_words(node: Stored, indices: tuple[int, ...]) -> Node:
    """The bits of those channels of the node's file, at most 64, as up to four 16-bit numbers.

    A float32 holds such a number exactly on any device, so it can be moved by the kernels that
    move colour. That is not so of a large ID, a denormal or the payload of a NaN.
    """
    assert isinstance(node.source, FileSource)
    channels = node.source.channels._replace(indices=indices)
    count = word_count(ELEMENTS[channels.type], len(indices))
    red, green, blue, alpha = (min(i, count - 1) for i in range(4))
    format = Format(Layout("uint16", count), red, green, blue, alpha)
    source = replace(node.source, channels=channels, as_words=True)
    return Stored(node.window, False, node.label, format, source)
