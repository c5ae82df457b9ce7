"""Shows text from files and jobs so that a terminal or a log takes none of it for a command."""

import re

# Control characters, line separators, the marks that reorder text, and bytes that are not UTF-8.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(text: str) -> str:
    """On one line. Letters of any script, and emoji, stay as they are."""
    return _UNSAFE.sub(_as_python, text)


def escaped_lines(text: str) -> str:
    return "\n".join(map(escaped, text.split("\n")))


def escaped_json(text: str) -> str:
    """JSON of the same value. Only its strings can hold what is unsafe, but for line ends."""
    lines = text.split("\n")
    return "\n".join(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line) for line in lines)


def _as_python(found: re.Match[str]) -> str:
    code = ord(found[0])
    # Python reads a byte of a name that is not UTF-8 as one of these.
    if 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code - 0xDC00:02x}"
    return ascii(found[0])[1:-1]
