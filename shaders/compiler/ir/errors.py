"""What the compiler raises."""

from typing import NamedTuple


class SourcePosition(NamedTuple):
    """A place in a shader's text. Lines and columns count from 1."""

    file: str
    line: int
    column: int


class ShaderError(Exception):
    """A shader is malformed, or uses something that the compiler does not support."""

    def __init__(self, message: str, at: SourcePosition | None = None) -> None:
        super().__init__(message)
        self.message = message
        # Code that works on values has no position; the expression that called it adds one.
        self.at = at

    def __str__(self) -> str:
        if self.at is None:
            return self.message
        return f"{self.at.file}:{self.at.line}:{self.at.column}: {self.message}"
