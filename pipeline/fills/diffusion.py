from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from ...backends.errors import OutOfMemory
from ..base.errors import Where, located, suggestion
from ..base.limits import MAX_CONTROLS, MAX_LORAS, checked_size
from ..base.region import Region, X, Y
from ..color.space import RAW, SRGB
from ..diffusion import layout
from ..diffusion.addons import AddOn, AddOnChoice, AddOnKind, check_controlnet, with_autoencoder
from ..diffusion.cache import CacheMode, ResultCache
from ..diffusion.ensemble import Ensemble, WeightFormat
from ..diffusion.inputs import embedding_names
from ..diffusion.keys import (
    ControlSetup,
    Denoising,
    Dtype,
    LatentBlend,
    Prompt,
    Scheduler,
    Setup,
    defaults,
    is_guided,
)
from ..diffusion.latent_files import latent_size
from ..diffusion.locate import SD_1_5, ModelChoice, ModelName
from ..diffusion.model import Model, ModelShape
from ..diffusion.provider import UNUSABLE, DiffusionProvider, DiffusionSource
from ..diffusion.request import INIT, INPAINT, PictureRequest
from ..diffusion.states import (
    IDLE,
    Guidance,
    Seed,
    State,
    StateChange,
    Transition,
    blend_at,
    edits,
    extended,
)
from ..diffusion.tables import ControlNet, Lora, Upscaler
from ..diffusion.upscaler import Upscaling
from ..graph.makers import format_of
from ..graph.nodes import Part, Stored
from ..graph.terms import digest_of
from ..images.movies.contents import is_movie
from ..language.easing import parse_ease
from ..language.paths import Pattern
from ..language.values import Above, Range, Size
from ..picture.context import Context
from ..picture.keys import Mask, PathOrPicture
from ..picture.picture import Picture
from ..picture.scaling import fitted
from .base import Fill
from .diffusion_guides import Framing, Guides, space_of
from .image import Image
from .noise import Noise

# Beyond these, a picture looks soft or distorted.
_LARGE_ENLARGEMENT, _VISIBLE_STRETCH = 4.0, 1.03


class _Steerers(NamedTuple):
    """The pictures that steer a fill, before the latent's size is known."""

    guides: Guides
    # The starting picture in the working space, and as it is to be converted to sRGB.
    start: Picture | None
    as_seen: Picture | None
    level: Picture | None
    controls: list[Picture]


