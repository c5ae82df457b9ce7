"""A picture's colour space, and what a file says of its own."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .standards import NAMED, Standard


@dataclass(frozen=True)
class Space:
    name: str
    # What defines it: the job's config, the default config, `standard`, `profile`, or nothing.
    kind: Literal["config", "default config", "standard", "profile", "raw"]
    standard: Standard | None = None
    interop: str = ""
    # As OpenColorIO names them: scene-linear, log, sdr-video and so on; empty if not known.
    encoding: str = ""
    profile: bytes = field(default=b"", repr=False)

    @classmethod
    def of(cls, standard: Standard) -> "Space":
        name = next((name for name, named in NAMED.items() if named == standard), standard.interop)
        described = (
            f"curve {standard.curve}, primaries {tuple(round(p, 4) for p in standard.primaries)}"
        )
        encoding = "scene-linear" if standard.curve == 1.0 else "sdr-video"
        return cls(name or described, "standard", standard, standard.interop, encoding)


RAW = Space("raw", "raw")
LINEAR, SRGB = Space.of(NAMED["linear"]), Space.of(NAMED["srgb"])


class Tag(NamedTuple):
    """A file's colour tag: an interop ID or a space's name, a standard, or an ICC profile."""

    source: str  # the chunk or attribute
    value: str | Standard | bytes
