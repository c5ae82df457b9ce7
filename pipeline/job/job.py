"""A whole job: its frames, and its tables in any one of them."""

import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..base.errors import JobError, Problem, Problems, located, suggestion
from ..base.files import Files
from ..base.limits import MAX_FRAMES, MAX_LAYERS, MAX_OUTPUTS, MAX_VIEWPORTS
from ..base.memo import Memo
from ..language.clock import Clock
from ..language.decoder import Decoder, keys_of
from ..language.frames import Frames
from ..language.paths import UDIMS, Pattern, local_path
from ..language.source import LISTS, JobString, Section, exactly, without_numpy
from ..language.tracks import Track
from ..language.variables import BUILT_IN, HEADER, Namespace, Verbatim
from ..picture.inputs import Inputs
from .headers import Headers, HeaderScope
from .layer import Layer
from .names import Names
from .output import Output
from .schema import Settings, Viewport
from .sequences import footage_in
from .top_level import TopLevel


class Render(NamedTuple):
    """One output, for one viewport, in one frame."""

    viewport: Viewport | None
    layers: tuple[Layer, ...]
    output: Output
    wanted: bool
    viewport_index: int
    viewport_name: str
    output_index: int
    output_name: str

    @property
    def shown(self) -> tuple[Layer, ...]:
        """The layers that the output's picture is made of."""
        return tuple(key.layer for key in self.output.pictures) or self.layers


