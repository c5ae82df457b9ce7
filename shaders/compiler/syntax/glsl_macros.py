"""GLSL's preprocessor. A token from a macro's body is placed where the macro is used."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ..ir.errors import ShaderError
from .glsl_conditions import holds
from .glsl_tokens import GlslToken, token_lines

MAX_EXPANDED_TOKENS = 1_000_000
# What Shadertoy defines, and what the other hosts do in a browser.
_PREDEFINED = """
#define __VERSION__ 300
#define __FILE__ 0
#define GL_ES 1
#define GL_FRAGMENT_PRECISION_HIGH 1
#define GL_OES_standard_derivatives 1
#define HW_PERFORMANCE 1
"""
_IGNORED = ("version", "extension", "pragma", "line")
# A token, and the macros that it came from, which it cannot call again.
_Traced = tuple[GlslToken, frozenset[str]]


class _Macro(NamedTuple):
    """What a `#define` says."""

    parameters: tuple[str, ...] | None
    body: list[GlslToken]


@dataclass
class _Section:
    """An `#if` that has not ended yet."""

    start: GlslToken
    is_active: bool
    # Whether none of its later branches can be taken.
    is_settled: bool


@lru_cache(64)
def preprocessed(text: str, file: str) -> tuple[GlslToken, ...]:
    preprocessor = _Preprocessor()
    preprocessor.run(_PREDEFINED, file)
    try:
        return tuple(preprocessor.run(text, file))
    except RecursionError:
        raise ShaderError(f"{file}: the shader is nested too deeply") from None


class _Preprocessor:
    """Follows the directives of one text."""

    def __init__(self) -> None:
        self._macros: dict[str, _Macro] = {}
        self._sections: list[_Section] = []
        self._expanded_tokens = 0

    @property
    def _is_active(self) -> bool:
        return not self._sections or self._sections[-1].is_active

    def run(self, text: str, file: str) -> list[GlslToken]:
        done: list[GlslToken] = []
        waiting: list[GlslToken] = []
        for line in token_lines(text, file):
            if line[0].text != "#":
                waiting += line if self._is_active else ()
            elif len(line) > 1:
                # A call to a macro may span an #if, but is expanded before the macros change.
                if line[1].text in ("define", "undef"):
                    done += self._plainly_expanded(waiting)
                    waiting = []
                self._directive(line[1], line[2:])
        if self._sections:
            start = self._sections[-1].start
            raise ShaderError(f"this #{start.text} has no #endif", start.at)
        return done + self._plainly_expanded(waiting)

    def _directive(self, word: GlslToken, rest: list[GlslToken]) -> None:
        if word.text in ("if", "ifdef", "ifndef"):
            is_taken = self._is_active and self._holds(word, rest)
            self._sections.append(_Section(word, is_taken, is_taken or not self._is_active))
        elif word.text in ("elif", "else", "endif") and not self._sections:
            raise ShaderError(f"this #{word.text} has no #if", word.at)
        elif word.text == "endif":
            self._sections.pop()
        elif word.text in ("elif", "else"):
            section = self._sections[-1]
            section.is_active = not section.is_settled and self._holds(word, rest)
            section.is_settled |= section.is_active
        elif not self._is_active or word.text in _IGNORED:
            return
        elif word.text == "define":
            self._macros[_name_after(word, rest)] = _macro(rest[1:])
        elif word.text == "undef":
            self._macros.pop(_name_after(word, rest), None)
        elif word.text == "error":
            said = "".join(" " * token.follows_space + token.text for token in rest)
            raise ShaderError(f"#error{said[:200]}", word.at)
        elif word.text == "include":
            raise ShaderError("#include is not supported: paste that file in", word.at)
        else:
            raise ShaderError(f"unknown directive #{word.text[:40]}", word.at)

    def _holds(self, word: GlslToken, rest: list[GlslToken]) -> bool:
        if word.text == "else":
            return True
        if word.text in ("ifdef", "ifndef"):
            return (_name_after(word, rest) in self._macros) == (word.text == "ifdef")
        tokens, index = [], 0
        while index < len(rest):
            token, index = rest[index], index + 1
            if token.text == "defined":
                marks = [each.text for each in rest[index : index + 3 : 2]]
                is_bracketed = marks == ["(", ")"]
                name = _name_after(token, rest[index + is_bracketed :])
                token = token._replace(kind="number", text=str(int(name in self._macros)))
                index += 3 if is_bracketed else 1
            tokens.append(token)
        return holds(word, self._plainly_expanded(tokens))

    def _plainly_expanded(self, tokens: list[GlslToken]) -> list[GlslToken]:
        nothing = frozenset[str]()
        return [token for token, _ in self._expanded([(token, nothing) for token in tokens])]

    def _expanded(self, tokens: list[_Traced]) -> list[_Traced]:
        done: list[_Traced] = []
        left = tokens[::-1]
        while left:
            token, origins = left.pop()
            macro = None if token.text in origins else self._macros.get(token.text)
            is_called = bool(left) and left[-1][0].text == "("
            if token.text == "__LINE__":
                done.append((token._replace(kind="number", text=str(token.at.line)), origins))
            elif macro is None or (macro.parameters is not None and not is_called):
                done.append((token, origins))
            else:
                arguments: dict[str, list[_Traced]] = {}
                if macro.parameters is not None:
                    arguments, closing = _taken_arguments(token, macro.parameters, left)
                    origins &= closing
                left += self._filled(token, macro, arguments, origins | {token.text})[::-1]
        return done

    def _filled(
        self,
        use: GlslToken,
        macro: _Macro,
        arguments: dict[str, list[_Traced]],
        origins: frozenset[str],
    ) -> list[_Traced]:
        """The macro's body with its arguments put in, and the tokens round each `##` joined."""
        marks = ["", *(token.text for token in macro.body), ""]
        pieces: list[list[_Traced]] = []
        for before, token, after in zip(marks, macro.body, marks[2:], strict=False):
            if token.text == "##":
                continue
            if (argument := arguments.get(token.text)) is None:
                piece = [(token._replace(at=use.at), origins)]
            else:
                argument = argument if "##" in (before, after) else self._expanded(argument)
                piece = [(each, own | origins) for each, own in argument]
            self._spend(use, len(piece) + 1)
            if before == "##" and pieces:
                last = pieces.pop()
                if last and piece:
                    spelling = last[-1][0].text + piece[0][0].text
                    self._spend(use, len(spelling))
                    joined = (each for line in token_lines(spelling, use.at.file) for each in line)
                    last = last[:-1] + [(each._replace(at=use.at), origins) for each in joined]
                    piece = piece[1:]
                piece = last + piece
            pieces.append(piece)
        return [each for piece in pieces for each in piece]

    def _spend(self, use: GlslToken, count: int) -> None:
        self._expanded_tokens += count
        if self._expanded_tokens > MAX_EXPANDED_TOKENS:
            raise ShaderError(f"macros may make at most {MAX_EXPANDED_TOKENS} tokens", use.at)


