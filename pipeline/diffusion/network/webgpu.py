"""Runs the denoiser and the decoder through ONNX Runtime's WebGPU provider.

Each is exported from torch once for each shape. The encoders run once a latent, on the CPU.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from ...base.digests import file_digest
from ...base.environment import Environment
from ...base.errors import RenderError
from ...base.store import Store, version_line
from ...base.temporary import remove
from ..ensemble import Ensemble
from ..memory import attention_bytes, host_bytes, working_bytes
from ..request import PictureRequest
from ..results import key_of
from ..sessions import translated_errors, webgpu_session
from .loading import quietly
from .runner import Network, TorchRunner

_FILE = "network.onnx"


def unsuited(ensemble: Ensemble) -> str | None:
    """Why those networks are not exported."""
    if ensemble.model.shape.traits.is_flow:
        return f"{ensemble.model.shape.traits.title} does not run on WebGPU"
    if ensemble.weights:
        return f"{ensemble.weights} weights do not run on WebGPU"
    return "compile = true is for torch, and not for WebGPU" if ensemble.compiles else None


class WebGpuRunner(TorchRunner):
    """Runs a model's exported networks in ONNX Runtime sessions."""

    groups_windows = False

    def __init__(self, ensemble: Ensemble, dtype: str, environment: Environment) -> None:
        super().__init__(ensemble, dtype, environment)
        self._disk: Store | None = None
        # By network: the shapes that its session takes, and the session.
        self._sessions: dict[str, tuple[list[tuple[int, ...]], Any]] = {}

    @classmethod
    def dtype_for(cls, request: PictureRequest) -> str:
        return "float32"

    @property
    def name(self) -> str:
        # The provider picks its own adapter, by the same preference as wgpu's backend.
        return f"{self._environment.device.device} (ONNX Runtime, WebGPU)"

    def forget(self) -> None:
        self._sessions.clear()

    def _placed(self, module: Any, part: str) -> Any:
        return module

    def network(self, name: str, build: Callable[[], Any]) -> Network:
        return partial(self._run, name, build)

    def _run(self, name: str, build: Callable[[], Any], *inputs: Any) -> list[Any]:
        shapes = [tuple(tensor.shape) for tensor in inputs]
        with translated_errors():
            if name not in self._sessions or self._sessions[name][0] != shapes:
                self._sessions.pop(name, None)
                with self._exported(name, build, inputs) as folder:
                    self._sessions[name] = shapes, webgpu_session(folder / _FILE)
            session = self._sessions[name][1]
            arrays = {f"input{i}": tensor.contiguous().numpy() for i, tensor in enumerate(inputs)}
            feed = {wanted.name: arrays[wanted.name] for wanted in session.get_inputs()}
            return list(map(torch.from_numpy, session.run(None, feed)))

    @contextmanager
    def _exported(
        self, name: str, build: Callable[[], Any], inputs: Sequence[Any]
    ) -> Iterator[Path]:
        versions = list(
            map(metadata.version, ("tensor-render", "torch", "diffusers", "onnxscript"))
        )
        shapes = [tuple(tensor.shape) for tensor in inputs]
        parts = self.ensemble.denoising_parts if name == "denoiser" else ["vae"]
        # For a plain model this is only its digest, as it was in the first entries.
        identity = [item for part in parts for item in self.ensemble.identity_of(part) if item]
        key, disk = key_of("export", *identity, name, shapes, versions), self._disk
        if disk and (folder := disk.find(key)):
            if _seal(folder) == _stored_seal(folder):
                yield folder
                return
            remove(folder)
        self._environment.recorder.observer.stepped("networks exported", 0, 1)
        with quietly():
            names = [f"input{i}" for i in range(len(inputs))]
            program = torch.onnx.export(
                build().eval(), tuple(inputs), input_names=names, dynamo=True, verbose=False
            )
        for part in self.ensemble.denoising_parts:
            self._parts.pop(part, None)
        self._environment.recorder.observer.stepped("networks exported", 1, 1)
        self._environment.check_stop()
        if disk:
            try:
                with disk.placing(key, as_folder=True) as folder:
                    program.save(folder / _FILE, external_data=True)
                    (folder / "seal").write_bytes(_seal(folder))
            except OSError as error:
                self._environment.recorder.notify(
                    f"diffusion results cannot be kept in {disk.folder_of(key.kind)}: "
                    f"{error.strerror}"
                )
            if folder := disk.find(key):
                del program
                yield folder
                return
        with tempfile.TemporaryDirectory() as temporary:
            try:
                program.save(Path(temporary, _FILE), external_data=True)
            except OSError as error:
                raise RuntimeError(f"cannot write to {temporary}: {error.strerror}") from None
            del program
            yield Path(temporary)

    @contextmanager
    def _within(self, request: PictureRequest, cap: int | None) -> Iterator[None]:
        """The provider takes no limit, so this goes by an estimate."""
        self._disk = request.cache.disk
        if request.setup.dtype not in ("auto", "float32"):
            self._environment.recorder.notify(
                f"WebGPU runs the network in float32, not {request.setup.dtype}"
            )
        weights = self.files.weight_bytes(4)
        on_device = weights + working_bytes(request, 4) + attention_bytes(request)
        free = self._environment.device.memory or 0
        if self._sessions:
            free += on_device
        self._claim(on_device, free)
        # An export passes through the host's memory.
        on_host = weights + host_bytes(request)
        self._claim(on_host, self._free_on_host(weights))
        self._claim(on_device + on_host, cap or on_device + on_host)
        yield


def _seal(folder: Path) -> bytes:
    """Nothing in ONNX's own files shows that the weights are damaged."""
    try:
        digests = [file_digest(path) for path in sorted(folder.glob(f"{_FILE}*"))]
    except RenderError:
        digests = []
    return version_line("export") + bytes.fromhex("".join(digests))


def _stored_seal(folder: Path) -> bytes:
    try:
        return (folder / "seal").read_bytes()
    except OSError:
        return b""
