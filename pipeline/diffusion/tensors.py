"""Reads the headers of safetensors files, without torch."""

import json
import math
from pathlib import Path
from typing import NamedTuple

from ..base.errors import JobError

_LARGEST_HEADER = 100 << 20


class StoredTensor(NamedTuple):
    """A tensor as its file's header describes it."""

    # As the format spells it: "F32", "BF16" and so on.
    element: str
    shape: list[int]
    # Where its bytes begin and end in the file.
    start: int
    end: int

    @property
    def numbers(self) -> int:
        return math.prod(self.shape)


class TensorFile(NamedTuple):
    """The header of a safetensors file."""

    tensors: dict[str, StoredTensor]
    metadata: dict[str, str]


def tensor_file(path: Path) -> TensorFile:
    try:
        with path.open("rb") as file:
            length = min(int.from_bytes(file.read(8), "little"), _LARGEST_HEADER)
            header = json.loads(file.read(length))
        metadata, tensors = dict(header.pop("__metadata__", None) or {}), {}
        for name, item in header.items():
            start, end = (8 + length + int(offset) for offset in item["data_offsets"])
            tensors[name] = StoredTensor(item["dtype"], list(map(int, item["shape"])), start, end)
        return TensorFile(tensors, metadata)
    except OSError as error:
        raise JobError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, AttributeError, KeyError, TypeError):
        raise JobError(f"{path} is damaged, or is not a safetensors file") from None


def tensor_shapes(path: Path) -> dict[str, list[int]]:
    return {name: tensor.shape for name, tensor in tensor_file(path).tensors.items()}


def parameter_count(path: Path) -> int:
    if path.suffix != ".safetensors":
        return path.stat().st_size // 4
    tensors = tensor_file(path).tensors.items()
    return sum(tensor.numbers for name, tensor in tensors if not name.startswith("model_ema."))
