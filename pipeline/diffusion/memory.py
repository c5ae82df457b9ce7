"""Estimates what a network takes, for devices whose allocator cannot be given a limit."""

import math

from .keys import is_guided
from .layout import SURVEY, decodes_whole, group_size
from .request import PictureRequest

# How many tensors of the largest layer's size are alive at the peak; see docs/diffusion.md.
_DENOISER_TENSORS, _DECODER_TENSORS = 40, 6
# Noise, prediction and a multistep scheduler's history, in float32.
_LATENT_COPIES = 12


def share_of_cap(cap: int, request: PictureRequest) -> int:
    """What is left of the user's cap when the frames have their part, and the picture."""
    return cap - max(min(cap // 4, 1 << 30), cap // 8) - request.result_bytes


def least_bytes(request: PictureRequest) -> int:
    """What it takes even with no network: a copy while it is read, and an upscaler's sums."""
    is_upscaled = request.upscaling and not request.cache.has(request.key)
    return request.result_bytes * (4 if is_upscaled else 1)


def host_bytes(request: PictureRequest) -> int:
    """The picture as it is put together, cached and written to disk; and the guides."""
    # Each is held in float32, as it is rendered and as the network takes it.
    guides = 4 * len(request.guides)
    return (3 + guides) * request.picture_bytes + request.cache.memory_limit


def working_bytes(request: PictureRequest, element_bytes: int) -> int:
    shape, setup = request.model.shape, request.setup
    area, window = math.prod(setup.size), math.prod(setup.window)
    windows = 1 if setup.window == setup.size and not any(setup.wrap) else group_size(setup.window)
    samples = windows * _samples_per_window(request)
    denoiser = samples * window * shape.denoiser_width * element_bytes * _DENOISER_TENSORS
    # A ControlNet runs before the denoiser, and leaves its results beside the denoiser's own.
    denoiser += denoiser * len(setup.controls) // 2
    # A tile with its halo is about as large as the survey.
    decoded = area if decodes_whole(setup.size, setup.wrap, shape) else SURVEY**2 * 1.1
    decoder = decoded * shape.scale**2 * shape.decoder_width * _DECODER_TENSORS
    decoder *= 4 if shape.upcasts else element_bytes
    denoiser, decoder = 0 if setup.given else denoiser, 0 if request.wants_latent else decoder
    return int(max(denoiser, decoder)) + area * shape.channels * 4 * _LATENT_COPIES * setup.batch


def attention_bytes(request: PictureRequest) -> int:
    """For a device that writes out attention's scores and their softmax, with eight heads."""
    # Only Stable Diffusion 1 and 2 attend at the latent's full resolution.
    tokens = math.prod(request.setup.window) // (1 if request.model.shape.family == "sd" else 4)
    return 2 * 8 * _samples_per_window(request) * tokens**2 * 4


def _samples_per_window(request: PictureRequest) -> int:
    """A guided state is run twice: with its negative, and with its prompt."""
    guidances = (denoising.walked_guidance for denoising in request.blend.denoisings)
    guided = any(is_guided(request.model.shape, guidance) for guidance in guidances)
    return request.setup.batch * (2 if guided else 1)
