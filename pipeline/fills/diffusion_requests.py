"""Turns a diffusion fill's keys into what it asks of the provider."""

from functools import partial
from pathlib import Path

import msgspec

from ..base.errors import Where, located
from ..base.limits import checked_size
from ..base.region import X, Y
from ..diffusion import layout
from ..diffusion.addons import AddOn, AddOnChoice, AddOnKind, check_controlnet, with_autoencoder
from ..diffusion.cache import ResultCache
from ..diffusion.ensemble import Ensemble
from ..diffusion.inputs import embedding_names
from ..diffusion.keys import (
    ControlSetup,
    Denoising,
    LatentBlend,
    Prompt,
    Scheduler,
    Setup,
    defaults,
    is_guided,
)
from ..diffusion.latent_files import latent_size
from ..diffusion.locate import ModelChoice, ModelName
from ..diffusion.model import Model, ModelShape
from ..diffusion.provider import DiffusionProvider
from ..diffusion.request import PictureRequest
from ..diffusion.states import (
    State,
    StateChange,
    blend_at,
    edits,
    extended,
)
from ..diffusion.upscaler import Upscaling
from ..graph.terms import digest_of
from ..language.easing import parse_ease
from ..language.paths import Pattern
from ..picture.context import Context
from .diffusion_guides import Guides
from .diffusion_keys import DiffusionKeys


def ensemble_of(keys: DiffusionKeys, provider: DiffusionProvider) -> Ensemble:
    decodes = isinstance(keys.latent, Pattern)
    choice = ModelChoice(keys.model, keys.config, keys.revision, keys.allow_pickle, decodes)
    with located(keys.where.child("model")):
        model = provider.model(choice, keys.cache)
    shape = model.shape
    for key in ("lora", "control", "vae") if shape.family == "pixel" else ():
        if getattr(keys, key):
            raise keys.error(key, f"{shape.traits.title} takes none")
    if shape.inpaints and not (keys.inpaint or decodes):
        raise keys.error(
            "model",
            f"{model.name} is an inpainting model, from {2 * shape.channels + 1} channels to "
            f"{shape.channels}; give it init and inpaint",
        )

    def found(kind: AddOnKind, name: ModelName, where: Where) -> AddOn:
        with located(where):
            return provider.add_on(AddOnChoice(kind, name, keys.allow_pickle), keys.cache)

    vae = found("vae", keys.vae, keys.where.child("vae")) if keys.vae else None
    if vae:
        with located(keys.where.child("vae")):
            model = with_autoencoder(model, vae)
    if decodes:
        return Ensemble(model, vae=vae)
    loras = [(found("lora", each.path, each.where), each.weight) for each in keys.lora]
    controls = [found("control", each.model, each.where) for each in keys.control]
    for table, control in zip(keys.control, controls, strict=True):
        with located(table.where):
            check_controlnet(control, table.mode, model)
    acting = tuple((lora, weight) for lora, weight in loras if weight)
    return Ensemble(model, acting, tuple(controls), vae, keys.weights, keys.compile)


def upscaling_of(keys: DiffusionKeys, provider: DiffusionProvider) -> Upscaling | None:
    if not (table := keys.upscaler):
        return None
    with located(table.where):
        return Upscaling(provider.upscaler(table.path, keys.cache), table.tile, table.margin)


def watch_add_ons(keys: DiffusionKeys, context: Context) -> None:
    """Even those that are missing or damaged, as a LoRA is while its training writes it."""
    names = [keys.vae, keys.upscaler.path if keys.upscaler else None]
    names += [lora.path for lora in keys.lora] + [control.model for control in keys.control]
    for name in names:
        if name and not name.on_hub:
            for path in (name.path, *name.path.glob("*.safetensors")):
                context.inputs.files.lookout.note(path)


def states_shown(keys: DiffusionKeys, context: Context) -> list[StateChange]:
    clock, transition = context.clock, keys.transition
    with located(keys.where.child("events")):
        events = [(clock.frame_at(time), state) for time, state in keys.events]
    if events != sorted(events, key=lambda event: event[0]):
        raise keys.error("events", "must be in order of time")
    with located(transition.where.child("duration")):
        duration = float(clock.frames_in(transition.duration))
    if duration < 0:
        raise transition.error("duration", "cannot be negative")
    with located(transition.where.child("ease")):
        ease = parse_ease(transition.ease)
    return blend_at(context.inputs.frame, keys.state, events, duration, ease)


def latent_of(
    keys: DiffusionKeys, box: tuple[int, int], model: Model, context: Context
) -> tuple[int, int]:
    shape, in_layout = model.shape, (box[X] / context.scale, box[Y] / context.scale)
    if isinstance(keys.latent, Pattern):
        with located(keys.where.child("latent")):
            how = "latent", model.digest
            latent = context.inputs.load(keys.latent, how, partial(latent_size, model=model))
    else:
        latent = keys.latent or context.latent or layout.default_latent(in_layout, shape)
    for key, size in (("latent", latent), ("window", keys.window or latent)):
        if min(size) < shape.multiple:
            raise keys.error(key, f"this model needs at least {shape.multiple} on each side")
    if shape.traits.is_flow and any(side % shape.multiple for side in latent):
        message = f"{shape.traits.title} needs each side to be a multiple of {shape.multiple}"
        raise keys.error("latent", message)
    with located(keys.where.child("latent")):
        checked_size(latent[X] * shape.scale, latent[Y] * shape.scale)
    return latent


