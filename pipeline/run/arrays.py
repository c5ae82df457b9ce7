"""Arrays that cross from and to a Python program: NumPy's, and any other through DLPack."""

import operator
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...backends.cuda.interop import cupy
from ...backends.errors import OutOfMemory
from ...shaders.compiler.ir.values import Layout
from ..base.errors import JobError, Problem, Where, located
from ..base.limits import checked_size
from ..execute.sinks import Sink
from ..execute.transfers import Transfers
from ..graph.nodes import Node, Packed, Part
from ..picture.inputs import ArrayShape
from ..scene.delivery import Delivery, Panel
from ..scene.scene import Built

_ELEMENTS = {np.dtype(name): name for name in ("uint8", "uint16", "float16", "float32")}
# DLPack's numbers for kinds of memory. Pinned memory is the host's.
_HOST, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13


def is_on_gpu(array: Any) -> bool:
    """For an array that `imported` has given."""
    return not isinstance(array, np.ndarray)


def imported(given: Any, backend: str) -> Any:
    """A NumPy or a CuPy array on the very memory of `given`."""
    if isinstance(given, np.ndarray):
        return np.asarray(given)
    if not hasattr(given, "__dlpack__"):
        raise JobError(
            f"expected a NumPy array, or one with __dlpack__, not {type(given).__name__}"
        )
    try:
        kind, index = given.__dlpack_device__()
        if kind in (_HOST, _PINNED):
            return np.from_dlpack(given)
        if kind not in (_CUDA, _MANAGED) or backend != "cuda":
            raise JobError(
                f"it is on a GPU that the {backend} backend cannot read; move it to the host"
            )
        if index:
            raise JobError(
                f"it is on CUDA device {index}, and kernels run on 0; set CUDA_VISIBLE_DEVICES"
            )
        return cupy().from_dlpack(given)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise JobError(f"it cannot be shared through DLPack: {error}") from None


def as_input(name: str, given: Any, backend: str) -> Any:
    return _as_pixels(f"inputs[{name!r}]", given, backend)


def as_weights(given: Any, backend: str, channels_first: bool) -> Any:
    """The argument of `adjoint`, which is laid out as the job's result is."""
    with located(Where("array")):
        array = imported(given, backend)
        if array.dtype.kind != "f":
            raise JobError(f"expected floats, not {array.dtype}")
    is_planar = channels_first and array.ndim == 3
    return _as_pixels("array", array.transpose(1, 2, 0) if is_planar else array, backend)


def _as_pixels(argument: str, given: Any, backend: str) -> Any:
    """As (height, width, channels) of a type that kernels read."""
    try:
        array = imported(given, backend)
        if array.ndim == 2:
            array = array[:, :, np.newaxis]
        if array.ndim != 3 or not 1 <= array.shape[2] <= 4:
            raise JobError(
                f"expected (height, width, channels) with 1 to 4 channels, not {array.shape}"
            )
        checked_size(array.shape[1], array.shape[0])
        if array.dtype in _ELEMENTS:
            return array
        native = (
            np.dtype("float32") if array.dtype.name == "float64" else array.dtype.newbyteorder("=")
        )
        if native not in _ELEMENTS:
            raise JobError(
                f"expected {', '.join(_ELEMENTS.values())} or float64, not {array.dtype}"
            )
        return array.astype(native)
    except JobError:
        with located(Where(argument)):
            raise


def shape_of(array: Any) -> ArrayShape:
    height, width, channels = array.shape
    return ArrayShape(width, height, channels, _ELEMENTS[array.dtype])


def shape_from(given: Any) -> ArrayShape:
    """That of floats, from what a caller says."""
    with located(Where("shape")):
        try:
            height, width, channels = map(operator.index, (*given, 1) if len(given) == 2 else given)
        except (TypeError, ValueError):
            raise JobError(f"expected (height, width, channels), not {given!r}") from None
        if not 1 <= channels <= 4:
            raise JobError(f"expected 1 to 4 channels, not {channels}")
        return ArrayShape(*checked_size(width, height), channels, "float32")


