"""Tells what an output lacks of its picture, and which key to set.

It goes by headers and keys alone, so it costs nothing for each pixel.
"""

from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import NamedTuple

from ...shaders.compiler.records import record
from ..color.space import RAW, Space
from ..images.header import Header
from ..images.metadata import TIMECODE_KEY
from ..images.write.formats import FileFormat, is_tagged
from ..job.output import Output
from ..picture.inputs import Inputs
from ..picture.picture import Picture


class Depth(NamedTuple):
    """How much an image's samples hold. Any float is deeper than any integer."""

    is_float: bool = False
    bits: int = 8
    path: str = ""


_NO_IMAGE = Depth()


@record
class Original:
    """What outputs take their defaults from and are compared with: the job's first image."""

    path: str = ""
    is_float: bool = False
    bits: int = 8
    has_timecode: bool = False
    # The channels beside the picture's own, unless the layer picks its channels.
    other_channels: tuple[str, ...] = ()
    # Its space, if the job has left it to their names which of those channels are colour.
    aov_space: Space | None = None
    # Whether the working space is only assumed of its pixels, or they are not colour at all.
    is_unknown: bool = False
    # The interop ID that holds for a copy of such pixels, if there is one.
    interop: str = ""
    # Of all the job's images, those that reach the composite raw.
    raw_paths: tuple[str, ...] = ()
    # The keys of the layers' `normal` ops.
    normal_maps: tuple[str, ...] = ()
    # Of all the job's image layers, the deepest.
    deepest: Depth = _NO_IMAGE
    # If it is a movie or a sequence, the pictures a second that it states.
    rate: Fraction | None = None
    has_sound: bool = False


@record
class Losses:
    """Compares one output's header with what there was to write."""

    output: Output
    format: FileFormat
    header: Header
    # After the output's ops, and before it is converted to the output's space.
    picture: Picture
    original: Original
    has_viewport: bool
    inputs: Inputs

    def tell(self, written: Collection[str]) -> None:
        """`written` has the channels of all the file's parts, as the picture names them."""
        self._of_space()
        self._of_depth()
        self._of_alpha()
        self._of_channels(written)
        self._of_timecode()
        self._of_pixel_aspect()
        self._of_rate()
        self._of_sound()

    def _of_space(self) -> None:
        path, header, picture = self.output.path, self.header, self.picture
        if not is_tagged(header):
            self.inputs.notify(
                f"{path} is in {header.space.name}, which .{header.extension} cannot tell other "
                "programs; set space to the one that they expect"
            )
        is_converted = header.space not in (RAW, picture.space) and not picture.space_chosen
        if self.original.raw_paths and is_converted:
            self.inputs.notify(
                f"{path} takes the raw values of {_listed(self.original.raw_paths)} for "
                f"{picture.space.name} and converts them to {header.space.name}; set the output's "
                'space = "raw" to keep them, or the image\'s space to what they are'
            )
        if self.original.normal_maps and is_converted:
            self.inputs.notify(
                f"{path} converts the normal map of {_listed(self.original.normal_maps)} to "
                f'{header.space.name}, as if it were colour; set the output\'s space = "raw"'
            )

    def _of_depth(self) -> None:
        """A picture that an op has rendered for a display is meant to fit."""
        original, header = self.original.deepest, self.header
        is_integer = header.layout.element.startswith("uint")
        if self.output.depth or not is_integer or self.picture.space_chosen:
            return
        choices = " or ".join(
            f'"{d}"' if isinstance(d, str) else str(d) for d in self.format.depths
        )
        if original.is_float and header.names != ("A",):
            self.inputs.notify(
                f"{self.output.path} holds {header.bits} bits from 0 to 1, so it clips any values "
                f"of {original.path} beyond that; add a view, or set depth to {choices}"
            )
        elif not original.is_float and original.bits > header.bits:
            self.inputs.notify(
                f"{self.output.path} holds {header.bits} of the {original.bits} bits of "
                f"{original.path}; set depth to {choices}"
            )

    def _of_alpha(self) -> None:
        output, picture = self.output, self.picture
        if self.format.alpha or output.channels != "all" or output.alpha:
            return
        if picture.has_alpha or picture.fourth:
            film = self.header.film
            called = film.codec if film and film.codec else f".{self.header.extension}"
            self.inputs.notify(
                f"{output.path} lacks the picture's alpha, which {called} cannot "
                'hold; set channels = "rgb" if that is meant'
            )

    def _of_channels(self, written: Collection[str]) -> None:
        """Aloud only where the output could have held them."""
        original, header, path = self.original, self.header, self.output.path
        if not original.other_channels or self.output.channels != "all":
            return
        if lost := [name for name in original.other_channels if name not in written]:
            is_exr = header.extension == "exr"
            why = "; a job with a viewport passes none on" if is_exr and self.has_viewport else ""
            tell = self.inputs.notify if is_exr else self.inputs.assume
            tell(
                f"{path} lacks these channels of {original.path}: {', '.join(lost)}{why}; "
                'set channels to "rgb" or "rgba" if that is meant'
            )
        if original.aov_space in (None, RAW, header.space) or header.space == RAW:
            return
        data = [name for extra in self.picture.extras if not extra.space for name in extra.names]
        data = [name for name in data if name in written]
        if not data:
            return
        from ..images.read.extras import rgb_layers

        if layers := rgb_layers(data):
            tell = self.inputs.assume if all(layers.values()) else self.inputs.notify
            tell(
                f"{path} has these layers of {original.path} as data, not converted to "
                f"{header.space.name}: {', '.join(layers)}; set color_channels if any is colour"
            )

    def _of_timecode(self) -> None:
        """Aloud only where the output could have held it."""
        format, output = self.format, self.output
        is_decided = output.metadata_from or TIMECODE_KEY in output.metadata.values
        if not self.original.has_timecode or is_decided or TIMECODE_KEY in self.header.metadata:
            return
        text = f"{self.output.path} lacks the timecode of {self.original.path}"
        if not format.timecode:
            self.inputs.assume(f"{text}; end the path in .exr or .dpx to keep it")
        elif self.has_viewport:
            self.inputs.notify(f"{text}; under a viewport, set metadata_from to keep it")

    def _of_rate(self) -> None:
        film, rate = self.header.film, self.original.rate
        if film and rate and not self.output.grid and abs(film.rate / rate - 1) > 3e-4:
            self.inputs.notify(
                f"{self.output.path} plays at {float(film.rate):.5g} frames a second, unlike "
                f"{self.original.path}; set fps = {float(rate):.5g} to keep its speed"
            )

    def _of_sound(self) -> None:
        film = self.header.film
        if film and film.codec and self.original.has_sound and not film.sound:
            self.inputs.notify(
                f"{self.output.path} lacks the sound of {self.original.path}; "
                "set audio to that file to keep it"
            )

    def _of_pixel_aspect(self) -> None:
        header = self.header
        if header.pixel_aspect != 1 and not self.format.pixel_aspect:
            self.inputs.notify(
                f"{self.output.path} has a pixel aspect of {header.pixel_aspect:g}, which "
                f".{header.extension} cannot hold; set the image's fit to make its pixels square"
            )


def _listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
