"""Tells which host a shader was written for. ISF's has a file of its own."""

import re
from functools import lru_cache

from ....shaders.compiler.ir.errors import ShaderError, SourcePosition
from ....shaders.compiler.ir.program import ShaderText
from ....shaders.compiler.syntax.glsl_outline import GlobalVariable, GlslOutline, outline
from . import host
from .host import COMMON, Host, entry
from .isf import isf_header, isf_host

_CHANNELS = tuple(f"iChannel{index}" for index in range(4))
_SHADERTOY_UNIFORMS = f"""
    uniform vec3 iResolution, iChannelResolution[4];
    uniform float iTime, iGlobalTime, iTimeDelta, iFrameRate, iChannelTime[4];
    uniform int iFrame;
    uniform vec4 iMouse, iDate;
    uniform sampler2D {", ".join(_CHANNELS)};
"""
_SHADERTOY = Host(
    COMMON + _SHADERTOY_UNIFORMS + entry("vec4 c; mainImage(c, gl_FragCoord.xy); return c;"),
    {
        "iResolution": lambda around: [*around.size, 1],
        "iChannelResolution": lambda around: [
            number for name in _CHANNELS for number in (*around.size_of(name), 1)
        ],
        "iTime": host.seconds,
        "iGlobalTime": host.seconds,
        "iTimeDelta": host.frame_time,
        "iFrameRate": lambda around: [around.fps],
        "iChannelTime": lambda around: [around.moment().seconds] * len(_CHANNELS),
        "iFrame": host.frame,
        "iDate": host.date(first_month=0),
    },
    defaults={"iMouse": (0, 0, 0, 0)},
    input=_CHANNELS[0],
    is_shadertoy=True,
)
_TRANSITION = f"""{COMMON}
    uniform sampler2D from, to;
    uniform float progress, ratio;
    uniform vec2 gl_Resolution;
    vec4 getFromColor(vec2 uv) {{ return texture(from, uv); }}
    vec4 getToColor(vec2 uv) {{ return texture(to, uv); }}
    {entry("return transition(gl_FragCoord.xy / gl_Resolution);")}"""
_REFUSED = {
    "mainSound": "audio is not supported, and mainSound makes sound",
    "iSampleRate": "audio is not supported, and iSampleRate is for sound",
    "mainCubemap": "mainCubemap is not supported: a shader draws one flat picture, in mainImage",
    "backbuffer": "state between frames is not supported, and backbuffer is the frame before",
}
# What stands after a uniform's name: `; // = value`, or `/* = value */`.
_DEFAULT = re.compile(r"[^/\n]*?(?://|/\*)[ \t]*=[ \t]*(?P<value>\w+[ \t]*\([^)\n]*\)?|[^\s;*]*)")


@lru_cache(64)
def host_of(source: ShaderText) -> Host:
    found = outline(source.text, source.name)
    if "main" in found.functions and (header := isf_header(source)):
        return isf_host(source, header)
    # A shader that was moved from one host to another may keep its old entry.
    is_transition = "transition" in found.functions
    if is_transition and ("getFromColor" in found.names or "getToColor" in found.names):
        return _transition_host(source, found)
    if "mainImage" in found.functions and "main" not in found.functions:
        _refuse(found, source, "iSampleRate")
        return _SHADERTOY
    if "main" in found.functions:
        _refuse(found, source, "backbuffer")
        return _plain_host(found)
    if is_transition:
        return _transition_host(source, found)
    _refuse(found, source, "mainSound", "mainCubemap")
    _check_syntax(source)
    raise ShaderError(
        "GLSL needs a function mainImage (Shadertoy), transition (gl-transitions) or main",
        SourcePosition(source.name, 1, 1),
    )


def _check_syntax(source: ShaderText) -> None:
    """A missing or stray bracket hides all the functions after it from the outline."""
    from ....shaders.compiler.syntax.parse_glsl import parse_glsl

    parse_glsl(source.text, source.name)


def _refuse(found: GlslOutline, source: ShaderText, *names: str) -> None:
    for name in names:
        if name in found.names:
            raise ShaderError(_REFUSED[name], found.names[name])


def _plain_host(found: GlslOutline) -> Host:
    """For a bare `main`, with the names that glslViewer and GLSL Sandbox give their uniforms."""
    samplers = [name for name, each in found.qualified("uniform").items() if each.is_sampler]
    supplied = {
        **dict.fromkeys(("u_resolution", "resolution"), host.size),
        **dict.fromkeys(("u_time", "time"), host.seconds),
        "u_frame": host.frame,
        "u_delta": host.frame_time,
    }
    is_ported = "mainImage" in found.functions
    uniforms = _SHADERTOY_UNIFORMS if is_ported else ""
    return Host(
        COMMON + uniforms + entry(f"main(); return {found.output};"),
        {**_SHADERTOY.supplied, **supplied},
        defaults={**_SHADERTOY.defaults, "u_mouse": (0, 0), "mouse": (0, 0)},
        input=next(iter(samplers), _SHADERTOY.input if is_ported else None),
    )


def _transition_host(source: ShaderText, found: GlslOutline) -> Host:
    lines, defaults = source.text.split("\n"), {}
    for name, uniform in found.qualified("uniform").items():
        if comment := _DEFAULT.match(lines[uniform.at.line - 1], uniform.at.column - 1):
            defaults[name] = _default(name, uniform, comment["value"])
    supplied = {
        "gl_Resolution": host.size,
        "ratio": lambda around: [around.size[0] / around.size[1]],
    }
    return Host(_TRANSITION, supplied, defaults, input="from")


def _default(name: str, uniform: GlobalVariable, text: str) -> list[float]:
    """A number, or a constructor of numbers."""
    inner = re.sub(r"^\w+\s*\((.*)\)$", r"\1", text)
    words = [word.strip().replace("true", "1").replace("false", "0") for word in inner.split(",")]
    try:
        numbers = [float(word.rstrip("fFuU")) for word in words]
    except ValueError:
        numbers = []
    count = uniform.numbers or len(numbers)
    if not numbers or len(numbers) not in (1, count):
        problem = f"the comment gives {name} the default {text[:60]!r}, which is no {uniform.type}"
        raise ShaderError(problem, uniform.at)
    return numbers * (count // len(numbers))
