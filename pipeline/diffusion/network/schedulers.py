"""diffusers' schedulers, set up as its pipelines set them up."""

from collections.abc import Sequence
from typing import Any

import diffusers

from ...base.errors import RenderError
from ..keys import Scheduler, Setup
from .adapters import Adapter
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


def scheduled(setup: Setup, adapter: Adapter) -> tuple[Any, Sequence[Any]]:
    """A scheduler, and the timesteps that are left to take. They stay on the CPU."""
    shape, is_flow = adapter.shape, adapter.shape.traits.is_flow
    name, changes = (
        ("FlowMatchEulerDiscreteScheduler", {}) if is_flow else _CLASSES[setup.scheduler]
    )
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
        scheduler.set_timesteps(setup.steps, **adapter.schedule(setup))
    except (ValueError, NotImplementedError) as error:
        raise RenderError(f"the {setup.scheduler} scheduler cannot run this: {error}") from None
    taken = setup.steps * (setup.strength or 1)
    # The pipelines of transformers round a part of a step up, and the others round it down.
    skipped = (int(setup.steps - taken) if is_flow else setup.steps - int(taken)) * scheduler.order
    if hasattr(scheduler, "set_begin_index"):
        scheduler.set_begin_index(skipped)
    return scheduler, scheduler.timesteps[skipped:]
