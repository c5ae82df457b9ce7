from pathlib import Path
from typing import Annotated, Any, Literal

from ...backends.errors import OutOfMemory
from ..base.errors import located, suggestion
from ..base.limits import checked_size
from ..base.region import Region, X, Y
from ..color.space import RAW, SRGB
from ..diffusion import layout
from ..diffusion.cache import CacheMode, ResultCache
from ..diffusion.inputs import StartingPicture, embedding_names
from ..diffusion.keys import (
    Denoising,
    Dtype,
    LatentBlend,
    Prompt,
    Scheduler,
    Setup,
    defaults,
    is_guided,
)
from ..diffusion.locate import SD_1_5, ModelChoice, ModelName
from ..diffusion.mixing import LatentMix
from ..diffusion.model import Model, ModelShape
from ..diffusion.provider import UNUSABLE, DiffusionProvider, DiffusionSource
from ..diffusion.request import PictureRequest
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
from ..graph.makers import format_of
from ..graph.nodes import Stored
from ..language.easing import parse_ease
from ..language.paths import Pattern
from ..language.values import Above, Range, Size
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.scaling import fitted
from .base import Fill
from .image import Image
from .noise import Noise

# Beyond these, a picture looks soft or distorted.
_LARGE_ENLARGEMENT, _VISIBLE_STRETCH = 4.0, 1.03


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
    latent: Size | None = None
    window: Size | None = None
    dtype: Dtype = "auto"
    init: Pattern | None = None
    init_space: str | None = None
    strength: Annotated[float, Above(0), Range(0, 1)] | None = None
    states: dict[str, State] | None = None
    state: str = IDLE
    events: tuple[tuple[Any, str], ...] = ()
    transition: Transition = Transition()
    mix: LatentMix = "slerp"
    batch: bool = False
    cache: CacheMode = "disk"
    fallback: Literal["error", "smaller", "noise"] = "error"

    def __post_init__(self) -> None:
        for table in (self, *(self.states or {}).values()):
            for words, file in (("prompt", "embedding"), ("negative", "negative_embedding")):
                if getattr(table, words) is not None and getattr(table, file):
                    raise table.error(file, f"stands in for {words}; drop one of the keys")
        for key in ("strength", "init_space"):
            if getattr(self, key) is not None and not self.init:
                raise self.error(key, "needs init, the picture to start from")
        if IDLE in (self.states or ()):
            raise self.error("states", "idle is the fill's own prompt and cannot be redefined")
        names = [IDLE, *(self.states or ())]
        for key, name in (("state", self.state), *(("events", name) for _, name in self.events)):
            if name not in names:
                raise self.error(key, f"there is no state {name}: {suggestion(name, names)}")

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        box, shown = size or context.size, self._states_shown(context)
        provider = DiffusionProvider.of(context.inputs.environment)
        cache = provider.cache(self.cache)
        choice = ModelChoice(self.model, self.config, self.revision, self.allow_pickle)
        try:
            with located(self.where.child("model")):
                model = provider.model(choice, self.cache)
        except UNUSABLE as error:
            return self._noise(error, box, context)
        self._note_unused(model, context)
        latent = asked = self._latent(box, model.shape, context)
        request = self._request(model, cache, latent, shown, context)
        first_obstacle = obstacle = provider.obstacle(request)
        while obstacle:
            shrinks = self.fallback == "smaller" and isinstance(obstacle, OutOfMemory)
            if not (shrinks and (less := layout.smaller(latent, model.shape))):
                return self._noise(obstacle, box, context)
            request = self._request(model, cache, latent := less, shown, context)
            obstacle = provider.obstacle(request)
        files = context.inputs.used.snapshots.copy()
        source = DiffusionSource(provider, request, files)
        if latent != asked:
            what = "a latent of {}x{}".format(*latent)
            source = DiffusionSource(
                provider, request, files, lambda: self._degrade(what, first_obstacle, context)
            )
        provider.reserve(request)
        window, format = Region.of_size(*request.size), format_of("uint16", 3, False)
        node = Stored(window, True, f"diffusion {model.name}", format, source)
        picture = context.converted(Picture(node, window, SRGB, False), context.working)
        return self._fitted(picture, box, context)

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

    def _latent(self, box: tuple[int, int], shape: ModelShape, context: Context) -> tuple[int, int]:
        in_layout = box[X] / context.scale, box[Y] / context.scale
        latent = self.latent or context.latent or layout.default_latent(in_layout, shape)
        for key, size in (("latent", latent), ("window", self.window or latent)):
            if min(size) < shape.multiple:
                raise self.error(key, f"this model needs at least {shape.multiple} on each side")
        with located(self.where.child("latent")):
            checked_size(latent[X] * shape.scale, latent[Y] * shape.scale)
        return latent

    def _request(
        self,
        model: Model,
        cache: ResultCache,
        latent: tuple[int, int],
        shown: list[StateChange],
        context: Context,
    ) -> PictureRequest:
        shape, suited = model.shape, defaults(model.shape)
        scheduler, count = self.scheduler or suited.scheduler, self.steps or suited.steps
        if count > (most := _most_steps(shape, scheduler)):
            raise self.error("steps", f"this model and scheduler take at most {most}")
        init, digest = self._init(cache, context)
        strength = (self.strength or 0.8) if init else None
        if strength and int(count * strength) < 1:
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
        return PictureRequest(
            model, cache, LatentBlend(start, tuple(moves), self.mix), batch, files, init
        )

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

    def _init(
        self, cache: ResultCache, context: Context
    ) -> tuple[StartingPicture | None, str | None]:
        if not self.init:
            return None, None
        with located(self.where.child("init")):
            file = context.inputs.image(self.init).file
        with located(self.where.child("init_space")):
            stated = context.space(self.init_space) if self.init_space else None
        space = stated or Image(self.init).known_space(
            context.inputs, context.colors, context.working
        )
        space = space or (context.working if file.is_float else SRGB)
        steps = context.colors.convert(space, SRGB) if space != RAW else ()
        # A name can mean another space in another config, so some colours stand in for it.
        probes = [context.colors.convert_color(rgb, space, SRGB) for rgb in _PROBES if steps]
        colors = " ".join(f"{number:.3f}" for probe in probes for number in probe)
        digest = context.inputs.load(self.init, "digest", cache.digest)
        return StartingPicture(file, steps), f"{digest} {colors}"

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
                why = "in this model" if shape.guidance_width else "unless guidance is above 1"
                notify(f"{self.where.key}: a negative has no effect {why}")

    def _fitted(self, picture: Picture, box: tuple[int, int], context: Context) -> Picture:
        """Cut to cover the box, unless that would cut an axis that wraps."""
        own, notify = picture.display.size, context.inputs.notify
        scales = [box[axis] / own[axis] for axis in (X, Y)]
        stretches = any(context.wrap[axis] and scales[axis] < max(scales) for axis in (X, Y))
        sizes = "{}x{} to {}x{}".format(*own, *box)
        if stretches and max(scales) > _VISIBLE_STRETCH * min(scales):
            notify(
                f"{self.where.key} is stretched from {sizes}, since cutting it would leave a seam; "
                "give latent the layer's proportions"
            )
        if max(scales) >= _LARGE_ENLARGEMENT:
            notify(
                f"{self.where.key} is enlarged {max(scales):.3g} times, from {sizes}; "
                "a larger latent gives more detail"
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
