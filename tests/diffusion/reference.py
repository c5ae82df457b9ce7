"""What diffusers' own pipelines make."""

import numpy as np


def pipeline_in(folder, scheduler="DDIMScheduler", cls="DiffusionPipeline", parts=None, **changes):
    """A transformer keeps its own scheduler."""
    import diffusers

    pipeline = getattr(diffusers, cls).from_pretrained(folder, **parts or {})
    if scheduler and hasattr(pipeline, "unet"):
        config = dict(pipeline.scheduler.config) | {"clip_sample": False} | changes
        config.pop("_use_default_values", None)
        pipeline.scheduler = getattr(diffusers, scheduler).from_config(config)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def drawn(pipeline, seed=5, steps=3, output_type="np", **keys):
    """From 0 to 255; or the latent."""
    import torch

    generator = torch.Generator("cpu").manual_seed(seed)
    images = pipeline(
        generator=generator, num_inference_steps=steps, output_type=output_type, **keys
    ).images
    return images[0] * 255 if output_type == "np" else images


def decoded(pipeline, latent):
    import torch

    with torch.no_grad():
        config = pipeline.vae.config
        image = pipeline.vae.decode(latent / config.scaling_factor + (config.shift_factor or 0))[0]
    return (image[0] / 2 + 0.5).clamp(0, 1).permute(1, 2, 0).numpy() * 255


def codes_apart(found, expected):
    assert found.shape == expected.shape
    assert expected.std() > 5, "a flat picture would prove nothing"
    return np.abs(found - expected).max()


def held_bytes(network):
    """Of the tensors that really hold its weights."""
    return sum(
        getattr(tensor, name).nbytes if name else tensor.nbytes
        for tensor in network.parameters()
        for name in getattr(tensor, "__tensor_flatten__", lambda: [[None]])()[0]
    )
