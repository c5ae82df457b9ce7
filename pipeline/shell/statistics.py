"""The statistics of each channel of a file, as it is stored."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ...shaders.compiler.records import record
from ..base.errors import JobError, device_errors
from ..graph.nodes import Formula, Stored, call
from ..images.read.decoding import Channels
from ..images.read.library import ImageNodes
from ..images.settings import any_size
from ..language.frames import Frames, parse_frames
from ..run.options import Options
from .meter import ChannelSet, ChannelStatistics, Meter
from .parts import parts_of
from .paths import FileSet


@record
class FrameStatistics:
    """Of one picture. A still has no frame."""

    path: Path
    frame: int | None
    channels: dict[str, ChannelStatistics]


def measure_paths(paths: Sequence[str], options: Options) -> Iterator[FrameStatistics]:
    """The paths are checked at once, and each picture is measured when it is asked for."""
    file_sets = list(map(FileSet, paths))
    wanted = parse_frames(options.frames) if options.frames else None
    for file_set in file_sets:
        if next(file_set.files(wanted), None) is None:
            raise JobError(f"--frames: {file_set.text} has none of {options.frames}")
    with device_errors():
        return _measured(file_sets, wanted, Meter(options))


def _measured(
    file_sets: Sequence[FileSet], wanted: Frames | None, meter: Meter
) -> Iterator[FrameStatistics]:
    with closing(meter), any_size(), device_errors():
        for file_set in file_sets:
            for frame, path in file_set.files(wanted):
                parts = parts_of(path, use_profile=False)
                if frame is not None or (count := parts[0].file.pictures) == 1:
                    yield FrameStatistics(path, frame, _of_parts(parts, meter))
                    continue
                indices = list(wanted.among(range(count))) if wanted else range(count)
                if not indices:
                    raise JobError(f"--frames: the frames of {path} are 0-{count - 1}")
                for index in indices:
                    yield FrameStatistics(path, index, _of_parts([parts[0].at(index)], meter))


def _of_parts(parts: Sequence[ImageNodes], meter: Meter) -> dict[str, ChannelStatistics]:
    """If an earlier part has one of a part's names, they all get the part's name in front."""
    channels: dict[str, ChannelStatistics] = {}
    for part in parts:
        names, found = part.file.names, meter.measure(list(_channel_sets(part)))
        while not channels.keys().isdisjoint(names):
            names = [f"{part.file.part_name}.{name}" for name in names]
        channels |= {name: found[index] for index, name in enumerate(names)}
    return channels


def _channel_sets(part: ImageNodes) -> Iterator[ChannelSet]:
    """Each of the part's channels is in one of them, by its index."""
    file, whole = part
    rest = list(range(len(file.names)))
    if file.format_name == "openexr":
        for index in [index for index in rest if file.types[index] == "uint"]:
            words = whole.extra(file, Channels((index,), "uint"), is_color=False)
            number = call("data_uint32", words, 0)
            apply = call("of_components", number, number, number, number)
            yield ChannelSet(Formula(words.window, False, "ID", apply), {index: 0})
            rest.remove(index)
    if not file.lack and set(own := file.picture.indices) <= set(rest):
        node = part.picture(finite=False)
        if isinstance(node, Stored):
            node = replace(node, format=node.format._replace(straight=False))
        yield ChannelSet(node, _places(own))
        rest = [index for index in rest if index not in own]
    for start in range(0, len(rest), 4):
        indices = tuple(rest[start : start + 4])
        types = {file.types[index] for index in indices}
        type = types.pop() if types in ({"uint8"}, {"uint16"}, {"half"}) else "float"
        yield ChannelSet(whole.extra(file, Channels(indices, type), True), _places(indices))


def _places(indices: Sequence[int]) -> dict[int, int]:
    """Two channels are read as grey and alpha."""
    return dict(zip(indices, (0, 3) if len(indices) == 2 else range(4), strict=False))
