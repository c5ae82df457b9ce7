"""Makes extras of an image file's other channels, in the picture's part and in the rest."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..color.space import RAW, Space
from ..graph.makers import colored
from ..images.read.channels import has_beauty
from ..images.read.decoding import ELEMENTS
from ..images.read.extras import Group, check_patterns, extra_groups
from ..images.read.library import ImageNodes
from ..images.read.reader import ImageFile
from ..picture.channels import OWN
from ..picture.context import Context
from ..picture.picture import Extra, Provenance

ALL_PARTS = "*"


class _NamedPart(NamedTuple):
    """A part of the file, and the name that each of its channels has in the picture."""

    file: ImageFile
    names: list[str]


class ImageExtras:
    """The channels of a file that an image has beside its picture."""

    def __init__(
        self,
        nodes: ImageNodes,
        takes_all_parts: bool,
        is_picked: bool = False,
        with_spares: bool = False,
    ) -> None:
        """`is_picked` says that the job has chosen the picture's channels."""
        self._file, self._whole = nodes
        self._takes_all_parts, self._is_picked = takes_all_parts, is_picked
        self._with_spares = with_spares
        self._is_exr = self._file.format_name == "openexr"
        self._parts = sorted(self._named_parts(), key=lambda part: part.file.part)

    def _named_parts(self) -> Iterator[_NamedPart]:
        """A channel of another part has that part's name in front, unless it has a layer's."""
        own = self._file
        wants_others = self._takes_all_parts or self._with_spares
        if not (self._is_exr and own.has_more_parts and wants_others):
            yield _NamedPart(own, own.names)
            return
        names = [f"{own.part_name}.{name}" if name in OWN else name for name in own.names]
        yield _NamedPart(own, names)
        taken = set(names)
        for file in self._whole.parts:
            if isinstance(file, ImageFile) and file.part != own.part:
                names = file.names
                if not taken.isdisjoint(names):
                    names = [f"{file.part_name}.{name}" for name in names]
                names = [name if "." in name else f"{file.part_name}.{name}" for name in names]
                taken.update(names)
                yield _NamedPart(file, names)

    def expected(self) -> tuple[str, ...]:
        """The names of those that are lost if an output lacks them."""
        others = (part for part in self._parts if part.file is not self._file)
        names = [name for part in others if self._takes_all_parts for name in part.names]
        return (*self._file.unused, *names)

    def extras(
        self,
        colors: Sequence[str] | None,
        space_of: Callable[[ImageFile], Space | None],
        space: Space,
        context: Context,
    ) -> list[Extra]:
        """`colors` has the job's patterns of colour channels, and `space` is the picture's."""
        if colors and self._is_exr and not self._is_picked:
            check_patterns(colors, [name for part in self._parts for name in part.names])
        is_bare = len(self._parts) == 1 and set(self._file.names) <= set(OWN)
        if is_bare or (self._is_picked and not self._with_spares):
            return []
        extras = []
        for part in self._parts:
            file, known = part.file, space_of(part.file)
            is_own = file is self._file
            provenance = self._provenance(part, known or RAW)
            # A part that says that it is data holds no colour, whatever its names.
            is_data = known == RAW and space != RAW and not is_own
            groups = self._groups(part, () if is_data else colors)
            for (names, channels, is_color), is_spare in groups:
                node, held_in = self._whole.extra(file, channels, is_color), space
                if is_color and not is_own and known not in (None, space):
                    node = colored(node, context.colors.convert(known or space, context.working))
                    held_in = context.working
                kind = ELEMENTS[channels.type], held_in if is_color else None
                is_asked_for = self._takes_all_parts and not is_spare
                extras.append(Extra(node, names, *kind, provenance, is_spare, is_asked_for))
        return extras

    def _provenance(self, part: _NamedPart, space: Space) -> Provenance:
        file, stored_names = part.file, dict(zip(part.names, part.file.names, strict=True))
        order = tuple(each.file.part_name for each in self._parts)
        place = file.path, file.part_name, order, self._file.part_name
        headers = tuple(each.file.metadata for each in self._parts)
        return Provenance(*place, file.metadata, space, stored_names, headers)

    def _groups(
        self, part: _NamedPart, colors: Sequence[str] | None
    ) -> Iterator[tuple[Group, bool]]:
        """Each with whether it is spare."""
        file, names, types = *part, part.file.types
        if not self._is_exr:
            # Data travels in EXR's types, and Pillow gives no other type than the file's own.
            if file.storage.by_pillow:
                return
            types, colors = ["float"] * len(names), ()
        passed, spare = list[int](), list[int]()
        for index, (name, stored) in enumerate(zip(names, file.names, strict=True)):
            # One called R, G, B or A would clash with the picture's own.
            if name not in OWN and (self._is_exr or stored in file.unused):
                (passed if self._is_passed_on(file, stored) else spare).append(index)
        mattes = self._cryptomattes()
        for some in (passed, spare) if self._with_spares else (passed,):
            groups = extra_groups(names, types, some, colors, mattes)
            yield from ((group, some is spare) for group in groups)

    def _cryptomattes(self) -> tuple[str, ...]:
        """The names of those that any header describes."""
        return tuple(
            str(value)
            for part in self._parts
            for name, (_, value) in part.file.metadata.items()
            if name.startswith("cryptomatte/") and name.endswith("/name")
        )

    def _is_passed_on(self, file: ImageFile, name: str) -> bool:
        if file is not self._file:
            return self._takes_all_parts
        if self._is_picked or not self._is_exr or name in OWN:
            return False
        # With all parts, a picture that is made of a lone Z, say, keeps that channel as well.
        return name in file.unused or (self._takes_all_parts and not has_beauty(file.names))
