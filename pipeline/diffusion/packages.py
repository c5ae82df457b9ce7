"""The optional packages, looked for without importing them."""

from importlib.util import find_spec

from ...backends.errors import Unavailable

NETWORK = ("torch", "diffusers", "transformers", "accelerate")
UPSCALER = ("onnxruntime", "onnx")
WEBGPU = ("onnxruntime", "onnxruntime_ep_webgpu", "onnxscript")


def lacking(*modules: str) -> list[str]:
    return [module for module in modules if find_spec(module) is None]


def install_hint(extra: str) -> str:
    return f"in tensor-render's folder, run: pip install '.[{extra}]'"


def require(*modules: str) -> None:
    if absent := lacking(*modules):
        raise Unavailable(
            f"a diffusion fill that is not in the cache needs {absent[0]}; "
            + install_hint("diffusion")
        )
