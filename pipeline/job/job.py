"""A whole job: its frames, and its tables in any one of them."""

import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from ..base.errors import JobError, Problem, Problems, located, suggestion
from ..base.limits import MAX_FRAMES, MAX_LAYERS, MAX_OUTPUTS, MAX_VIEWPORTS
from ..base.text import plain
from ..language.clock import Clock
from ..language.decoder import Decoder
from ..language.source import LISTS, JobString, Section
from ..language.variables import BUILT_IN, Pattern, local_path
from .schema import Layer, Output, Settings, Viewport


class Render(NamedTuple):
    """One output, for one viewport, in one frame."""

    frame: int
    viewport: Viewport | None
    layers: tuple[Layer, ...]
    output: Output
    wanted: bool


class Job:
    def __init__(
        self,
        raw: Section,
        variables: Mapping[str, Any],
        only: Collection[str] = (),
        adapt: Callable[[Output], Output] | None = None,
    ) -> None:
        """`only` names the outputs that are wanted, and `adapt` changes each of those."""
        self._raw, self._only, self._adapt = raw, only, adapt
        self._mentions: dict[tuple[str, ...], bool] = {}
        self._variables = {**self._table("vars"), **variables}
        self._presets = self._table("presets")
        for name in set(BUILT_IN) & set(self._variables):
            raise JobError(Problem(f"{name} is built in; choose another name", raw.place("vars")))
        problems = Problems()
        self.clock = Clock()
        with problems.gathering():
            also = [*LISTS, "vars", "presets", "include"]
            self.settings = self._decoder().table(Settings, raw, raw.where, also)
        if not problems.found:
            self._check_counts(problems)
        with problems.gathering():
            self.viewports = self._decode(Viewport, "viewport", self._decoder())
            names = [viewport.name for viewport in self.viewports]
            for viewport in self.viewports:
                if viewport.name and names.count(viewport.name) > 1:
                    raise viewport.error("name", f"two viewports are called {viewport.name}")
        problems.raise_any()
        self.frames, self.clock = self._timeline()
        # The first frame is asked for by each of the checks before a run.
        self.renders = lru_cache(2)(self._renders)

    def _table(self, key: str) -> Section:
        return Decoder({}).section(
            self._raw.get(key, Section(self._raw.where)), self._raw.place(key)
        )

    def _check_counts(self, problems: Problems) -> None:
        raw = self._raw
        for key in ("layer", "output"):
            if not raw[key]:
                problems.add(f"the job has no {key}; add [[{key}]]", raw.where)
        for key, most in zip(LISTS, (MAX_VIEWPORTS, MAX_LAYERS, MAX_OUTPUTS), strict=True):
            if len(raw[key]) > most:
                problems.add(f"a job may have at most {most} {key}s", raw.where)

    def _decoder(self, **built_in: Any) -> Decoder:
        return Decoder(self._variables | built_in, self.clock, self._presets)

    def _decode(self, cls: Any, key: str, decoder: Decoder) -> tuple[Any, ...]:
        problems, tables = Problems(), []
        for section in self._raw[key]:
            with problems.gathering():
                tables.append(decoder.value(cls, section, section.where))
        problems.raise_any()
        return tuple(tables)

    def viewport_names(self) -> list[str]:
        """One without a name goes by its preset's, else by its size."""
        pairs = zip(self.viewports, self._raw["viewport"], strict=True)
        return [
            viewport.name
            or self._decoder().value(str, raw.get("preset", ""), raw.where)
            or "x".join(map(str, viewport.size))
            for viewport, raw in pairs
        ] or ["main"]

    def output_names(self) -> list[str]:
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

    def image_paths(self, frame: int) -> list[Pattern]:
        """Of the image layers and masks, in the first viewport. Nothing else is decoded."""
        first = {"viewport": self.viewport_names()[0], "output": self.output_names()[0]}
        decoder = self._decoder(frame=frame, **first)
        tables = [t for layer in self._raw["layer"] for t in (layer, layer.get("mask")) if t]
        return [
            decoder.value(Pattern, table["path"], table.place("path"))
            for table in tables
            if isinstance(table, Section) and "path" in table
            if plain(decoder.value(str, table.get("fill", ""), table.place("fill"))) == "image"
        ]

    def _timeline(self) -> tuple[tuple[int, ...], Clock]:
        settings, clock = self.settings, Clock(fps=self.settings.fps)
        frames: Sequence[int] = settings.frames or ()
        count = None
        if settings.duration is not None:
            with located(self._raw.place("duration")):
                count = math.floor(clock.frames_in(settings.duration) + 0.5)
                if not settings.loop <= count < MAX_FRAMES:
                    raise JobError(f"this gives {count} frames; a job takes 1 to {MAX_FRAMES}")
            if settings.frames is None:
                frames = range(count + (not settings.loop))
        frames = frames or self._frames_on_disk()
        period = (count or max(frames) - min(frames) + 1) if settings.loop else None
        return tuple(frames), replace(clock, first=min(frames), period=period)

    def _frames_on_disk(self) -> Sequence[int]:
        where = self._raw.place("frames")
        for pattern in self.image_paths(0):
            if pattern.uses("frame"):
                if not (found := pattern.frames_on_disk()):
                    raise JobError(Problem(f"no file matches {pattern}", self._raw.where))
                if found[-1] - found[0] >= MAX_FRAMES:
                    raise JobError(Problem(f"{pattern} spans over {MAX_FRAMES} frames", where))
                return range(found[0], found[-1] + 1)
        if self.settings.frames is not None:
            raise JobError(Problem("auto needs an image whose path has a frame field", where))
        return (0,)

    def mentions(self, variable: str, *keys: str) -> bool:
        """Whether those lists, or the presets, may use the variable."""
        if (variable, *keys) not in self._mentions:
            texts = (repr(self._raw.get(key)) for key in (*keys, "presets"))
            self._mentions[variable, *keys] = any(f"{{{variable}" in text for text in texts)
        return self._mentions[variable, *keys]

    def _renders(self, frame: int, timecode: str) -> list[Render]:
        """Whatever the outputs' own `frames` say. Outputs share their layers where they can."""
        problems, renders = Problems(), []
        viewport_names = self.viewport_names()
        for viewport, name in zip(self.viewports or [None], viewport_names, strict=True):
            layers: tuple[Layer, ...] = ()
            for raw, output_name in zip(self._raw["output"], self.output_names(), strict=True):
                decoder = self._decoder(
                    frame=frame, timecode=timecode, viewport=name, output=output_name
                )
                with problems.gathering():
                    if not layers or self.mentions("output", "layer"):
                        layers = self._decode(Layer, "layer", decoder)
                with problems.gathering():
                    output = decoder.value(Output, raw, raw.where)
                    if name in _chosen_viewports(output, viewport_names):
                        wanted = not self._only or output_name in self._only
                        output = self._adapt(output) if self._adapt and wanted else output
                        renders.append(Render(frame, viewport, layers, output, wanted))
        problems.raise_any()
        return renders


def _chosen_viewports(output: Output, names: list[str]) -> Sequence[str]:
    chosen = [output.viewports] if isinstance(output.viewports, str) else output.viewports
    if chosen == ():
        raise output.error("viewports", "name at least one, or drop the key")
    for name in chosen or ():
        if name not in names:
            raise output.error(
                "viewports", f"no viewport is called {name}: {suggestion(name, names)}"
            )
    return names if chosen is None else chosen
