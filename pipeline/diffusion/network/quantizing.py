"""Holds a network's weights in 8 or 4 bits, through torchao."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from ..ensemble import WeightFormat

# With their scales: fp8 has one for each row, and NVFP4 a byte for every 16 numbers.
BYTES_A_NUMBER: dict[WeightFormat, float] = {"fp8": 1.0, "nvfp4": 0.5 + 1 / 16}
# The first generations of NVIDIA's cards whose matrix units take each format.
_CAPABILITIES: dict[WeightFormat, tuple[int, int]] = {"fp8": (8, 9), "nvfp4": (10, 0)}
_ALIGNMENT = 16


def is_quantized(name: str, shape: Sequence[int]) -> bool:
    """The layers outside a network's blocks are few, and the most sensitive to rounding."""
    is_aligned = len(shape) > 1 and shape[0] % _ALIGNMENT == shape[1] % _ALIGNMENT == 0
    return is_aligned and "block" in name and name.endswith(".weight")


def has_matrix_units(format: WeightFormat, device: Any, dtype: Any) -> bool:
    if device.type != "cuda" or dtype != torch.bfloat16:
        return False
    return bool(torch.cuda.get_device_capability(device) >= _CAPABILITIES[format])


def _recipe(format: WeightFormat, multiplies: bool) -> Any:
    """If it `multiplies`, activations are rounded too. Else weights are unpacked when used."""
    from torchao import quantization

    if format == "nvfp4":
        from torchao.prototype import mx_formats

        if multiplies:
            return mx_formats.NVFP4DynamicActivationNVFP4WeightConfig(use_triton_kernel=False)
        return mx_formats.NVFP4WeightOnlyConfig()
    if multiplies:
        # The floor keeps a row of zeros from being divided by a scale of 0.
        return quantization.Float8DynamicActivationFloat8WeightConfig(
            granularity=quantization.PerRow(), activation_value_lb=1e-12, set_inductor_config=False
        )
    return quantization.Float8WeightOnlyConfig(set_inductor_config=False)


class _PackedConvolution(torch.nn.Module):
    """A convolution whose kernels are held as the rows of a matrix, which torchao can quantize."""

    def __init__(self, conv: Any) -> None:
        super().__init__()
        self.matrix = torch.nn.Linear(1, 1, bias=False, device="meta")
        self.matrix.weight = torch.nn.Parameter(conv.weight.flatten(1), requires_grad=False)
        self.bias, self._shape = conv.bias, conv.weight.shape
        self._settings = conv.stride, conv.padding, conv.dilation, conv.groups

    def forward(self, x: Any) -> Any:
        kernels = self.matrix.weight.dequantize().reshape(self._shape)
        return functional.conv2d(x, kernels, self.bias, *self._settings)


def quantize(network: Any, format: WeightFormat, device: Any, dtype: Any) -> None:
    """Moves and converts it a layer at a time, so that it is never there whole at full size."""
    from torchao.quantization import quantize_

    multiplies = has_matrix_units(format, device, dtype)
    for name in [name for name, _ in network.named_modules()]:
        layer = network.get_submodule(name)
        for tensor in (*layer.parameters(recurse=False), *layer.buffers(recurse=False)):
            tensor.data = tensor.data.to(device, dtype if tensor.is_floating_point() else None)
        if not isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
            continue
        # A row of zeros, as in a layer that was never trained, would get a scale of 0.
        weight = layer.weight
        if not (is_quantized(f"{name}.weight", weight.shape) and weight.flatten(1).any(1).all()):
            continue
        if isinstance(layer, torch.nn.Conv2d):
            network.set_submodule(name, packed := _PackedConvolution(layer))
            quantize_(packed.matrix, _recipe(format, multiplies=False))
        else:
            quantize_(layer, _recipe(format, multiplies))
            # torch multiplies a strided input in a way that NVFP4's tensors do not implement.
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
