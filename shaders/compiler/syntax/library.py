"""The WGSL library as one module."""

from functools import cache, lru_cache
from pathlib import Path

from ..ir.errors import ShaderError
from ..ir.program import ShaderText
from . import tree
from .parse_glsl import parse_glsl
from .parse_wgsl import parse_wgsl

_FOLDER = Path(__file__).parents[2]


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
    parse = parse_glsl if source.language == "glsl" else parse_wgsl
    return parse(source.text, source.name)
