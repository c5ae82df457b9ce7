"""The WGSL library as one module, and each shader from outside it as another."""

from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from ..ir.errors import ShaderError
from ..ir.program import ShaderText
from . import tree
from .parse_glsl import parse_glsl
from .parse_wgsl import parse_wgsl

_FOLDER = Path(__file__).parents[2]
# The file that a position in a host's code names.
HOST = "<host>"


@cache
def library(files: tuple[str, ...] = ()) -> tree.ShaderModule:
    """Those files of it, or by default all."""
    module = tree.ShaderModule("wgsl")
    for file in files or sorted(path.name for path in _FOLDER.glob("*.wgsl")):
        for name, definition in _parsed_file(file).definitions.items():
            if module.definitions.setdefault(name, definition) is not definition:
                raise ShaderError(f"{name} is defined twice", definition.at)
    return module


@cache
def _parsed_file(name: str) -> tree.ShaderModule:
    return parse_wgsl((_FOLDER / name).read_text("utf-8"), name)


@lru_cache(64)
def parsed(source: ShaderText) -> tree.ShaderModule:
    if source.language == "wgsl":
        return parse_wgsl(source.text, source.name)
    module = tree.ShaderModule("glsl")
    for text in source.host:
        _merge(module, parse_glsl(text, HOST))
    _merge(module, parse_glsl(source.text, source.name))
    return module


def _merge(module: tree.ShaderModule, later: tree.ShaderModule) -> None:
    """What comes later wins, but a shader that declares one of its host's inputs gets that."""
    for name, new in later.definitions.items():
        old = module.definitions.get(name)
        if isinstance(old, tree.Overloads) and isinstance(new, tree.Overloads):
            new = replace(new, functions=new.functions + old.functions)
        elif isinstance(old, tree.Declaration) and isinstance(new, tree.Declaration):
            is_input = new.qualifier in ("uniform", "varying", "in")
            if is_input and old.qualifier != "uniform":
                continue
        if not (isinstance(new, tree.Declaration) and new.qualifier == "uniform"):
            # Variables get their values in this order.
            module.definitions.pop(name, None)
        module.definitions[name] = new
