"""How much a job may ask for. Each is well above real use, and stops a typo running for days."""

from .errors import JobError, RenderError

MAX_SIDE = 1 << 20
MAX_FRAMES = 1_000_000
MAX_FRAME_NUMBER = 999_999_999
MAX_RETIMED = 100_000
MAX_SHOTS = 100_000
MAX_COLUMNS = 1000
MAX_LAYERS = 10_000
MAX_VIEWPORTS = 1000
MAX_OUTPUTS = 1000
MAX_OPS = 1000
MAX_INCLUDE_DEPTH = 32
MAX_INCLUDES = 1000
MAX_JOB_BYTES = 1 << 26
MAX_NESTING = 32
MAX_ARITHMETIC = 1000
MAX_LUT_BYTES = 1 << 30
CUBE_SIZE, MAX_CUBE_SIZE = 65, 129
MAX_SIGMA = 1 << 14
MAX_KERNEL_SIDE = 1025
MAX_ITERATIONS = 500
MAX_FREE_NUMBERS = 64
MAX_BLADES = 64
MAX_SQUARE_RADIUS = 1 << 14
MAX_DISC_RADIUS = 1024
MAX_MEDIAN_RADIUS = 64
MAX_SHADER_BYTES = 1 << 20
MAX_SHADER_PICTURES = 256
MAX_DRAWN_PIXELS = 1 << 26
MAX_SVG_BYTES = 1 << 26
MAX_SVG_DEPTH = 100
MAX_SVG_NESTING = 4
MAX_SHADER_PASSES = 64
MAX_LORAS = 100
MAX_CONTROLS = 16
MAX_UPSCALE = 16
MAX_PANELS = 10_000
MIN_TILE, MAX_TILE = 4, 4096
MAX_PARTS = 256
MAX_CHANNELS = 1024
MAX_NAME_BYTES = 255
MAX_ATTRIBUTES = 900
MAX_ATTRIBUTE_BYTES = 1 << 16
MAX_MATTE_NAMES = 100_000
MAX_MANIFEST_BYTES = 1 << 28
MAX_PREVIEW_VIEWS = 10_000
MAX_PREVIEW_PIXELS = 1 << 28


def checked_size(width: int, height: int) -> tuple[int, int]:
    if not (1 <= width <= MAX_SIDE and 1 <= height <= MAX_SIDE):
        raise JobError(f"this gives {width}x{height} pixels; each side must be 1 to {MAX_SIDE}")
    return width, height


def check_drawn(name: str, width: int, height: int) -> None:
    """For text and SVG, which are drawn whole."""
    if width * height > MAX_DRAWN_PIXELS:
        raise RenderError(
            f"{name} would be drawn at {width}x{height} pixels, and the limit is "
            f"{MAX_DRAWN_PIXELS} in all; give its layer a smaller size"
        )