class Diffusion(Fill, frozen=True):
    """A picture from a diffusion model. Its latents are cached, and mixed between states."""

    runs_a_model = True

    model: ModelName = ModelName(SD_1_5, Path(SD_1_5))
    config: ModelName | None = None
    revision: str | None = None
    allow_pickle: bool = False
    prompt: str | None = None
    negative: str | None = None
    embedding: Pattern | None = None
    negative_embedding: Pattern | None = None
    seed: Seed = 0
    steps: Annotated[int, Range(1, 1000)] | None = None
    guidance: Guidance | None = None
    scheduler: Scheduler | None = None
    latent: Size | Pattern | None = None
    window: Size | None = None
    dtype: Dtype = "auto"
    weights: WeightFormat | None = None
    compile: bool = False
    lora: tuple[Lora, ...] = ()
    control: tuple[ControlNet, ...] = ()
    vae: ModelName | None = None
    upscaler: Upscaler | None = None
    init: PathOrPicture | None = None
    inpaint: Mask | None = None
    init_space: str | None = None
    strength: Annotated[float, Above(0), Range(0, 1)] | None = None
    states: dict[str, State] | None = None
    state: str = IDLE
    events: tuple[tuple[Any, str], ...] = ()
    transition: Transition = Transition()
    mix: Literal["slerp", "lerp", "prompt"] = "slerp"
    batch: bool = False
    cache: CacheMode = "disk"
    fallback: Literal["error", "smaller", "noise"] = "error"

    def __post_init__(self) -> None:
        for table in (self, *(self.states or {}).values()):
            for words, file in (("prompt", "embedding"), ("negative", "negative_embedding")):
                if getattr(table, words) is not None and getattr(table, file):
                    raise table.error(file, f"stands in for {words}; drop one of the keys")
        for key in ("strength", "init_space", "inpaint"):
            if getattr(self, key) is not None and not self.init:
                raise self.error(key, "needs init, the picture to start from")
        if self.init_space and self.init and self.init.picture:
            raise self.error("init_space", "is only for a path; give the picture its own space")
        for key, most in (("lora", MAX_LORAS), ("control", MAX_CONTROLS)):
            if len(getattr(self, key)) > most:
                raise self.error(key, f"a fill may have at most {most}")
        if self.weights == "nvfp4" and self.dtype == "float16":
            raise self.error("dtype", 'nvfp4 weights need "bfloat16" or "float32"')
        if IDLE in (self.states or ()):
            raise self.error("states", "idle is the fill's own prompt and cannot be redefined")
        names = [IDLE, *(self.states or ())]
        for key, name in (("state", self.state), *(("events", name) for _, name in self.events)):
            if name not in names:
                raise self.error(key, f"there is no state {name}: {suggestion(name, names)}")

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        box = size or context.size
        steerers = self._steerers(box, context)
        picture = self._generated(box, steerers, context)
        if steerers.start and steerers.level:
            return steerers.guides.repainted(steerers.start, picture, steerers.level)
        return picture

    def _generated(self, box: tuple[int, int], steerers: _Steerers, context: Context) -> Picture:
        shown = self._states_shown(context)
        provider = DiffusionProvider.of(context.inputs.environment)
        try:
            ensemble, upscaling = self._ensemble(provider), self._upscaling(provider)
        except UNUSABLE as error:
            return self._noise(error, box, context)
        model, cache = ensemble.model, provider.cache(self.cache)
        given = self.latent if isinstance(self.latent, Pattern) else None
        if not given:
            self._note_unused(model, context)

        def request_for(latent: tuple[int, int]) -> PictureRequest:
            scale = model.shape.scale
            framing = Framing((latent[X] * scale, latent[Y] * scale), box, context.wrap)
            if given:
                request = self._decoding(given, ensemble, cache, latent, context)
            else:
                guides = self._guides(steerers, framing, ensemble)
                request = self._request(ensemble, cache, latent, shown, guides, context)
            if not upscaling or max(framing.scales) <= 1:
                return request
            request = replace(request, upscaling=upscaling)
            with located(self.where.child("upscaler")):
                checked_size(*request.result_size)
            return request

        latent = asked = self._latent(box, model, context)
        request = request_for(latent)
        first_obstacle = obstacle = provider.obstacle(request)
        while obstacle:
            shrinks = self.fallback == "smaller" and isinstance(obstacle, OutOfMemory) and not given
            if not (shrinks and (less := layout.smaller(latent, model.shape))):
                return self._noise(obstacle, box, context)
            request = request_for(latent := less)
            obstacle = provider.obstacle(request)
        files = context.inputs.used.snapshots.copy()
        source = DiffusionSource(provider, request, files)
        if latent != asked:
            what = "a latent of {}x{}".format(*latent)
            source = DiffusionSource(
                provider, request, files, lambda: self._degrade(what, first_obstacle, context)
            )
        provider.reserve(request)
        window, format = Region.of_size(*request.result_size), format_of("uint16", 3, False)
        node = Stored(window, True, f"diffusion {model.name}", format, source)
        picture = context.converted(Picture(node, window, SRGB, False), context.working)
        return self._fitted(picture, box, context)

    def _ensemble(self, provider: DiffusionProvider) -> Ensemble:
        decodes = isinstance(self.latent, Pattern)
        choice = ModelChoice(self.model, self.config, self.revision, self.allow_pickle, decodes)
        with located(self.where.child("model")):
            model = provider.model(choice, self.cache)
        shape = model.shape
        for key in ("lora", "control", "vae") if shape.family == "pixel" else ():
            if getattr(self, key):
                raise self.error(key, f"{shape.traits.title} takes none")
        if shape.inpaints and not (self.inpaint or decodes):
            raise self.error(
                "model",
                f"{model.name} is an inpainting model, from {2 * shape.channels + 1} channels to "
                f"{shape.channels}; give it init and inpaint",
            )

        def found(kind: AddOnKind, name: ModelName, where: Where) -> AddOn:
            with located(where):
                return provider.add_on(AddOnChoice(kind, name, self.allow_pickle), self.cache)

        vae = found("vae", self.vae, self.where.child("vae")) if self.vae else None
        if vae:
            with located(self.where.child("vae")):
                model = with_autoencoder(model, vae)
        if decodes:
            return Ensemble(model, vae=vae)
        loras = [(found("lora", each.path, each.where), each.weight) for each in self.lora]
        controls = [found("control", each.model, each.where) for each in self.control]
        for table, control in zip(self.control, controls, strict=True):
            with located(table.where):
                check_controlnet(control, table.mode, model)
        acting = tuple((lora, weight) for lora, weight in loras if weight)
        return Ensemble(model, acting, tuple(controls), vae, self.weights, self.compile)

    def _upscaling(self, provider: DiffusionProvider) -> Upscaling | None:
        if not (table := self.upscaler):
            return None
        with located(table.where):
            return Upscaling(provider.upscaler(table.path, self.cache), table.tile, table.margin)

    def _noise(self, cause: Exception, box: tuple[int, int], context: Context) -> Picture:
        if self.fallback == "error" and isinstance(cause, OutOfMemory):
            raise OutOfMemory(f"{cause}; raise --memory, lower latent, or set fallback")
        if self.fallback != "noise":
            raise cause
        self._degrade("noise", cause, context)
        return Noise(seed=self.seed, octaves=6, where=self.where).make(box, context)

    def _degrade(self, what: str, cause: Exception | None, context: Context) -> None:
        context.inputs.environment.recorder.fall_back(
            f"{self.where.key} falls back to {what}: {cause}"
        )

    def _states_shown(self, context: Context) -> list[StateChange]:
        clock, transition = context.clock, self.transition
        with located(self.where.child("events")):
            events = [(clock.frame_at(time), state) for time, state in self.events]
        if events != sorted(events, key=lambda event: event[0]):
            raise self.error("events", "must be in order of time")
        with located(transition.where.child("duration")):
            duration = float(clock.frames_in(transition.duration))
        if duration < 0:
            raise transition.error("duration", "cannot be negative")
        with located(transition.where.child("ease")):
            ease = parse_ease(transition.ease)
        return blend_at(context.inputs.frame, self.state, events, duration, ease)

    def _latent(self, box: tuple[int, int], model: Model, context: Context) -> tuple[int, int]:
        shape, in_layout = model.shape, (box[X] / context.scale, box[Y] / context.scale)
        if isinstance(self.latent, Pattern):
            with located(self.where.child("latent")):
                how = "latent", model.digest
                latent = context.inputs.load(self.latent, how, partial(latent_size, model=model))
        else:
            latent = self.latent or context.latent or layout.default_latent(in_layout, shape)
        for key, size in (("latent", latent), ("window", self.window or latent)):
            if min(size) < shape.multiple:
                raise self.error(key, f"this model needs at least {shape.multiple} on each side")
        if shape.traits.is_flow and any(side % shape.multiple for side in latent):
            message = f"{shape.traits.title} needs each side to be a multiple of {shape.multiple}"
            raise self.error("latent", message)
        with located(self.where.child("latent")):
            checked_size(latent[X] * shape.scale, latent[Y] * shape.scale)
        return latent

    def _decoding(
        self,
        file: Pattern,
        ensemble: Ensemble,
        cache: ResultCache,
        latent: tuple[int, int],
        context: Context,
    ) -> PictureRequest:
        """The keys that only shape denoising play no part."""
        digest = context.inputs.load(file, "digest", cache.digest)
        setup = Setup(
            model=ensemble.model.digest,
            dtype=self.dtype,
            size=latent,
            wrap=context.wrap,
            window=latent,
            scheduler="euler",
            steps=0,
            init=None,
            strength=None,
            batch=1,
            given=digest,
        )
        finished = Denoising(setup, 0, Prompt(), Prompt(), 0.0)
        blend = LatentBlend(finished, (), "slerp", ensemble.vae.digest if ensemble.vae else None)
        return PictureRequest(ensemble, cache, blend, (), {digest: file.path}, {})

    def _request(
        self,
        ensemble: Ensemble,
        cache: ResultCache,
        latent: tuple[int, int],
        shown: list[StateChange],
        guides: dict[str, Part],
        context: Context,
    ) -> PictureRequest:
        model, vae = ensemble.model, ensemble.vae.digest if ensemble.vae else None
        shape, suited = model.shape, defaults(model.shape)
        scheduler, count = self.scheduler or suited.scheduler, self.steps or suited.steps
        if shape.traits.is_flow and scheduler != "euler":
            raise self.error("scheduler", f'{shape.traits.title} takes only "euler"')
        if count > (most := _most_steps(shape, scheduler)):
            raise self.error("steps", f"this model and scheduler take at most {most}")
        digest = self._file_to_start_from(cache, context)
        strength = (self.strength or (1.0 if self.inpaint else 0.8)) if self.init else None
        if strength and int(count * strength) < 1 and not shape.traits.is_flow:
            raise self.error(
                "strength", f"leaves none of the {count} steps; raise one or the other"
            )
        window = layout.window_for(latent, shape, self.window)
        visited = dict.fromkeys((self.state, *(name for _, name in self.events)))
        setup = Setup(
            model=model.digest,
            dtype=self.dtype,
            size=latent,
            wrap=context.wrap,
            window=window,
            scheduler=scheduler,
            steps=count,
            init=digest,
            strength=strength,
            batch=len(visited) if self.batch else 1,
            guides=() if digest else tuple((name, digest_of(p)) for name, p in guides.items()),
            controls=tuple(
                ControlSetup(control.digest, table.weight, table.start, table.end, table.mode)
                for table, control in zip(self.control, ensemble.controls, strict=True)
            ),
            loras=tuple((lora.digest, weight) for lora, weight in ensemble.loras),
            encoder=vae if self.init or (self.control and shape.traits.is_flow) else None,
            weights=self.weights,
        )
        files: dict[str, Path] = {}
        denoisings = {
            name: self._denoising(name, setup, shape, cache, files, context) for name in visited
        }
        start, moves = (
            denoisings[shown[0].state],
            [(denoisings[name], amount) for name, amount in shown[1:]],
        )
        while moves and moves[0][0] == start:
            moves.pop(0)
        batch = tuple(dict.fromkeys(denoisings.values())) if self.batch else ()
        if self.mix == "prompt":
            walk = tuple((other, round(amount, 9)) for other, amount in moves)
            blend = LatentBlend(msgspec.structs.replace(start, moves=walk), (), "slerp", vae)
        else:
            blend = LatentBlend(start, tuple(moves), self.mix, vae)
        return PictureRequest(ensemble, cache, blend, batch, files, guides)

    def _denoising(
        self,
        name: str,
        setup: Setup,
        shape: ModelShape,
        cache: ResultCache,
        files: dict[str, Path],
        context: Context,
    ) -> Denoising:
        """Adds the embeddings that it uses to `files`."""
        state = (self.states or {}).get(name, State())
        seed = self.seed if state.seed is None else state.seed
        if shape.family == "pixel":
            return Denoising(setup, seed, Prompt(), Prompt(), 0.0)
        changes = edits(state.prompt or "")
        added, avoided = changes or ([], [])

        def text(words: str | None, key: str, own_words: str | None, more: list[str]) -> Prompt:
            table: State | Diffusion = state
            if words is None and not getattr(state, key):
                table, words = self, own_words
            if not (pattern := getattr(table, key)):
                return Prompt(extended(words, more))
            if more:
                raise state.error("", f"words cannot be added to {key}; give the state its own")
            with located(table.where.child(key)):
                embedding_names(pattern.path, shape)
            digest = context.inputs.load(pattern, "digest", cache.digest)
            files[digest] = pattern.path
            return Prompt(embedding=digest)

        prompt = text(None if changes else state.prompt, "embedding", self.prompt, added)
        if prompt == Prompt():
            raise self.error("", "prompt or embedding is required for this model")
        negative = text(state.negative, "negative_embedding", self.negative, avoided)
        return Denoising(setup, seed, prompt, negative, self._guidance(state.guidance, shape))

    def _guidance(self, of_state: float | None, shape: ModelShape) -> float:
        """The state's own, else the fill's, else what suits the model."""
        if of_state is not None:
            return of_state
        return defaults(shape).guidance if self.guidance is None else self.guidance

    def _steerers(self, box: tuple[int, int], context: Context) -> _Steerers:
        guides, start, as_seen = Guides(box, context), None, None
        if self.init and self.init.picture:
            start = guides.colors(self.init.picture)
            as_seen = start.but(space=space_of(self.init.picture, context))
        elif image := self._init_image(context):
            start = image.read(context).but(extras=())
            is_raw = image.known_space(context.inputs, context.colors, context.working) == RAW
            as_seen = start.but(space=RAW) if is_raw else start
        level = guides.level(self.inpaint) if self.inpaint else None
        controls = [guides.control(control.picture) for control in self.control]
        return _Steerers(guides, start, as_seen, level, controls)

    def _init_image(self, context: Context) -> Image | None:
        """A movie plays. Of any other file, the first picture counts."""
        if not (self.init and (path := self.init.path)):
            return None
        with located(self.where.child("init_space")):
            if self.init_space:
                context.space(self.init_space)
        with located(self.init.where):
            context.inputs.image(path)
        return Image(
            path,
            part=None if is_movie(path.path) else 0,
            nonfinite="keep" if self.inpaint else "error",
            space=self.init_space,
            where=self.init.where,
        )

    def _guides(self, steerers: _Steerers, framing: Framing, ensemble: Ensemble) -> dict[str, Part]:
        guides, parts = steerers.guides, {}
        if steerers.as_seen:
            parts[INIT] = guides.color_part(steerers.as_seen, framing, not self._has_only_a_path)
        if steerers.level:
            parts[INPAINT] = guides.level_part(steerers.level, framing)
        for name, picture in zip(ensemble.control_parts, steerers.controls, strict=True):
            parts[name] = guides.color_part(picture, framing)
        return parts

    @property
    def _has_only_a_path(self) -> bool:
        """Whether its only guide is a file to start from, which need line up with no other."""
        return bool(self.init and self.init.path) and not (self.inpaint or self.control)

    def _file_to_start_from(self, cache: ResultCache, context: Context) -> str | None:
        """Such a guide is keyed by its contents and colours, as the cache's first entries are."""
        image = self._init_image(context)
        if not (image and self._has_only_a_path) or image.plays_movie:
            return None
        colors = context.colors
        space = image.known_space(context.inputs, colors, context.working)
        space = space or (context.working if image.file(context.inputs).is_float else SRGB)
        is_converted = space != RAW and colors.convert(space, SRGB)
        # A name can mean another space in another config, so some colours stand in for it.
        probes = [colors.convert_color(rgb, space, SRGB) for rgb in _PROBES if is_converted]
        numbers = " ".join(f"{number:.3f}" for probe in probes for number in probe)
        return f"{context.inputs.load(image.path, 'digest', cache.digest)} {numbers}"

    def _note_unused(self, model: Model, context: Context) -> None:
        shape, notify = model.shape, context.inputs.notify
        tables: list[Diffusion | State] = [self, *(self.states or {}).values()]
        for table in tables:
            changes = None if table is self else edits(table.prompt or "")
            avoided = changes[1] if changes else []
            negative = table.negative or table.negative_embedding or avoided
            guidance = self._guidance(table.guidance, shape)
            if shape.family == "pixel" and (table.prompt or table.embedding or negative):
                notify(
                    f"{model.name} is unconditional, so prompts have no effect; vary seed instead"
                )
            elif negative and not is_guided(shape, guidance):
                why = "unless guidance is above 1" if is_guided(shape, 2) else "in this model"
                notify(f"{self.where.key}: a negative has no effect {why}")
            if guidance > 1 and shape.traits.is_flow and not defaults(shape).guidance:
                notify(f"{self.where.key}: guidance has no effect in this model")

    def _fitted(self, picture: Picture, box: tuple[int, int], context: Context) -> Picture:
        own, notify = picture.display.size, context.inputs.notify
        framing = Framing(own, box, context.wrap)
        scales, stretches = framing.scales, framing.stretches
        sizes = "{}x{} to {}x{}".format(*own, *box)
        if stretches and max(scales) > _VISIBLE_STRETCH * min(scales):
            notify(
                f"{self.where.key} is stretched from {sizes}, since cutting it would leave a seam; "
                "give latent the layer's proportions"
            )
        if max(scales) >= _LARGE_ENLARGEMENT:
            notify(
                f"{self.where.key} is enlarged {max(scales):.3g} times, from {sizes}; "
                "a larger latent, or an upscaler, gives more detail"
            )
        return fitted(
            picture, box, "stretch" if stretches else "cover", "auto", context.edges(None)
        )


_PROBES = ((0.18, 0.18, 0.18), (0.6, 0.3, 0.2), (0.2, 0.6, 0.3), (0.3, 0.2, 0.6))


def _most_steps(shape: ModelShape, scheduler: Scheduler) -> int:
    if scheduler == "lcm":
        return int(shape.scheduler.get("original_inference_steps", 50))
    # With an offset, as many steps as were trained would start beyond the last of them.
    trained = int(shape.scheduler.get("num_train_timesteps", 1000))
    return trained if shape.family == "pixel" else trained - 1
