"""A user's WGSL or GLSL, from a file or from the job itself."""

import re
from pathlib import Path
from typing import Any

from ...shaders.compiler.ir.program import ShaderText
from ...shaders.compiler.records import record
from ..base.errors import JobError, JobFile, Problem, Where, located
from ..base.escapes import escaped
from ..base.limits import MAX_SHADER_BYTES
from ..base.lines import line_of
from ..base.text import decode_text, read_bytes
from ..language.decoder import Decoder

_GLSL_SUFFIXES = (".glsl", ".frag", ".fs")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_WGSL_FUNCTION = re.compile(r"\bfn\s+\w+\s*\(")
_GLSL_FUNCTION = re.compile(r"\b(?:void|vec4)\s+\w+\s*\(|\bmainImage\b")


def _language(text: str, suffix: str = "") -> str:
    """Its functions tell, and else its file's name."""
    code = _COMMENT.sub(" ", text)
    is_glsl = suffix.lower() in _GLSL_SUFFIXES or _GLSL_FUNCTION.search(code)
    return "glsl" if is_glsl and not _WGSL_FUNCTION.search(code) else "wgsl"


def read_shader(path: Path) -> ShaderText:
    data = read_bytes(path, MAX_SHADER_BYTES)
    with located(Where(str(path))):
        text = decode_text(data)
    return ShaderText(_language(text, path.suffix), escaped(str(path)), text)


@record
class ShaderCode:
    """A shader that stands in a job. Its braces are its own, so it takes no variables."""

    source: ShaderText

    @classmethod
    def from_text(cls, text: str, decoder: Decoder, where: Where) -> "ShaderCode":
        """Errors count the job file's lines if the code stands there as it is, and else its own."""
        if len(text.encode(errors="replace")) > MAX_SHADER_BYTES:
            raise JobError(f"a shader may have at most {MAX_SHADER_BYTES} bytes")
        if (indent := _space_before(text, where)) is None:
            name, indent = str(Problem("", where)), ""
        else:
            name = f"{escaped(where.key)} in {escaped(where.file)}"
        return cls(ShaderText(_language(text), str(name), f"{indent}{text}"))

    @classmethod
    def parse(cls, raw: Any) -> "ShaderCode":
        raise JobError("expected WGSL or GLSL, as text between ''' and '''")


def _space_before(code: str, where: Where) -> str | None:
    """The white space that moves `code` to its line and column in the job file, if it has one."""
    if not (isinstance(where.file, JobFile) and (line := line_of(where.file.text, where.key))):
        return None
    text = where.file.text.replace("\r\n", "\n")
    line_start = len(text) - len(text.split("\n", line - 1)[-1])
    line_end = line_start + len(text[line_start:].partition("\n")[0])
    for quotes in re.compile(r"=[ \t]*(?:'''\n?|\"\"\"\n?|['\"])").finditer(text, line_start):
        if quotes.start() > line_end:
            break
        if text.startswith(code, start := quotes.end()):
            column = start - text.rfind("\n", 0, start) - 1
            return "\n" * text.count("\n", 0, start) + " " * column
    return None
