"""Faster layers for 16-bit networks on CUDA.

cuDNN convolves channels-last tensors and torch normalises channels-first ones, so a stock network
spends much of its time transposing. These layers stay channels-last, and fuse what lies between
the convolutions. A layer of an unusual kind is left as it is.
"""

from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers.models import Transformer2DModel
from diffusers.models.activations import GEGLU
from diffusers.models.resnet import ResnetBlock2D
from torch.nn import functional

from ....backends.cuda import driver
from ....backends.cuda.module import Module
from ....backends.cuda.nvrtc import compile_cuda

_THREADS = 512
# Every block adds up all the blocks' moments, so there are only enough to fill a large card.
_BLOCKS_PER_SAMPLE = 128


def source(is_bfloat16: bool) -> str:
    return f"#define BFLOAT16 {is_bfloat16:d}\n{Path(__file__).with_suffix('.cu').read_text()}"


@cache
def _kernels(dtype: torch.dtype) -> Module:
    major, minor = torch.cuda.get_device_capability()
    return Module(compile_cuda(source(dtype == torch.bfloat16), major * 10 + minor))


def _argument(value: Any) -> int:
    if isinstance(value, float):
        return int(np.float32(value).view(np.int32))
    if isinstance(value, int):
        return value
    return 0 if value is None else value.data_ptr()


def _launch(name: str, grid: tuple[int, ...], *args: Any) -> None:
    driver.adopt_thread()
    stream = torch.cuda.current_stream().cuda_stream
    _kernels(args[0].dtype).launch(name, grid, _THREADS, stream, list(map(_argument, args)))


def _packed(x: Any) -> Any:
    return x.contiguous(memory_format=torch.channels_last)


def _normalized(norm: Any, x: Any, offset: Any = None, activate: bool = False) -> Any:
    """`offset` is (samples, channels), and is added first."""
    x = _packed(x)
    samples, channels, height, width = x.shape
    sizes = height * width, channels, norm.num_groups
    rows = _THREADS * 8 // channels
    grid = min(_BLOCKS_PER_SAMPLE, -(-height * width // (2 * rows))), samples
    sums = x.new_empty((samples, norm.num_groups, grid[0], 2), dtype=torch.float32)
    out = torch.empty_like(x)
    _launch("moments", grid, x, offset, sums, *sizes)
    tensors = x, offset, sums, norm.weight, norm.bias, out
    _launch("normalize", grid, *tensors, *sizes, float(norm.eps), activate)
    return out


def _norm(norm: Any, x: Any) -> Any:
    return _normalized(norm, x) if x.ndim == 4 else torch.nn.GroupNorm.forward(norm, x)


def _unbiased(conv: Any, x: Any) -> Any:
    return _packed(functional.conv2d(x, conv.weight, None, conv.stride, conv.padding))


def _resnet(block: Any, bias: Any, x: Any, temb: Any = None, **_: Any) -> Any:
    """`bias` is that of the second convolution and the shortcut together."""
    offset = block.conv1.bias.expand(len(x), -1)
    if block.time_emb_proj is not None:
        offset = block.time_emb_proj(functional.silu(temb)) + offset
    hidden = _unbiased(block.conv1, _normalized(block.norm1, x, activate=True))
    hidden = _unbiased(block.conv2, _normalized(block.norm2, hidden, offset.contiguous(), True))
    shortcut = _packed(x) if block.conv_shortcut is None else _unbiased(block.conv_shortcut, x)
    count = hidden.numel() // 8
    _launch("join", (-(-count // _THREADS),), hidden, shortcut, bias, count, len(bias) // 8)
    return hidden


def _geglu(layer: Any, x: Any) -> Any:
    both = layer.proj(x)
    out = both.new_empty((*both.shape[:-1], both.shape[-1] // 2))
    count = out.numel() // 8
    _launch("gate", (-(-count // _THREADS),), both, out, count, out.shape[-1] // 8)
    return out


def _transformer(model: Any, x: Any, encoder_hidden_states: Any, **_: Any) -> tuple[Any]:
    def projected(layer: Any, tokens: Any) -> Any:
        return functional.linear(tokens, layer.weight.flatten(1), layer.bias)

    tokens = projected(model.proj_in, model.norm(x).permute(0, 2, 3, 1).flatten(1, 2))
    for block in model.transformer_blocks:
        tokens = block(tokens, encoder_hidden_states=encoder_hidden_states)
    return (projected(model.proj_out, tokens).unflatten(1, x.shape[2:]).permute(0, 3, 1, 2) + x,)


def _fits(norm: Any) -> bool:
    return (
        type(norm) is torch.nn.GroupNorm
        and norm.affine
        and norm.num_channels % 8 == 0
        and norm.num_channels <= 8 * _THREADS
        and norm.num_groups <= _THREADS
    )


def _is_plain(block: Any) -> bool:
    return (
        _fits(block.norm1)
        and _fits(block.norm2)
        and isinstance(block.nonlinearity, torch.nn.SiLU)
        and block.time_embedding_norm in ("default", "group")
        and block.output_scale_factor == 1
        and not (block.up or block.down or block.skip_time_act)
    )


def fuse(network: Any) -> Any:
    if network.dtype == torch.float32:
        return network
    torch.nn.Module.to(network, memory_format=torch.channels_last)
    for layer in network.modules():
        if _fits(layer):
            layer.forward = partial(_norm, layer)
        elif type(layer) is ResnetBlock2D and _is_plain(layer):
            extra = getattr(layer.conv_shortcut, "bias", None)
            bias = layer.conv2.bias if extra is None else layer.conv2.bias + extra
            layer.forward = partial(_resnet, layer, bias)
        elif type(layer) is GEGLU and layer.proj.out_features % 16 == 0:
            layer.forward = partial(_geglu, layer)
        elif type(layer) is Transformer2DModel and layer.is_input_continuous:
            layer.forward = partial(_transformer, layer)
    return network
