"""The PNG writer, against zlib, libpng through OpenImageIO, and that library's file sizes."""

import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from tensor_render.pipeline.images.codecs import huffman
from tensor_render.pipeline.images.codecs.png_deflate import Deflater

from ..conftest import device_for
from ..support import Studio, read_image, write_image


def plate(grain=2.0, channels=3, size=(900, 500)):
    x, y = np.meshgrid(*(np.arange(side) / 80 for side in size))
    shades = np.dstack([np.sin(x + c) * np.cos(y * 1.3 - c) for c in range(channels)])
    noise = np.random.default_rng(3).normal(0, grain, shades.shape)
    return (128 + 90 * shades + noise).clip(1, 255).astype(np.uint8)


def interface():
    picture = Image.new("RGB", (1400, 900), "#f4f4f8")
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(18)
    for i in range(40):
        x, y = 30 + i % 4 * 340, 20 + i // 4 * 88
        draw.rounded_rectangle((x, y, x + 300, y + 70), 14, (40 + 5 * i, 90, 200))
        draw.text((x + 20, y + 24), f"Render shot {i * 37} again", "white", font)
    return np.asarray(picture)


def letterboxed():
    pixels = plate(size=(1001, 700))
    pixels[:190] = pixels[-150:] = 0
    return pixels


PICTURES = {
    "plate": plate,
    "clean plate": lambda: plate(0.3),
    "rough plate": lambda: plate(25, 4),
    "deep plate": lambda: (plate() * np.float64(250) + plate(40)).astype(np.uint16),
    "letterboxed plate": letterboxed,
    "deep letterboxed plate": lambda: letterboxed() * plate(9, size=(1001, 700)).astype("u2"),
    "interface": interface,
    "solid": lambda: np.full((1500, 1500, 3), (20, 90, 200), np.uint8),
    "ramp": lambda: np.dstack([np.tile(np.arange(1600) // 7, (900, 1))] * 3).astype(np.uint8),
    "tiles": lambda: np.tile(plate(9, size=(64, 64)), (12, 20, 1)),
}


def written(studio, pixels, compression="fast", **options):
    layer = studio.image(pixels, "png", {"png:compressionLevel": 1}, space="raw")
    output = {"space": "raw", "depth": 8 * pixels.itemsize, "compression": compression}
    return studio.file("png", layer, output=output, options=options)


def assert_sound(path, pixels):
    """zlib checks the Adler-32, and this each CRC."""
    data, at, stream = path.read_bytes(), 8, b""
    while at < len(data):
        end = at + 8 + int.from_bytes(data[at : at + 4])
        assert zlib.crc32(data[at + 4 : end]).to_bytes(4) == data[end : end + 4]
        stream += data[at + 8 : end] * (data[at + 4 : at + 8] == b"IDAT")
        at = end + 4
    assert len(zlib.decompress(stream)) == pixels.nbytes + len(pixels)
    assert np.array_equal(read_image(path)[0], pixels)


@pytest.mark.parametrize("name", PICTURES)
def test_sizes_beside_openimageio(cpu, name):
    pixels = PICTURES[name]()
    theirs = write_image(cpu.path("png"), pixels).stat().st_size
    for compression, most in (("fast", 1.15 if "plate" in name else 1.5), ("small", 1)):
        assert_sound(path := written(cpu, pixels, compression), pixels)
        assert path.stat().st_size <= most * theirs, (compression, path.stat().st_size / theirs)


@pytest.mark.parametrize("compression", ["fast", "small", "none"])
def test_tiles_and_threads_change_no_byte(cpu, compression):
    for pixels in (letterboxed(), plate(size=(1, 1)), plate(size=(100_000, 3))):
        first = written(cpu, pixels, compression, threads=1)
        assert_sound(first, pixels)
        assert (
            written(cpu, pixels, compression, threads=3, tile=61).read_bytes() == first.read_bytes()
        )


def test_every_code_is_complete_and_its_header_is_one_that_zlib_takes():
    for code in huffman.tables(lambda recipe, make: make()).codes:
        words, header, lengths = code["words"].tolist(), code["header"], code["words"] & 255
        assert (0.5**lengths).sum() == 1
        bits = 0
        for word in reversed(words):
            bits = bits << (word & 255) | word >> 8
        stream = header.tobytes() + bits.to_bytes(-(-int(lengths.sum()) // 8), "little")
        assert zlib.decompressobj(-15).decompress(stream) == bytes(range(256))


@pytest.mark.parametrize("name", PICTURES)
def test_cuda_deflates_to_the_bytes_that_the_host_does(tmp_path, monkeypatch, name):
    device_for("cuda")
    studio, pixels, counts, files = Studio(tmp_path, "cuda"), PICTURES[name](), [], []
    real = Deflater.deflate
    monkeypatch.setattr(
        Deflater, "deflate", lambda *args: counts[-1].append(len(args[1])) or real(*args)
    )
    for mode in ("off", "on"):
        monkeypatch.setenv("TENSOR_RENDER_GPU_CODECS", mode)
        counts.append([])
        files.append(written(studio, pixels))
    assert_sound(files[1], pixels)
    assert files[0].read_bytes() == files[1].read_bytes()
    if name in (
        "plate",
        "rough plate",
        "letterboxed plate",
        "deep plate",
        "deep letterboxed plate",
    ):
        assert sum(counts[1]) < 0.7 * sum(counts[0])
