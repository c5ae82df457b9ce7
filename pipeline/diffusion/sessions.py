"""Sessions of ONNX Runtime, on the CPU and through its WebGPU provider."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ...backends.webgpu.adapters import quiet_drivers
from . import packages

_ERRORS_ONLY = 3


@cache
def _devices() -> list[Any]:
    import onnxruntime
    import onnxruntime_ep_webgpu as plugin

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(_ERRORS_ONLY)
    if not any(device.ep_name == plugin.get_ep_name() for device in onnxruntime.get_ep_devices()):
        onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    return [d for d in onnxruntime.get_ep_devices() if d.ep_name == plugin.get_ep_name()]


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's own have no common base.
        if not type(error).__module__.startswith("onnxruntime"):
            raise
        raise RuntimeError(" ".join(str(error).split())[-400:]) from None


def _options() -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ERRORS_ONLY + 1
    return options


def cpu_session(model: Path, threads: int) -> Any:
    import onnxruntime

    options = _options()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def webgpu_session(model: Path | bytes) -> Any:
    import onnxruntime

    options = _options()
    options.add_provider_for_devices(_devices()[:1], {"powerPreference": "high-performance"})
    # Left to itself, it would carry on with the CPU.
    with quiet_drivers():
        session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
    if _devices()[0].ep_name not in session.get_providers():
        raise RuntimeError("ONNX Runtime did not take the WebGPU provider")
    return session


@cache
def obstacle() -> str | None:
    """Why WebGPU cannot be used. Only a session shows whether the provider has an adapter."""
    if absent := packages.lacking(*packages.WEBGPU):
        return f"{absent[0]} is not installed; {packages.install_hint('diffusion-webgpu')}"
    from onnx import parser

    trial = '<ir_version: 9, opset_import: ["": 18]> g (float[4] x) => (float[4] y) { y = Neg(x) }'
    try:
        with translated_errors():
            if not _devices():
                return "ONNX Runtime finds no GPU for WebGPU"
            webgpu_session(parser.parse_model(trial).SerializeToString())
    except RuntimeError as error:
        return f"ONNX Runtime cannot start WebGPU: {str(error)[-200:]}"
    return None
