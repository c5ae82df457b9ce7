"""The WGSL library as one module, and each shader from outside it as another."""

import re
from collections import UserDict
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ..ir.errors import ShaderError
from ..ir.program import ShaderText
from . import tree
from .parse_glsl import parse_glsl
from .parse_wgsl import parse_wgsl

_FOLDER = Path(__file__).parents[2]
# The file that a position in a host's code names.
HOST = "<host>"
# Each of the library's definitions starts a line.
_DEFINITION = re.compile(r"^(?:fn|const|struct) (\w+)", re.MULTILINE)


class _Unparsed(NamedTuple):
    """The text of one definition, and where it starts."""

    text: str
    file: str
    line: int


class _Definitions(UserDict[str, Any]):
    """Parses each when it is first asked for, since a kernel uses few of the library's."""

    def __getitem__(self, name: str) -> tree.Definition:
        if isinstance(found := self.data[name], _Unparsed):
            module = parse_wgsl("\n" * found.line + found.text, found.file)
            (self.data[name],) = module.definitions.values()
        return self.data[name]


class _Library(tree.ShaderModule):
    """A module with no variables, which thus need not be parsed to find them."""

    def variables(self) -> list[tree.Declaration]:
        return []


@cache
def library(files: tuple[str, ...] = ()) -> tree.ShaderModule:
    """Those files of it, or by default all."""
    definitions = _Definitions()
    for file in files or sorted(path.name for path in _FOLDER.glob("*.wgsl")):
        text = (_FOLDER / file).read_text("utf-8")
        starts = list(_DEFINITION.finditer(text))
        ends = [*(start.start() for start in starts[1:]), len(text)]
        for start, end in zip(starts, ends, strict=True):
            if start[1] in definitions:
                raise ShaderError(f"{file}: {start[1]} is defined twice")
            line = text.count("\n", 0, start.start())
            definitions[start[1]] = _Unparsed(text[start.start() : end], file, line)
    return _Library("wgsl", definitions)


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