def _name_after(word: GlslToken, rest: list[GlslToken]) -> str:
    if not rest or rest[0].kind != "name":
        raise ShaderError(f"expected a name after {word.text}", word.at)
    return rest[0].text


def _macro(tokens: list[GlslToken]) -> _Macro:
    """From what follows its name."""
    texts = [token.text for token in tokens]
    if texts[:1] != ["("] or tokens[0].follows_space:
        return _Macro(None, tokens)
    end = texts.index(")") if ")" in texts else 0
    if not end or set(texts[2:end:2]) - {","} or any(t.kind != "name" for t in tokens[1:end:2]):
        raise ShaderError("expected a macro's parameters, as (a, b)", tokens[0].at)
    return _Macro(tuple(texts[1:end:2]), tokens[end + 1 :])


def _taken_arguments(
    use: GlslToken, parameters: tuple[str, ...], left: list[_Traced]
) -> tuple[dict[str, list[_Traced]], frozenset[str]]:
    """Takes a call's brackets off the end of `left`. Also gives where the last one came from."""
    left.pop()
    arguments: list[list[_Traced]] = [[]]
    depth = 0
    while left:
        token, origins = left.pop()
        depth += {"(": 1, ")": -1}.get(token.text, 0)
        if depth < 0:
            count = len(arguments) if parameters or arguments != [[]] else 0
            if count != len(parameters):
                noun = "argument" if len(parameters) == 1 else "arguments"
                raise ShaderError(f"{use.text} takes {len(parameters)} {noun}, not {count}", use.at)
            return dict(zip(parameters, arguments, strict=False)), origins
        if token.text == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append((token, origins))
    raise ShaderError(f"this call to {use.text} is never closed", use.at)
