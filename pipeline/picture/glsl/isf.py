"""The host of the Interactive Shader Format, which a shader describes in a comment."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ....shaders.compiler.ir.errors import ShaderError, SourcePosition
from ....shaders.compiler.ir.program import ShaderText
from ....shaders.compiler.syntax.glsl_outline import outline
from ....shaders.compiler.syntax.glsl_words import is_reserved
from ...base.limits import MAX_SHADER_PASSES
from . import host
from .host import COMMON, Host, PassNumbers, RenderPass, Size, Supplier, Surroundings, entry
from .isf_sizes import pass_size

# A licence or a #version may come first.
_HEADER = re.compile(r"(?:\A\s*+/\*\s*+(?=\{)|/\*\s*+(?=\{\s*+\"))(.*?)(?:\*/|\Z)", re.DOTALL)
# The GLSL type of each kind of input, and how many numbers it has.
_TYPES = {
    "float": ("float", 1),
    "long": ("int", 1),
    "bool": ("bool", 1),
    "event": ("bool", 1),
    "point2D": ("vec2", 2),
    "color": ("vec4", 4),
    "image": ("sampler2D", 0),
}
_FIRST_IMAGES = ("inputImage", "startImage", "endImage")
_CODE = f"""{COMMON}
    uniform vec2 RENDERSIZE;
    uniform float TIME, TIMEDELTA;
    uniform int FRAMEINDEX;
    uniform vec4 DATE;
    vec2 isf_FragNormCoord = gl_FragCoord.xy / RENDERSIZE, vv_FragNormCoord = isf_FragNormCoord;
    vec2 IMG_SIZE(sampler2D image) {{ return vec2(textureSize(image, 0)); }}
    vec4 IMG_NORM_PIXEL(sampler2D image, vec2 uv) {{ return textureLod(image, uv, 0.); }}
    vec4 IMG_PIXEL(sampler2D image, vec2 p) {{ return IMG_NORM_PIXEL(image, p / IMG_SIZE(image)); }}
    vec4 IMG_THIS_PIXEL(sampler2D image) {{ return IMG_NORM_PIXEL(image, isf_FragNormCoord); }}
    vec4 IMG_THIS_NORM_PIXEL(sampler2D image) {{ return IMG_THIS_PIXEL(image); }}
    vec4 IMG_NORM_THIS_PIXEL(sampler2D image) {{ return IMG_THIS_PIXEL(image); }}
    void isf_vertShaderInit() {{}}
    void vv_vertShaderInit() {{}}
"""
_SUPPLIED: dict[str, Supplier] = {
    "RENDERSIZE": host.size,
    "TIME": host.seconds,
    "TIMEDELTA": host.frame_time,
    "FRAMEINDEX": host.frame,
    "DATE": host.date(first_month=1),
}


class IsfHeader(NamedTuple):
    """The JSON in a shader's comment, and where that begins in its text."""

    source: ShaderText
    text: str
    offset: int

    def error(self, message: str, near: str = "", offset: int = 0) -> ShaderError:
        """It points at the first string that is `near`, or else at `offset`."""
        offset = self.offset + max(self.text.find(json.dumps(near)) if near else offset, 0)
        text = self.source.text
        line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
        return ShaderError(message, SourcePosition(self.source.name, line, column))


def isf_header(source: ShaderText) -> IsfHeader | None:
    found = _HEADER.search(source.text)
    return IsfHeader(source, found[1], found.start(1)) if found else None


def isf_host(source: ShaderText, header: IsfHeader) -> Host:
    document = _document(header)
    types, defaults = {}, {}
    for item in _tables(header, document, "INPUTS"):
        name, kind = _name(header, item.get("NAME"), "an input's NAME"), str(item.get("TYPE"))
        if kind in ("audio", "audioFFT"):
            raise header.error(f"audio is not supported, and the input {name} is {kind}", name)
        if kind not in _TYPES:
            raise header.error(f"the TYPE of {name} must be one of {', '.join(_TYPES)}", name)
        types[name], count = _TYPES[kind]
        if count:
            defaults[name] = _default(header, name, item, count)
    images = [name for name in types if name not in defaults]
    imported, (*passes, last) = _imported(header, document), _passes(header, document)
    targets = [each.target for each in (*passes, last) if each.target]
    samplers = dict.fromkeys([*images, *imported, *targets], "sampler2D")
    code, supplied = [_CODE], dict(_SUPPLIED)
    code += (f"uniform {type} {name};" for name, type in (types | samplers).items())
    for name in samplers:
        # Older shaders read what the first host declared for its own use.
        code.append(f"uniform vec4 _{name}_imgRect; uniform vec2 _{name}_imgSize;")
        code.append(f"const bool _{name}_flip = false;")
        supplied[f"_{name}_imgRect"] = partial(_measures, name, (0, 0))
        supplied[f"_{name}_imgSize"] = partial(_measures, name, ())
    code.append(entry(f"main(); return {outline(source.text, source.name).output};"))
    return Host(
        "\n".join(code),
        supplied,
        defaults,
        input=next((name for name in (*_FIRST_IMAGES, *images) if name in images), None),
        optional=frozenset(images) - set(_FIRST_IMAGES),
        imported=imported,
        customary=frozenset({*_FIRST_IMAGES, "progress"}),
        passes=tuple(passes),
        last_target=last.target,
        is_isf=True,
    )


