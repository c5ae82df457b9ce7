"""The containers and codecs that are written, and what each can hold.

The settings are those of the Academy Software Foundation's Encoding Guidelines.
"""

from collections.abc import Mapping
from fractions import Fraction
from typing import Literal, NamedTuple

from ...color.space import Space

Sampling = Literal["420", "422", "444", "rgb", "blocks"]
Step = tuple[int, int]
# The pixels across and down that one sample of chroma, or one block, stands for.
_STEPS: dict[Sampling, Step] = {"420": (2, 2), "422": (2, 1), "blocks": (4, 4)}
# The bytes that these encoders give depend on their threads, so the count is not the user's.
FIXED_THREADS = 8
DROP_FRAME_RATES = (Fraction(30000, 1001), Fraction(60000, 1001))
SLOWEST_RATE = Fraction(1, 1000)


class RateControl(NamedTuple):
    """The encoder's own number for quality: by default, and at a `quality` of 0 and of 100."""

    default: int
    worst: int
    best: int

    def at(self, quality: float | None) -> int:
        if quality is None:
            return self.default
        return round(self.worst + (self.best - self.worst) * quality / 100)


class MovieCodec(NamedTuple):
    """One value of an output's `codec`."""

    # FFmpeg's name. Empty for Hap, whose blocks come from a kernel.
    encoder: str
    sampling: Sampling
    depths: tuple[int, ...]  # the first is the default
    options: Mapping[str, str] = {}
    rate_control: RateControl | None = None
    # `always` is for a codec that one chooses for its alpha.
    alpha: Literal["never", "if any", "always"] = "never"
    # Whether frames are predicted from others. Such an encoder has `FIXED_THREADS`.
    is_predictive: bool = False
    # What the encoder holds, for each pixel of a frame.
    bytes_a_pixel: int = 16
    smallest: tuple[int, int] = (1, 1)
    # FFmpeg takes no frame of 2^28 pixels, counting a margin.
    largest: tuple[int, int] = (16384, 16000)
    # In frames a second.
    fastest: int = 1000

    @property
    def step(self) -> Step:
        return _STEPS.get(self.sampling, (1, 1))

    def plane_steps(self, has_alpha: bool) -> tuple[Step, ...]:
        """Of each plane, in the order that the encoder takes them."""
        if self.sampling == "blocks":
            return (self.step,) * (1 + has_alpha)
        return ((1, 1), self.step, self.step, (1, 1))[: 3 + has_alpha]

    def pixel_format(self, bits: int, has_alpha: bool) -> str:
        alpha, depth = "a" if has_alpha else "", f"{bits}le" if bits > 8 else ""
        if self.sampling == "rgb":
            return f"gbr{alpha}p{depth}"
        return f"yuv{alpha}{self.sampling}p{depth}"

    def nearest_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """The nearest that it can take. Of two as near, the larger."""
        width, height = (
            min(max((side + step // 2) // step * step, least, step), most)
            for side, step, least, most in zip(
                size, self.step, self.smallest, self.largest, strict=True
            )
        )
        return width, height


_PRORES_QUANTIZER = RateControl(3, 21, 1)
# With a hash in each picture, a decoder can tell that bytes have changed. FFmpeg checks only MD5.
_X265 = f"log-level=none:info=0:hash=1:frame-threads=3:pools={FIXED_THREADS}"
CODECS = {
    "prores": MovieCodec(
        "prores_ks", "422", (10,), {"profile": "hq", "vendor": "apl0"}, _PRORES_QUANTIZER
    ),
    "prores-4444": MovieCodec(
        "prores_ks",
        "444",
        (10,),
        {"profile": "4444", "vendor": "apl0"},
        _PRORES_QUANTIZER,
        alpha="always",
    ),
    "dnxhr": MovieCodec("dnxhd", "422", (10, 8), smallest=(256, 120), largest=(16384, 8192)),
    "h264": MovieCodec(
        "libx264",
        "420",
        (8, 10),
        {"preset": "slower"},
        RateControl(18, 51, 1),
        is_predictive=True,
        bytes_a_pixel=600,
    ),
    "hevc": MovieCodec(
        "libx265",
        "420",
        (10, 8),
        {"preset": "slow", "x265-params": _X265},
        RateControl(22, 51, 1),
        is_predictive=True,
        bytes_a_pixel=900,
        smallest=(32, 32),
    ),
    "av1": MovieCodec(
        "libsvtav1",
        "420",
        (10, 8),
        {"preset": "5", "svtav1-params": "tune=0:lp=3"},
        RateControl(18, 63, 1),
        is_predictive=True,
        bytes_a_pixel=1200,
        smallest=(64, 64),
        largest=(16384, 8704),
        fastest=240,
    ),
    "vp9": MovieCodec(
        "libvpx-vp9",
        "420",
        (8,),
        {"deadline": "good", "cpu-used": "2", "row-mt": "1"},
        RateControl(22, 63, 1),
        alpha="if any",
        is_predictive=True,
        bytes_a_pixel=400,
    ),
    "ffv1": MovieCodec(
        "ffv1",
        "rgb",
        (10, 12, 16),
        {"level": "3", "g": "1", "slicecrc": "1"},
        alpha="if any",
        smallest=(2, 2),
    ),
    "hap": MovieCodec("", "blocks", (8,), bytes_a_pixel=2),
    "hap-alpha": MovieCodec("", "blocks", (8,), alpha="always", bytes_a_pixel=4),
}


class MovieContainer(NamedTuple):
    """One kind of movie file."""

    muxer: str
    codecs: tuple[str, ...]  # the first is the default
    audio_encoder: str
    has_pixel_aspect: bool = False
    # Empty if it takes any.
    rates: tuple[Fraction, ...] = ()


_BROADCAST_RATES = (
    *map(Fraction, (24, 25, 30, 48, 50, 60)),
    *(Fraction(1000 * rate, 1001) for rate in (24, 30, 48, 60)),
)
CONTAINERS = {
    "mov": MovieContainer(
        "mov",
        ("prores", "prores-4444", "dnxhr", "h264", "hevc", "hap", "hap-alpha"),
        "pcm_s24le",
        has_pixel_aspect=True,
    ),
    "mp4": MovieContainer("mp4", ("h264", "hevc", "av1"), "aac", has_pixel_aspect=True),
    "webm": MovieContainer("webm", ("vp9",), "libopus"),
    "mkv": MovieContainer("matroska", ("ffv1",), "pcm_s24le"),
    "mxf": MovieContainer("mxf", ("dnxhr",), "pcm_s24le", rates=_BROADCAST_RATES),
}


class ColorTags(NamedTuple):
    """What a movie says of its colour, in the numbers of ITU-T H.273."""

    primaries: int
    transfer: int
    matrix: int

    @classmethod
    def of(cls, space: Space, codec: MovieCodec) -> "ColorTags":
        cicp = space.standard.cicp if space.standard else None
        primaries, transfer = cicp or (_UNSPECIFIED, _UNSPECIFIED)
        if codec.sampling in ("rgb", "blocks"):
            return cls(primaries, transfer, _RGB)
        return cls(primaries, transfer, _BT2020 if primaries == _BT2020 else _BT709)

    @property
    def is_rgb(self) -> bool:
        """RGB has the full range of codes, and Y'CbCr the limited one."""
        return self.matrix == _RGB

    @property
    def luma_weights(self) -> tuple[float, float]:
        """Of red and of blue."""
        return (0.2627, 0.0593) if self.matrix == _BT2020 else (0.2126, 0.0722)


_RGB, _BT709, _UNSPECIFIED, _BT2020 = 0, 1, 2, 9
