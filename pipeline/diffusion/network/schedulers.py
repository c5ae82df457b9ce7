"""diffusers' schedulers, set up as its pipelines set them up."""

from collections.abc import Sequence
from typing import Any

import diffusers

from ...base.errors import RenderError
from ..keys import Scheduler, Setup
from ..model import ModelShape
from .loading import quietly

_DPM = {"algorithm_type": "dpmsolver++", "solver_type": "midpoint"}
_CLASSES: dict[Scheduler, tuple[str, dict[str, Any]]] = {
    "ddim": ("DDIMScheduler", {}),
    "ddpm": ("DDPMScheduler", {}),
    "euler": ("EulerDiscreteScheduler", {}),
    "euler-a": ("EulerAncestralDiscreteScheduler", {}),
    "heun": ("HeunDiscreteScheduler", {}),
    "dpm++": ("DPMSolverMultistepScheduler", _DPM | {"use_karras_sigmas": False}),
    "dpm++-karras": ("DPMSolverMultistepScheduler", _DPM | {"use_karras_sigmas": True}),
    "unipc": ("UniPCMultistepScheduler", {}),
    "pndm": ("PNDMScheduler", {}),
    "lcm": ("LCMScheduler", {}),
}


def scheduled(setup: Setup, shape: ModelShape) -> tuple[Any, Sequence[Any]]:
    """A scheduler, and the timesteps that are left to take. They stay on the CPU."""
    name, changes = _CLASSES[setup.scheduler]
    config = shape.scheduler | changes
    consistency = shape.pipeline.startswith("LatentConsistency")
    if shape.family != "pixel":
        # Clipping is for pixels, but is DDIM's default; and early models misstate both keys.
        config = {"clip_sample": False} | config
        if shape.family == "sd" and not consistency:
            config |= {"clip_sample": False, "steps_offset": 1}
    try:
        with quietly():
            scheduler = getattr(diffusers, name).from_config(config)
        if setup.strength and consistency and setup.scheduler == "lcm":
            scheduler.set_timesteps(setup.steps, strength=setup.strength)
            return scheduler, scheduler.timesteps
        scheduler.set_timesteps(setup.steps)
    except (ValueError, NotImplementedError) as error:
        raise RenderError(f"the {setup.scheduler} scheduler cannot run this: {error}") from None
    skipped = (setup.steps - int(setup.steps * (setup.strength or 1))) * scheduler.order
    if hasattr(scheduler, "set_begin_index"):
        scheduler.set_begin_index(skipped)
    return scheduler, scheduler.timesteps[skipped:]