class Job:
    """A job with one value for each variable."""

    def __init__(
        self,
        raw: Section,
        variables: Mapping[str, Any],
        files: Files,
        memo: Memo,
        only: Collection[str] = (),
        adapt: Callable[[Output], Output] | None = None,
    ) -> None:
        """`only` names the outputs that are wanted, and `adapt` changes each of those."""
        self._raw, self.memo, self._only, self._adapt = raw, memo, only, adapt
        # The environment variables that it has read, as `env.NAME`.
        self.environment: dict[str, str] = {}
        given = {name: without_numpy(value) for name, value in variables.items()}
        self._variables = {**self._table("vars"), **given}
        self._presets = self._table("presets")
        self._sections = {key: raw[key] for key in LISTS} | {"picture": self._picture_sections()}
        for name in set(BUILT_IN) & set(self._variables):
            raise JobError(Problem(f"{name} is built in; choose another name", raw.place("vars")))
        problems = Problems()
        self.clock = Clock()
        self._headers = Headers([*self._sections["layer"], *self._sections["picture"]], files)
        self._scope = HeaderScope(self._headers)
        # The paths of the outputs that read a header, by viewport and output, as first found.
        self._paths: dict[tuple[int, int], Pattern] = {}
        with problems.gathering():
            also = list(keys_of(TopLevel))
            self.settings = self._decoder().table(Settings, raw, raw.where, also)
        if not problems.found:
            self._check_counts(problems)
        with problems.gathering():
            self.viewports = self._viewports()
            names = [viewport.name for viewport in self.viewports]
            for viewport in self.viewports:
                if viewport.name and names.count(viewport.name) > 1:
                    raise viewport.error("name", f"two viewports are called {viewport.name}")
        problems.raise_any()
        self.viewport_names, self.output_names = self._viewport_names(), self._output_names()
        self.frames, self.clock = self._timeline(files)
        self._headers.clock = self.clock
        self._layers: list[Track[Layer]] = self._tracks(Layer, "layer")
        self._pictures: list[Track[Layer]] = self._tracks(Layer, "picture")
        self._outputs: list[Track[Output]] = self._tracks(Output, "output")

    def _table(self, key: str) -> Section:
        return Decoder().section(self._raw.get(key, Section(self._raw.where)), self._raw.place(key))

    def _picture_sections(self) -> list[Section]:
        """Each as a layer of its name."""
        pictures, sections = self._table("picture"), []
        if len(pictures) > MAX_LAYERS:
            raise JobError(Problem(f"a job may have at most {MAX_LAYERS} pictures", pictures.where))
        for name, raw in pictures.items():
            section = Decoder().section(raw, pictures.place(name))
            if "name" in section:
                raise JobError(
                    Problem(f"this picture is called {name}; drop the key", section.place("name"))
                )
            sections.append(named := section.part(section))
            named["name"] = Verbatim(name)
        return sections

    def _check_counts(self, problems: Problems) -> None:
        raw = self._raw
        # An output may write a picture of its own instead.
        has_own = any("picture" in each or "parts" in each for each in self._sections["output"])
        for key in ("output",) if has_own or self._sections["picture"] else ("layer", "output"):
            if not raw[key]:
                problems.add(f"the job has no {key}; add [[{key}]]", raw.where)
        for key, most in zip(LISTS, (MAX_VIEWPORTS, MAX_LAYERS, MAX_OUTPUTS), strict=True):
            if len(raw[key]) > most:
                problems.add(f"a job may have at most {most} {key}s", raw.where)

    def _namespace(self, **built_in: Any) -> Namespace:
        return Namespace(self._variables | built_in, self.environment, self._scope)

    def _decoder(self, **built_in: Any) -> Decoder:
        return Decoder(self._namespace(**built_in), self.clock, self._presets)

    def _viewports(self) -> tuple[Viewport, ...]:
        problems, tables = Problems(), []
        for section in self._raw["viewport"]:
            with problems.gathering():
                tables.append(self._decoder().value(Viewport, section, section.where))
        problems.raise_any()
        return tuple(tables)

    def _viewport_names(self) -> list[str]:
        """One without a name goes by its preset's, else by its size."""
        pairs = zip(self.viewports, self._raw["viewport"], strict=True)
        return [
            viewport.name
            or self._decoder().value(str, raw.get("preset", ""), raw.where)
            or "x".join(map(str, viewport.size))
            for viewport, raw in pairs
        ] or ["main"]

    def _output_names(self) -> list[str]:
        return [
            self._decoder().value(str, raw.get("name", i + 1), raw.place("name"))
            for i, raw in enumerate(self._raw["output"])
        ]

    def config(self) -> str | None:
        """The OpenColorIO config that the user chose: a URI or a path."""
        settings = self.settings.color
        if settings.config is None:
            return self._variables.get("env.OCIO", os.environ.get("OCIO")) or None
        if not isinstance(settings.config, str):
            raise settings.error("config", "expected a path or an ocio:// URI")
        if settings.config.startswith("ocio://"):
            return str(settings.config)
        raw: JobString = self._raw["color"]["config"]
        return str(raw.folder / local_path(settings.config))

    def _timeline(self, files: Files) -> tuple[Frames, Clock]:
        settings, clock = self.settings, Clock(fps=self.settings.fps)
        frames = settings.frames
        count = None
        if settings.duration is not None:
            with located(self._raw.place("duration")):
                count = math.floor(clock.frames_in(settings.duration) + 0.5)
                if not (1 if settings.loop else 0) <= count < MAX_FRAMES:
                    raise JobError(f"this gives {count} frames; a job takes 1 to {MAX_FRAMES}")
            if settings.frames is None:
                frames = Frames(range(count if settings.loop else count + 1))
        frames = frames or self._frames_on_disk(files)
        first, last = frames.span
        period = (count or last - first + 1) if settings.loop else None
        return frames, replace(clock, first=first, period=period, last=last)

    def _frames_on_disk(self, files: Files) -> Frames:
        where = self._raw.place("frames")
        names = {"viewport": self.viewport_names[0], "output": self.output_names[0]}
        decoder = self._decoder(frame=0, timecode=self.clock.timecode(0), **names)
        for footage in footage_in(self._sections, decoder):
            pattern, frames = footage.path, None
            if not (pattern.uses("frame") or footage.plays_movie) or footage.is_held(decoder):
                continue
            if pattern.is_udim and not footage.retimers:
                return self._tiles_on_disk(pattern, files)
            if footage.plays_movie:
                with located(self._raw.where):
                    count = Inputs(0, files).image(pattern).file.pictures
                frames = footage.frames_showing(0, count - 1, decoder)
            elif pattern.numbering:
                if not (found := pattern.frames_on_disk(files)):
                    raise JobError(Problem(f"no file matches {pattern}", self._raw.where))
                frames = footage.frames_showing(found[0], found[-1], decoder)
            if not frames:
                raise JobError(Problem(f"set frames; they do not follow from {pattern}", where))
            if frames.stop - frames.start > MAX_FRAMES:
                raise JobError(Problem(f"{pattern} spans over {MAX_FRAMES} frames", where))
            return Frames(frames)
        if self.settings.frames is not None:
            raise JobError(
                Problem("auto needs an image whose path has a frame field, or a movie", where)
            )
        return Frames(range(1))

    def _tiles_on_disk(self, pattern: Pattern, files: Files) -> Frames:
        """Unlike a sequence, a UDIM set is meant to have gaps."""
        if not (found := [tile for tile in pattern.frames_on_disk(files) if tile in UDIMS]):
            raise JobError(Problem(f"no file matches {pattern}", self._raw.where))
        return Frames(tuple(found))

    def _tracks(self, cls: Any, key: str) -> list[Track[Any]]:
        """An earlier job's track is taken over if it was written alike."""
        text = getattr(self._raw.where.file, "text", "")
        shared = text, exactly(self._variables), exactly(self._presets), self.clock
        tracks = []
        for index, section in enumerate(self._sections[key]):
            given = shared, exactly(section), getattr(section.where.file, "text", "")
            track = self.memo.find((key, index), given)
            if track is None or not track.holds_for_other_runs:
                track = Track(cls, section, self.clock, self._presets, Layer)
                self.memo.keep((key, index), given, track)
            tracks.append(track)
        return tracks

    def reads(self, variable: str) -> bool:
        """Whether a layer or an output does. Only `renders` finds that out."""
        tracks: list[Track[Any]] = [*self._layers, *self._pictures, *self._outputs]
        return any(variable in track.reads for track in tracks)

    def frame_to_try(self, output: Output, frame: int) -> int:
        """Where to build an output ahead of the run.

        That is `frame`, unless the output skips it and has a picture of its own, which may then
        have no file there.
        """
        if output.pictures and output.frames and frame not in output.frames:
            return next(output.frames.among(self.frames), frame)
        return frame

    def header_paths(self) -> list[Pattern]:
        """Of the images whose fields it has read."""
        return [pattern for pattern, _ in list(self._headers.read.values())]

    def renders(self, frame: int, timecode: str | None = None) -> list[Render]:
        """Whatever the outputs' own `frames` say. Outputs share their layers where they can."""
        problems, renders = Problems(), []
        time = {"frame": frame, "timecode": timecode or self.clock.timecode(frame)}
        for index, name in enumerate(self.viewport_names):
            viewport = self.viewports[index] if self.viewports else None
            layers: tuple[Layer, ...] = ()
            names, differ_by_output = None, False
            for number, track in enumerate(self._outputs):
                output_name = self.output_names[number]
                namespace = self._namespace(**time, viewport=name, output=output_name)
                if names is None or differ_by_output:
                    with problems.gathering():
                        found = self._names(namespace)
                        layers, names = found.drawn(), found
                    differ_by_output = "output" in namespace.read
                with problems.gathering():
                    output = track.at(namespace)
                    if name in _chosen_viewports(output, self.viewport_names) and names:
                        output = names.output(output)
                        self._check_has_picture(output, layers)
                        if HEADER in track.reads:
                            self._check_path_holds(output, (index, number))
                        wanted = not self._only or output_name in self._only
                        output = self._adapt(output) if self._adapt and wanted else output
                        place = index, name, number, output_name
                        renders.append(Render(viewport, layers, output, wanted, *place))
        problems.raise_any()
        return renders

    def _names(self, namespace: Namespace) -> Names:
        problems, tables, count = Problems(), [], len(self._layers)
        tracks = (*self._layers, *self._pictures)
        for track in tracks:
            try:
                tables.append(track.at(namespace))
            except JobError as error:
                problems.found += error.problems
        problems.raise_any()

        def taken_at(index: int, frame: int) -> Layer:
            return tracks[index].taken_at(frame, namespace)

        return Names(tables[:count], tables[count:], taken_at, self.memo)

    def _check_path_holds(self, output: Output, place: tuple[int, int]) -> None:
        """What a run will write is checked from one frame's path."""
        first = self._paths.setdefault(place, output.path)
        if output.path.pieces != first.pieces:
            message = f"this gives {first} and {output.path}; its fields must hold for all frames"
            raise output.error("path", message)

    def _check_has_picture(self, output: Output, layers: Sequence[Layer]) -> None:
        if layers or output.pictures:
            return
        if sections := self._sections["layer"]:
            raise JobError(Problem("no layer is visible", sections[0].place("visible")))
        raise output.error("", "the job has no layer; add [[layer]], or set picture")


def _chosen_viewports(output: Output, names: Sequence[str]) -> Sequence[str]:
    chosen = [output.viewports] if isinstance(output.viewports, str) else output.viewports
    if chosen == ():
        raise output.error("viewports", "name at least one, or drop the key")
    for name in chosen or ():
        if name not in names:
            raise output.error(
                "viewports", f"no viewport is called {name}: {suggestion(name, names)}"
            )
    return names if chosen is None else chosen
