"""A job's config: its spaces by name, and the conversions, looks and views between them."""

import copy
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import PyOpenColorIO as ocio

from ..base.errors import JobError, suggestion
from ..base.escapes import escaped
from ..base.text import plain, utf8
from ..graph.nodes import Baked, Conversion, Step
from .curves import around, linear_steps
from .interop import local_id, local_name, namespaced
from .processors import evaluate, ocio_errors, steps_of
from .space import LINEAR, RAW, SRGB, Space, Tag
from .standards import NAMED, PRIMARIES, REC709, XYZ, Primaries, Standard

# By its full name, so that results do not change with the library's default.
DEFAULT_CONFIG = "ocio://studio-config-v4.0.0_aces-v2.0_ocio-v2.5"


@cache
def _default_config() -> Any:
    return ocio.Config.CreateFromFile(DEFAULT_CONFIG)


def _find(config: Any, name: str, kind: Literal["config", "default config"]) -> Space | None:
    found = config.getColorSpace(utf8(name))
    if found is None or found.isData():
        return None if found is None else RAW
    # Configs older than the attribute have the ID as an alias, or as the name of its equal.
    twin = _default_config().getColorSpace(found.getName())
    aliases = (alias for alias in found.getAliases() if alias.endswith(("_scene", "_display")))
    interop = found.getInteropID() or next(aliases, "") or (twin.getInteropID() if twin else "")
    encoding = found.getEncoding() or (twin.getEncoding() if twin else "")
    id = namespaced(interop) if interop else local_id(config, found.getName())
    return Space(found.getName(), kind, Standard.from_interop(interop), id, encoding)


class FileRule(NamedTuple):
    """What a config's file rules make of a path."""

    # It may name a transform, or nothing that the config has.
    name: str
    # Whether only the last rule matched, which takes any path.
    is_default: bool