def _measures(name: str, corner: Sequence[float], around: Surroundings) -> Sequence[float]:
    return [*corner, *around.size_of(name)]


def _document(header: IsfHeader) -> dict[str, Any]:
    # Hosts forgive a comma before a closing bracket.
    text = re.sub(r'("(?:[^"\\]|\\.)*+")|,(?=\s*+[\]}])', lambda m: m[1] or " ", header.text)
    try:
        document: dict[str, Any] = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise header.error(f"the ISF comment is not JSON: {error.msg}", offset=error.pos) from None
    except (RecursionError, ValueError):
        raise header.error("the ISF comment is nested too deeply, or has a huge number") from None
    if document.get("PERSISTENT_BUFFERS"):
        problem = "state between frames is not supported, and PERSISTENT_BUFFERS keeps some"
        raise header.error(problem, "PERSISTENT_BUFFERS")
    return document


def _tables(header: IsfHeader, document: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    items = document.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise header.error(f"{key} must be a list of objects", key)
    return items


def _name(header: IsfHeader, name: object, what: str) -> str:
    """It goes into the host's code, so it must be no more than a name."""
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*", name)) or is_reserved(name):
        raise header.error(f"{what} must be a name for GLSL, not {str(name)[:60]!r}", str(name))
    if name in outline(_CODE, "").variables or name in outline(_CODE, "").functions:
        raise header.error(f"{what} cannot be {name}, which ISF defines", name)
    return name


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e38


def _default(header: IsfHeader, name: str, item: Mapping[str, Any], count: int) -> list[float]:
    if (value := item.get("DEFAULT")) is None:
        value = _implied_default(item, count)
    numbers = value if isinstance(value, list) else [value]
    numbers = [*numbers, 1] if (len(numbers), count) == (3, 4) else numbers
    if len(numbers) != count or not all(map(_is_number, numbers)):
        noun = "a number" if count == 1 else f"{count} numbers"
        raise header.error(f"the DEFAULT of {name} must be {noun}", name)
    return list(map(float, numbers))


def _implied_default(item: Mapping[str, Any], count: int) -> Any:
    """As in Vidvox's own host, a float starts in the middle of its range."""
    ends = [item.get("MIN"), item.get("MAX")]
    if item["TYPE"] == "float":
        return (item["MIN"] + item["MAX"]) / 2 if all(map(_is_number, ends)) else 0.5
    choices = item.get("VALUES")
    return choices[0] if isinstance(choices, list) and choices else [0] * count


def _imported(header: IsfHeader, document: Mapping[str, Any]) -> dict[str, str]:
    """The first version of the format has a list, and the second an object."""
    items, paths = document.get("IMPORTED"), {}
    if not isinstance(items, dict):
        items = {str(item.get("NAME")): item for item in _tables(header, document, "IMPORTED")}
    for name, item in items.items():
        path = item.get("PATH") if isinstance(item, dict) else None
        if not isinstance(path, str) or not path.isprintable():
            raise header.error(f"{name[:60]} needs the PATH of one image", name)
        paths[_name(header, name, "what is IMPORTED")] = path
    return paths


def _passes(header: IsfHeader, document: Mapping[str, Any]) -> list[RenderPass]:
    items, passes = _tables(header, document, "PASSES") or [{}], []
    if len(items) > MAX_SHADER_PASSES:
        raise header.error(f"a shader may have {MAX_SHADER_PASSES} passes", "PASSES")
    # A target has one size, whichever of the passes that draw it gives that.
    targets: dict[str, dict[str, Any]] = {}
    for item in items:
        targets.setdefault(str(item.get("TARGET")), {}).update(item)
    for item in (targets[str(each.get("TARGET"))] for each in items):
        target = _name(header, item["TARGET"], "a TARGET") if item.get("TARGET") else ""
        for key in item:
            if key.upper() == "PERSISTENT" and _is_set(item[key]):
                problem = f"state between frames is not supported, and {target or 'a pass'} is"
                raise header.error(f"{problem} PERSISTENT", key)
        numbers = PassNumbers.FLOAT if _is_set(item.get("FLOAT")) else PassNumbers.FIXED
        passes.append(RenderPass(target, numbers, partial(_size, header, item)))
    return passes


def _is_set(flag: object) -> bool:
    return bool(flag) and str(flag).lower() not in ("0", "false", "no")


def _size(
    header: IsfHeader, item: Mapping[str, Any], whole: Size, numbers: Mapping[str, float]
) -> Size:
    sides, variables = [], {**numbers, "WIDTH": whole[0], "HEIGHT": whole[1]}
    for key in ("WIDTH", "HEIGHT"):
        formula = str(item.get(key, f"${key}"))
        try:
            sides.append(pass_size(formula, variables))
        except ValueError as error:
            raise header.error(f"the {key} {formula[:80]!r} {error}", formula) from None
    return sides[0], sides[1]
