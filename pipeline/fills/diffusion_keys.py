"""The keys of a diffusion fill."""

from pathlib import Path
from typing import Annotated, Any, Literal

from ..base.errors import suggestion
from ..base.limits import MAX_CONTROLS, MAX_LORAS
from ..diffusion.cache import CacheMode
from ..diffusion.ensemble import WeightFormat
from ..diffusion.keys import (
    Dtype,
    Scheduler,
)
from ..diffusion.locate import SD_1_5, ModelName
from ..diffusion.states import (
    IDLE,
    Guidance,
    Seed,
    State,
    Transition,
)
from ..diffusion.tables import ControlNet, Lora, Upscaler
from ..language.paths import Pattern
from ..language.values import Above, Range, Size
from ..picture.keys import Mask, PathOrPicture
from .base import Fill


class DiffusionKeys(Fill, frozen=True):
    """What a job says of a diffusion fill."""

    model: ModelName = ModelName(SD_1_5, Path(SD_1_5))
    """A folder, a single file, or a name on the Hugging Face hub."""
    config: ModelName | None = None
    """For a single file: the folder or hub name of the model that it was tuned from."""
    revision: str | None = None
    """A branch, tag or commit of `model` on the hub. By default the main branch."""
    allow_pickle: bool = False
    """Accept `.bin`, `.ckpt`, `.pt` and `.pth` weights."""
    prompt: str | None = None
    """What passes a text encoder's length is left out, with a notice."""
    negative: str | None = None
    """What to steer away from."""
    embedding: Pattern | None = None
    """A file in the place of `prompt`."""
    negative_embedding: Pattern | None = None
    """A file in the place of `negative`."""
    seed: Seed = 0
    """Of the starting noise."""
    steps: Annotated[int, Range(1, 1000)] | None = None
    """By default, what suits the [model](diffusion.md#models)."""
    guidance: Guidance | None = None
    """By default, what suits the model. At 1 or less the negative is not run."""
    scheduler: Scheduler | None = None
    """By default `ddim`; `lcm` for LCM. Transformers take only `euler`."""
    latent: Size | Pattern | None = None
    """Its [size](diffusion.md#sizes); or a [file](diffusion.md#latents-as-files) to decode."""
    window: Size | None = None
    """The most that is denoised [at once](diffusion.md#large-fills), in latent pixels."""
    dtype: Dtype = "auto"
    """`auto` is 16 bits on CUDA, and float32 elsewhere."""
    weights: WeightFormat | None = None
    """Holds the denoiser's weights in [fewer bits](diffusion.md#weights-of-8-and-4-bits)."""
    compile: bool = False
    """Runs the denoiser's attention blocks through `torch.compile`."""
    lora: tuple[Lora, ...] = ()
    """Changes to the model's weights."""
    control: tuple[ControlNet, ...] = ()
    """ControlNets, each with the picture that it follows."""
    vae: ModelName | None = None
    """An autoencoder in the place of the model's own."""
    upscaler: Upscaler | None = None
    """Enlarges the picture, if the layer is larger than it."""
    init: PathOrPicture | None = None
    """A picture to start from."""
    inpaint: Mask | None = None
    """Where this is white, `init` is repainted. Elsewhere it stays as it is."""
    init_space: str | None = None
    """The colour space of an `init` that is a path, as an image's `space`."""
    strength: Annotated[float, Above(0), Range(0, 1)] | None = None
    """The share of the steps that is run on `init`. By default 0.8, or 1 with `inpaint`."""
    states: dict[str, State] | None = None
    """Other [states](diffusion.md#states) than `idle`, by their names."""
    state: str = IDLE
    """The one that is shown until the first event."""
    events: tuple[tuple[Any, str], ...] = ()
    """Times, each with the state that begins then."""
    transition: Transition = Transition()
    """How it moves from one state to the next."""
    mix: Literal["slerp", "lerp", "prompt"] = "slerp"
    """How a transition mixes finished latents. `prompt` denoises each frame of it instead."""
    batch: bool = False
    """Denoises all the states that the events visit together."""
    cache: CacheMode = "disk"
    """`memory` keeps results for the process, and `off` for one job."""
    fallback: Literal["error", "smaller", "noise"] = "error"
    """What to do if the picture [cannot be made](diffusion.md#memory-and-fallbacks)."""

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
        if isinstance(self.latent, Pattern) and self.latent.path.suffix.lower() != ".safetensors":
            raise self.error("latent", "expected [width, height], or a .safetensors file")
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
