"""The autoencoder as a purely local function, so that its tiles join exactly.

Two kinds of layer look at the whole picture: group normalisation and attention. Run tile by tile,
they give each tile a colour of its own. Here they look at one survey of the picture instead, whose
findings every tile shares.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from diffusers import AutoencoderTiny
from diffusers.models.attention_processor import Attention
from diffusers.models.resnet import ResnetBlock2D
from diffusers.models.upsampling import Upsample2D
from torch.nn import functional

from ...base.errors import RenderError


def layers_of(vae: Any, decodes: bool) -> list[Any]:
    half = vae.decoder if decodes else vae.encoder
    if isinstance(vae, AutoencoderTiny):
        return [half]
    blocks = [half.mid_block, *half.up_blocks] if decodes else [*half.down_blocks, half.mid_block]
    layers = [vae.post_quant_conv if decodes else None, half.conv_in]
    for block in blocks:
        if not isinstance(block.resnets[0], ResnetBlock2D) or (
            block is not half.mid_block and hasattr(block, "attentions")
        ):
            raise RenderError(f"an autoencoder with a {type(block).__name__} cannot be tiled")
        layers += [block.resnets[0], *getattr(block, "attentions", ()), *block.resnets[1:]]
        layers += getattr(block, "upsamplers" if decodes else "downsamplers", None) or ()
    layers += [half.conv_norm_out, half.conv_act, half.conv_out]
    layers += [None if decodes else vae.quant_conv]
    return [layer for layer in layers if layer is not None]


def reach_of(layers: Sequence[Any], pixel: float) -> int:
    """How far a result looks, in latent pixels, when a pixel of the input is `pixel` of them."""
    reach = 0.0
    # The half of a tiny autoencoder is a sequence of plain layers.
    for layer in (inner for outer in layers for inner in getattr(outer, "layers", [outer])):
        pixel /= 2 if isinstance(layer, Upsample2D | torch.nn.Upsample) else 1
        convs = [part for part in layer.modules() if isinstance(part, torch.nn.Conv2d)]
        reach += pixel * sum(conv.kernel_size[0] // 2 for conv in convs)
        if any(conv.stride[0] == 2 for conv in convs):
            reach, pixel = reach + pixel, 2 * pixel
    return math.ceil(reach)


class _Pass:
    """One pass through the layers. It uses the survey's findings, or makes them if given none."""

    def __init__(self, given: Iterator[Any] | None) -> None:
        self._given = given
        self.found: list[Any] = []

    def through(self, layers: Sequence[Any], x: Any) -> Any:
        for layer in layers:
            if isinstance(layer, ResnetBlock2D):
                hidden = layer.conv1(layer.nonlinearity(self._normalized(layer.norm1, x)))
                hidden = layer.conv2(layer.nonlinearity(self._normalized(layer.norm2, hidden)))
                x = hidden + (x if layer.conv_shortcut is None else layer.conv_shortcut(x))
            elif isinstance(layer, Attention):
                x = x + self._attended(layer, x)
            else:
                x = (
                    self._normalized(layer, x)
                    if isinstance(layer, torch.nn.GroupNorm)
                    else layer(x)
                )
        return x

    def _normalized(self, norm: Any, x: Any) -> Any:
        if self._given:
            return torch.addcmul(next(self._given), x, next(self._given))
        # By channel first and in strips, as a float32 copy of all of it would set the peak.
        strips = x[0].chunk(8, 1)
        count = x.shape[2] * x.shape[3] * norm.num_channels / norm.num_groups

        def by_group(sums: Any) -> Any:
            groups = sums.reshape(norm.num_groups, -1)
            return (groups.sum(1, keepdim=True) / count).expand_as(groups).reshape(-1, 1, 1)

        mean = by_group(sum(strip.float().sum((1, 2)) for strip in strips))
        variance = by_group(sum((strip.float() - mean).square().sum((1, 2)) for strip in strips))
        scale = norm.weight[:, None, None] * torch.rsqrt(variance + norm.eps)
        self.found += [(norm.bias[:, None, None] - mean * scale).to(x.dtype), scale.to(x.dtype)]
        return torch.addcmul(self.found[-2], x, self.found[-1])

    def _attended(self, layer: Any, x: Any) -> Any:
        tokens = self._normalized(layer.group_norm, x).flatten(2).transpose(1, 2)

        def heads(projection: Any) -> Any:
            return projection(tokens).unflatten(2, (layer.heads, -1)).transpose(1, 2)

        if self._given:
            keys, values = next(self._given), next(self._given)
        else:
            keys, values = heads(layer.to_k), heads(layer.to_v)
            self.found += [keys, values]
        result = functional.scaled_dot_product_attention(heads(layer.to_q), keys, values)
        result = layer.to_out[0](result.transpose(1, 2).flatten(2))
        return result.transpose(1, 2).unflatten(2, x.shape[2:])


class SurveyPass(torch.nn.Module):
    """Gives the statistics, keys and values that the layers find in a survey of the picture."""

    def __init__(self, layers: Sequence[Any]) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(layers)

    def forward(self, x: Any) -> list[Any]:
        survey = _Pass(None)
        survey.through(self.layers, x)
        return survey.found


class TilePass(SurveyPass):
    """Runs the layers on one tile, with the findings of the survey."""

    def forward(self, x: Any, *findings: Any) -> list[Any]:
        return [_Pass(iter(findings)).through(self.layers, x)]