def showing(built: Built, node: Node, channels: int) -> Built:
    """With the node's first channels, as floats, in the place of its first output's."""
    delivery, window, layout = built.deliveries[0], node.window, Layout("float32", channels)
    panel = delivery.panels[0]
    header = replace(
        panel.header, window=window, display=window, layout=layout, channels_first=False
    )
    panels = (Panel(panel.path, header, window),)
    own = Delivery(delivery.output, Packed((Part(node, layout),)), panels, (range(1),))
    return built._replace(deliveries=[own])


def as_output(given: Any, backend: str) -> Any:
    with located(Where("out")):
        array = imported(given, backend)
        if not is_on_gpu(array) and not array.flags.writeable:
            raise JobError("it is read-only")
        if any(
            array.size and stride == 0 and side > 1
            for stride, side in zip(array.strides, array.shape, strict=True)
        ):
            raise JobError("it is broadcast, so its pixels share their memory")
    return array


def apart_from(array: Any, other: Any) -> Any:
    """A copy if the two may overlap, since a filter must not read what it has just written."""
    if is_on_gpu(array) != is_on_gpu(other):
        return array
    (low, high), (other_low, other_high) = _bounds(array), _bounds(other)
    return array.copy() if low < other_high and other_low < high else array


def _bounds(array: Any) -> tuple[int, int]:
    if not is_on_gpu(array):
        return np.lib.array_utils.byte_bounds(array)
    steps = [stride * (side - 1) for stride, side in zip(array.strides, array.shape, strict=True)]
    low = array.data.ptr + sum(step for step in steps if step < 0)
    return low, low + sum(map(abs, steps)) + array.itemsize


class Discarding:
    """What a call does with its outputs. This keeps none of them."""

    def make_room(self, deliveries: Sequence[Delivery]) -> None:
        """Is called once their sizes are known."""

    def sink(self, delivery: Delivery, transfers: Transfers) -> Sink:
        _follow_caller(transfers)
        return Sink()


class Filling(Discarding):
    """Puts a call's one output into an array: the caller's, or a new one."""

    def __init__(self, array: Any, has_input_on_gpu: bool) -> None:
        self.array, self._has_input_on_gpu = array, has_input_on_gpu

    def make_room(self, deliveries: Sequence[Delivery]) -> None:
        header = deliveries[0].panels[0].header
        if header.layout.channels > 4:
            raise deliveries[0].output.error("channels", "an array holds at most 4; a .npy, more")
        (width, height), (element, channels) = header.window.size, header.layout
        shape = (channels, height, width) if header.channels_first else (height, width, channels)
        if self.array is None:
            self.array = _new_array(shape, element, self._has_input_on_gpu)
        elif self.array.shape != shape or self.array.dtype != element:
            message = (
                f"the result is {shape} of {element}, not {self.array.shape} of {self.array.dtype}"
            )
            raise JobError(Problem(message, Where("out")))

    def sink(self, delivery: Delivery, transfers: Transfers) -> Sink:
        header = delivery.panels[0].header
        if self._has_input_on_gpu or is_on_gpu(self.array):
            _follow_caller(transfers)
        pixels = self.array.transpose(1, 2, 0) if header.channels_first else self.array
        return transfers.array_sink(pixels, header.window)


def _follow_caller(transfers: Transfers) -> None:
    """DLPack has made the caller's CuPy stream wait for whoever is still writing the arrays."""
    if transfers.worker.cuda and "cupy" in sys.modules:
        transfers.worker.cuda.follow(cupy().cuda.get_current_stream().ptr)


def _new_array(shape: tuple[int, ...], element: str, on_gpu: bool) -> Any:
    try:
        return (cupy() if on_gpu else np).empty(shape, element)
    except MemoryError:
        raise OutOfMemory(f"there is no memory for a result of {shape} of {element}") from None