def decoding_request(
    keys: DiffusionKeys,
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
        dtype=keys.dtype,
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


def denoising_request(
    keys: DiffusionKeys,
    ensemble: Ensemble,
    cache: ResultCache,
    latent: tuple[int, int],
    shown: list[StateChange],
    guides: Guides,
    context: Context,
) -> PictureRequest:
    model, vae = ensemble.model, ensemble.vae.digest if ensemble.vae else None
    shape, suited = model.shape, defaults(model.shape)
    scheduler, count = keys.scheduler or suited.scheduler, keys.steps or suited.steps
    if shape.traits.is_flow and scheduler != "euler":
        raise keys.error("scheduler", f'{shape.traits.title} takes only "euler"')
    if count > (most := _most_steps(shape, scheduler)):
        raise keys.error("steps", f"this model and scheduler take at most {most}")
    digest, parts = guides.file_key(cache), guides.parts(latent, ensemble)
    strength = (keys.strength or (1.0 if keys.inpaint else 0.8)) if keys.init else None
    if strength and int(count * strength) < 1 and not shape.traits.is_flow:
        raise keys.error("strength", f"leaves none of the {count} steps; raise one or the other")
    window = layout.window_for(latent, shape, keys.window)
    visited = dict.fromkeys((keys.state, *(name for _, name in keys.events)))
    setup = Setup(
        model=model.digest,
        dtype=keys.dtype,
        size=latent,
        wrap=context.wrap,
        window=window,
        scheduler=scheduler,
        steps=count,
        init=digest,
        strength=strength,
        batch=len(visited) if keys.batch else 1,
        guides=() if digest else tuple((name, digest_of(p)) for name, p in parts.items()),
        controls=tuple(
            ControlSetup(control.digest, table.weight, table.start, table.end, table.mode)
            for table, control in zip(keys.control, ensemble.controls, strict=True)
        ),
        loras=tuple((lora.digest, weight) for lora, weight in ensemble.loras),
        encoder=vae if keys.init or (keys.control and shape.traits.is_flow) else None,
        weights=keys.weights,
    )
    files: dict[str, Path] = {}
    denoisings = {
        name: _denoising(keys, name, setup, shape, cache, files, context) for name in visited
    }
    start, moves = (
        denoisings[shown[0].state],
        [(denoisings[name], amount) for name, amount in shown[1:]],
    )
    while moves and moves[0][0] == start:
        moves.pop(0)
    batch = tuple(dict.fromkeys(denoisings.values())) if keys.batch else ()
    if keys.mix == "prompt":
        walk = tuple((other, round(amount, 9)) for other, amount in moves)
        blend = LatentBlend(msgspec.structs.replace(start, moves=walk), (), "slerp", vae)
    else:
        blend = LatentBlend(start, tuple(moves), keys.mix, vae)
    return PictureRequest(ensemble, cache, blend, batch, files, parts)


def _denoising(
    keys: DiffusionKeys,
    name: str,
    setup: Setup,
    shape: ModelShape,
    cache: ResultCache,
    files: dict[str, Path],
    context: Context,
) -> Denoising:
    """Adds the embeddings that it uses to `files`."""
    state = (keys.states or {}).get(name, State())
    seed = keys.seed if state.seed is None else state.seed
    if shape.family == "pixel":
        return Denoising(setup, seed, Prompt(), Prompt(), 0.0)
    changes = edits(state.prompt or "")
    added, avoided = changes or ([], [])

    def text(words: str | None, key: str, own_words: str | None, more: list[str]) -> Prompt:
        table: State | DiffusionKeys = state
        if words is None and not getattr(state, key):
            table, words = keys, own_words
        if not (pattern := getattr(table, key)):
            return Prompt(extended(words, more))
        if more:
            raise state.error("", f"words cannot be added to {key}; give the state its own")
        with located(table.where.child(key)):
            embedding_names(pattern.path, shape)
        digest = context.inputs.load(pattern, "digest", cache.digest)
        files[digest] = pattern.path
        return Prompt(embedding=digest)

    prompt = text(None if changes else state.prompt, "embedding", keys.prompt, added)
    if prompt == Prompt():
        raise keys.error("", "prompt or embedding is required for this model")
    negative = text(state.negative, "negative_embedding", keys.negative, avoided)
    return Denoising(setup, seed, prompt, negative, _guidance(keys, state.guidance, shape))


def _guidance(keys: DiffusionKeys, of_state: float | None, shape: ModelShape) -> float:
    """The state's own, else the fill's, else what suits the model."""
    if of_state is not None:
        return of_state
    return defaults(shape).guidance if keys.guidance is None else keys.guidance


def tell_of_unused_keys(keys: DiffusionKeys, model: Model, context: Context) -> None:
    shape, notify = model.shape, context.inputs.notify
    tables: list[DiffusionKeys | State] = [keys, *(keys.states or {}).values()]
    for table in tables:
        changes = None if table is keys else edits(table.prompt or "")
        avoided = changes[1] if changes else []
        negative = table.negative or table.negative_embedding or avoided
        guidance = _guidance(keys, table.guidance, shape)
        if shape.family == "pixel" and (table.prompt or table.embedding or negative):
            notify(f"{model.name} is unconditional, so prompts have no effect; vary seed instead")
        elif negative and not is_guided(shape, guidance):
            why = "unless guidance is above 1" if is_guided(shape, 2) else "in this model"
            notify(f"{keys.where.key}: a negative has no effect {why}")
        if guidance > 1 and shape.traits.is_flow and not defaults(shape).guidance:
            notify(f"{keys.where.key}: guidance has no effect in this model")


def _most_steps(shape: ModelShape, scheduler: Scheduler) -> int:
    if scheduler == "lcm":
        return int(shape.scheduler.get("original_inference_steps", 50))
    # With an offset, as many steps as were trained would start beyond the last of them.
    trained = int(shape.scheduler.get("num_train_timesteps", 1000))
    return trained if shape.family == "pixel" else trained - 1
