"""The WGSL library as one module."""

from functools import cache, lru_cache
from pathlib import Path

from ..ir.errors import ShaderError
from ..ir.program import ShaderText
from . import tree
from .parse_glsl import parse_glsl
from .parse_wgsl import parse_wgsl


@cache
def library() -> tree.ShaderModule:
    module = tree.ShaderModule("wgsl")
    for path in sorted(Path(__file__).parents[2].glob("*.wgsl")):
        for name, definition in parse_wgsl(path.read_text("utf-8"), path.name).definitions.items():
            if module.definitions.setdefault(name, definition) is not definition:
                raise ShaderError(f"{name} is defined twice", definition.at)
    return module


@lru_cache(64)
def parsed(source: ShaderText) -> tree.ShaderModule:
    parse = parse_glsl if source.language == "glsl" else parse_wgsl
    return parse(source.text, source.name)
