"""A picture's colour space, and what a file says of its own."""

from dataclasses import field
from typing import Literal, NamedTuple

from ...shaders.compiler.records import record
from .interop import namespaced
from .standards import NAMED, Standard


@record
class Space:
    """A colour space."""

    name: str
    # What defines it: the job's config, the default config, `standard`, `profile`, or nothing.
    kind: Literal["config", "default config", "standard", "profile", "raw"]
    standard: Standard | None = None
    # Its colour interop ID, as it is written to a file; empty if it has none.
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
        interop = namespaced(standard.interop) if standard.interop else ""
        return cls(name or described, "standard", standard, interop, encoding)

    @classmethod
    def of_profile(cls, profile: bytes) -> "Space":
        return cls("its ICC profile", "profile", profile=profile)


RAW = Space("raw", "raw")
LINEAR, SRGB = Space.of(NAMED["linear"]), Space.of(NAMED["srgb"])


class Tag(NamedTuple):
    """A file's colour tag: an interop ID or a space's name, a standard, or an ICC profile."""

    source: str  # the chunk or attribute
    value: str | Standard | bytes