class Colors:
    """An OpenColorIO config, joined to the standard spaces and to those of files."""

    def __init__(
        self, uri: str | None, notify: Callable[[str], None], note_file: Callable[[Path], None]
    ) -> None:
        """`note_file` is told of each LUT that the config is found to read."""
        self.chosen = uri is not None
        self._notify, self._note_file = notify, note_file
        if uri is not None:
            ocio.ClearAllCaches()
            with ocio_errors(f"cannot load the config {uri}"):
                self.config = ocio.Config.CreateFromFile(utf8(uri))
            # It would give two LUTs of equal values one processor, which names only the first.
            self.config.setProcessorCacheFlags(ocio.PROCESSOR_CACHE_OFF)
        self.follows_file_rules = False
        # The latest that drafts have made of its views, by their recipes.
        self.bakes: dict[str, Baked] = {}
        self._start_caches()

    @cached_property
    def config(self) -> Any:
        """The built-in one is parsed only for a job that needs more than standard spaces."""
        return _default_config()

    def _start_caches(self) -> None:
        self.variant = lru_cache(16)(self._variant)
        self.srgb_for = cache(self._srgb_for)
        self.space = cache(self._space)
        self.tagged = lru_cache(256)(self._tagged)
        self.convert = cache(self._convert)
        self.convert_color = lru_cache(4096)(self._convert_color)
        self.view = cache(self._view)
        self.look = cache(self._look)

    def _variant(self, context: tuple[tuple[str, str], ...], file_rules: bool) -> "Colors":
        """These colours with OpenColorIO's context variables set, and file rules on or off."""
        if not context and not file_rules:
            return self
        variant = copy.copy(self)
        variant.config, variant.follows_file_rules = copy.deepcopy(self.config), file_rules
        for name, value in context:
            variant.config.addEnvironmentVar(utf8(name), utf8(value))
        variant._start_caches()
        self._tell_of_misspelling([name for name, _ in context])
        return variant

    def _tell_of_misspelling(self, given: list[str]) -> None:
        """A misspelt variable would leave the true one at its default, for every shot."""
        declared = list(self.config.getEnvironmentVarNames())
        unknown = [name for name in given if name not in declared]
        unset = [name for name in declared if name not in given]
        if unknown and unset:
            self._notify(
                f"color.context sets {', '.join(unknown)}, which the config does not declare, and "
                f"leaves out its {', '.join(unset)}"
            )

    def file_rule(self, path: Path) -> FileRule:
        with ocio_errors(f"cannot apply the config's file rules to {path}"):
            name, index = self.config.getColorSpaceFromFilepath(escaped(path.absolute().as_posix()))
        is_default = index == self.config.getFileRules().getNumEntries() - 1
        return FileRule(name, is_default)

    def rule_against(self, path: Path, space: Space, working: Space) -> str | None:
        """What a rule other than the default calls the file, if that is not `space`.

        The job does not use the rule, so it must not fail for a space that cannot be built.
        """
        rule = self.file_rule(path)
        if rule.is_default:
            return None
        ruled = _find(self.config, rule.name, "config")
        if ruled is None:
            return rule.name
        is_twin = ruled.standard is not None and ruled.standard == space.standard
        is_kept = space == RAW or (ruled == RAW and space == working)
        return None if ruled == space or is_twin or is_kept else ruled.name

    def _srgb_for(self, source: Space) -> Space:
        """The sRGB that untagged files are read as, whatever the config may call by that name.

        The config's own serves only if the config cannot be related to standard spaces.
        """
        try:
            self.convert(source, SRGB)
        except JobError:
            return self.space(SRGB.name, None)
        return SRGB

    def _space(self, name: str, working: Space | None) -> Space:
        others = {
            key: Space.of(standard) for key, standard in NAMED.items() if plain(key) == plain(name)
        }
        others |= {"raw": RAW} | ({"working": working} if working else {})
        # The built-in config gives none of these names another meaning.
        if name in others and not self.chosen:
            return others[name]
        if found := _find(self.config, name, "config"):
            return found
        for key, space in others.items():
            if plain(key) == plain(name):
                return space
        known = [*self.config.getColorSpaceNames(), *self.config.getRoleNames(), *NAMED, *others]
        raise JobError(f"unknown colour space {name!r}: {suggestion(name, known)}")

    def _tagged(self, tag: Tag) -> Space | None:
        if isinstance(tag.value, bytes):
            return Space.of_profile(tag.value)
        if isinstance(tag.value, Standard):
            return Space.of(tag.value)
        # An ID may lose its first namespace, and no more. A config is asked for both first.
        ids = (tag.value, tag.value.partition(":")[2], local_name(self.config, tag.value))
        names = [id for id in ids if id]
        standard = Standard.from_interop(tag.value)
        candidates = (
            *(_find(self.config, name, "config") for name in names),
            Space.of(standard) if standard else None,
            *(_find(_default_config(), name, "default config") for name in names),
        )
        return next(filter(None, candidates), None)

    def default_working(self) -> Space:
        own = _find(self.config, "scene_linear", "config") if self.chosen else None
        return own or LINEAR

    def is_scene_linear(self, space: Space) -> bool:
        if space.encoding or space.kind != "config":
            return space.encoding == "scene-linear"
        with ocio_errors(f"cannot use the colour space {space.name}"):
            return bool(self.config.isColorSpaceLinear(space.name, ocio.REFERENCE_SPACE_SCENE))

    def is_log(self, space: Space) -> bool:
        return space.encoding == "log" if space.encoding else "log" in space.name.lower()

    def _convert(self, source: Space, to: Space) -> tuple[Step, ...]:
        if source == to or RAW in (source, to):
            return ()
        label = f"{source.name} to {to.name}"
        with ocio_errors(f"cannot convert {label}"):
            if source.kind == to.kind == "config":
                steps = self._steps(label, self.config.getProcessor(source.name, to.name))
            elif source.standard and source.standard == to.standard:
                return ()
            else:
                steps = self._linear_steps(source, True) + self._linear_steps(to, False)
        return (Conversion(label, source, to, steps),)

    def _steps(self, label: str, processor: Any) -> tuple[Step, ...]:
        files = list(processor.getProcessorMetadata().getFiles())
        for name in files:
            self._note_file(Path(name))
        return steps_of(label, processor, is_from_file=bool(files))

    def _convert_color(self, rgb: tuple[float, ...], source: Space, to: Space) -> tuple[float, ...]:
        return evaluate(self.convert(source, to), rgb)

    def _linear_steps(self, space: Space, decode: bool) -> tuple[Step, ...]:
        """From `space` to linear Rec.709 if `decode`, else back."""
        if space.kind in ("standard", "profile"):
            return linear_steps(space, decode)
        config = self.config if space.kind == "config" else _default_config()
        bridge, primaries = self._bridge(config, space.name)
        ends = (space.name, bridge) if decode else (bridge, space.name)
        label = f"{'decode' if decode else 'encode'} {space.name}"
        return around(self._steps(label, config.getProcessor(*ends)), primaries, decode)

    def _bridge(self, config: Any, name: str) -> tuple[str, Primaries]:
        """A linear space of the config whose primaries are known, reached with no tone mapping."""
        on_display = (
            config.getColorSpace(name).getReferenceSpaceType() == ocio.REFERENCE_SPACE_DISPLAY
        )
        if on_display and config.hasRole("cie_xyz_d65_interchange"):
            return "cie_xyz_d65_interchange", XYZ
        if config.hasRole("aces_interchange"):
            return "aces_interchange", PRIMARIES["ap0"]
        try:
            bridge, twin = ocio.Config.IdentifyInterchangeSpace(
                config, name, _default_config(), "ACES2065-1"
            )
            standard = Standard.from_interop(_default_config().getColorSpace(twin).getInteropID())
            if standard:
                return bridge, standard.primaries
        except ocio.Exception:
            pass
        if not config.hasRole("scene_linear"):
            raise JobError(
                f"the config cannot relate {name} to sRGB and other standard spaces; give it an "
                "aces_interchange role, or name only its own spaces"
            )
        self._notify(
            "the config has no aces_interchange role, so its scene_linear space is assumed to "
            "have Rec.709 primaries"
        )
        return "scene_linear", REC709

    def _own(self, space: Space) -> Space:
        """A space of the config that looks and views can start from."""
        if space.kind == "config":
            return space
        for role in ("aces_interchange", "scene_linear"):
            if found := _find(self.config, role, "config"):
                return found
        raise JobError(
            "the config has no scene_linear role; set color.working to one of its spaces"
        )

    def _look(self, name: str, space: Space, inverse: bool) -> tuple[Step, ...]:
        known = list(self.config.getLookNames())
        for part in utf8(name).replace("|", ",").split(","):
            if part.strip("+- ") and self.config.getLook(part.strip("+- ")) is None:
                hint = suggestion(part, known) if known else "the config has none"
                raise JobError(f"unknown look {part!r}: {hint}")
        own = self._own(space)
        transform = ocio.LookTransform(own.name, own.name, name, direction=_direction(inverse))
        with ocio_errors(f"cannot apply the look {name}"):
            steps = self._steps(f"look {name}", self.config.getProcessor(transform))
        return self.convert(space, own) + steps + self.convert(own, space)

    def _view(
        self, display: str | None, view: str | None, scene: Space, inverse: bool
    ) -> tuple[tuple[Step, ...], Space]:
        """The steps from `scene` to the display, or back; and the display's space."""
        config, own = self.config, self._own(scene)
        display = _named("display", display or config.getDefaultDisplay(), config.getDisplaysAll())
        kinds = (ocio.VIEW_DISPLAY_DEFINED, ocio.VIEW_SHARED)
        views = [name for kind in kinds for name in config.getViews(kind, display)]
        view = _named(f"view of {display}", view or config.getDefaultView(display), views)
        name = config.getDisplayViewColorSpaceName(display, view)
        shown = self.space(display if name == "<USE_DISPLAY_NAME>" else name, None)
        transform = ocio.DisplayViewTransform(
            own.name, display, view, direction=_direction(inverse)
        )
        label = f"inverse view {view}" if inverse else f"view {view}"
        with ocio_errors(f"cannot apply the view {view}"):
            steps = self._steps(label, config.getProcessor(transform))
        if shown == RAW:
            return steps, shown
        if inverse:
            return steps + self.convert(own, scene), shown
        return self.convert(scene, own) + steps, shown


def _direction(inverse: bool) -> Any:
    return ocio.TRANSFORM_DIR_INVERSE if inverse else ocio.TRANSFORM_DIR_FORWARD


def _named(what: str, name: str, choices: Any) -> str:
    known = {str(choice).lower(): str(choice) for choice in choices}
    if name.lower() not in known:
        raise JobError(f"unknown {what}, {name!r}: {suggestion(name, known.values())}")
    return known[name.lower()]
