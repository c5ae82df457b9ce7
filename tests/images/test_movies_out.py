"""What a movie holds, as the system's ffprobe and ffmpeg read it."""

import sys
import wave

import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image
from tensor_render.backends.errors import Unavailable
from tensor_render.pipeline.base.errors import JobError
from tensor_render.pipeline.images.movies import tracks

from ..support import random_picture
from .movies import BARS, bars, decoded, ffmpeg, probe, raw_frames

# The extension, the codec, and what ffprobe calls its codec and its pixels.
KINDS = [
    ("mov", None, "prores", "yuv422p10le"),
    ("mov", "prores-4444", "prores", "yuva444p12le"),
    ("mov", "dnxhr", "dnxhd", "yuv422p10le"),
    ("mov", "h264", "h264", "yuv420p"),
    ("mov", "hevc", "hevc", "yuv420p10le"),
    ("mov", "hap", "hap", "rgb0"),
    ("mov", "hap-alpha", "hap", "rgba"),
    ("mp4", None, "h264", "yuv420p"),
    ("mp4", "hevc", "hevc", "yuv420p10le"),
    ("mp4", "av1", "av1", "yuv420p10le"),
    ("webm", None, "vp9", "yuv420p"),
    ("mkv", None, "ffv1", "gbrp10le"),
    ("mxf", None, "dnxhd", "yuv422p10le"),
]
GREY = {"fill": "solid", "color": "#808080"}


def keys(codec, **more):
    return more | ({"codec": codec} if codec else {})


def write_wave(path, samples, rate=48000):
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())
    return path


def sound_of(path, channels):
    return np.frombuffer(ffmpeg("-i", path, "-f", "s16le", "-"), "<i2").reshape(-1, channels)


@pytest.mark.parametrize(("extension", "codec", "name", "pixels"), KINDS)
def test_each_codec_has_its_frames_tags_colours_and_sound(cpu, extension, codec, name, pixels):
    audio = write_wave(cpu.path("wav"), 9000 * np.sin(np.arange(44100) / 9)[:, np.newaxis], 44100)
    layer = cpu.image(bars(), "png", space="rec709")
    output = keys(codec, space="rec709", audio=audio, metadata={"reel": "A001"})
    path = cpu.file(extension, layer, output=output, frames="1001-1005", fps=23.976)
    assert not cpu.report.notices and cpu.report.frames == 5
    assert [(each.frame, each.status) for each in cpu.report.outputs] == [(1001, "rendered")]
    video = probe(path)["video"]
    assert (video["codec_name"], video["pix_fmt"]) == (name, pixels)
    assert (video["nb_read_frames"], video["r_frame_rate"]) == ("5", "24000/1001")
    assert video["tags"]["timecode"] == "00:00:41:17"
    assert video["tags"]["reel_name"] == "A001"
    assert (video["color_primaries"], video["color_transfer"]) == ("bt709", "bt709")
    if pixels.startswith("yuv"):
        assert (video["color_space"], video["color_range"]) == ("bt709", "tv")
    assert np.abs(decoded(path, (320, 128))[:, 64, 16::32] - BARS).max() <= 3
    # AAC and Opus come in whole packets, which this ffmpeg does not trim.
    sound = sound_of(path, 1)
    assert 0 <= len(sound) - 10010 < (1024 if extension in ("mp4", "webm") else 1)
    assert sound[2000:8000].std() == pytest.approx(9000 / 2**0.5, rel=0.05)


@pytest.mark.parametrize(("extension", "codec"), [kind[:2] for kind in KINDS[:1] + KINDS[5:]])
def test_threads_do_not_change_a_byte(cpu, extension, codec):
    layer = {"fill": "noise", "evolve": 2.0, "feature": 20}
    job = {"size": [256, 128], "frames": "1-6", "output": keys(codec)}
    paths = [cpu.file(extension, layer, options={"threads": n}, **job) for n in (1, 5)]
    assert paths[0].read_bytes() == paths[1].read_bytes()


@pytest.fixture
def planes(monkeypatch):
    """Those of the last frame, as the encoder is given them."""
    seen, real = [], tracks.EncodedTrack.packets

    def spy(track, planes, index):
        seen[:] = [plane[..., 0] for plane in planes]
        return real(track, planes, index)

    monkeypatch.setattr(tracks.EncodedTrack, "packets", spy)
    return seen


@pytest.mark.parametrize(
    ("codec", "space", "bits", "rows", "red", "blue"),
    [("h264", "srgb", 8, 2, 0.2126, 0.0722), ("prores", "pq", 10, 1, 0.2627, 0.0593)],
)
def test_planes_follow_the_standards(studio, planes, codec, space, bits, rows, red, blue):
    pixels = 1.2 * random_picture(70, 22) - 0.1
    output = {"codec": codec, "space": space, "depth": bits}
    # As they are, with no conversion that would round.
    job = {"output": output, "color": {"working": space}}
    layer = studio.image(pixels, space=space)
    whole = studio.file("mov", layer, **job)
    r, g, b = np.moveaxis(pixels.astype(np.float64).clip(0, 1), 2, 0)
    luma = red * r + (1 - red - blue) * g + blue * b
    expected = [16 + 219 * luma]
    for difference in ((b - luma) / (2 - 2 * blue), (r - luma) / (2 - 2 * red)):
        padded = np.pad(difference, ((0, 0), (1, 0)), "edge")
        across = (padded[:, :-1:2] + 2 * padded[:, 1::2] + padded[:, 2::2]) / 4
        expected.append(128 + 224 * across.reshape(-1, rows, 35).mean(1))
    for found, wanted in zip(planes, expected, strict=True):
        assert np.abs(found - wanted * 2 ** (bits - 8)).max() < 0.501
    assert studio.file("mov", layer, options={"tile": 9}, **job).read_bytes() == whole.read_bytes()


@pytest.mark.parametrize(("space", "transfer"), [("pq", "smpte2084"), ("hlg", "arib-std-b67")])
def test_hdr_is_tagged(cpu, space, transfer):
    layer, output = cpu.image(bars(), "png", space=space), {"codec": "hevc", "space": space}
    path = cpu.file("mp4", layer, output=output, color={"working": space})
    video = probe(path)["video"]
    tags = video["color_primaries"], video["color_transfer"], video["color_space"]
    assert tags == ("bt2020", transfer, "bt2020nc")
    assert np.abs(decoded(path, (320, 128))[:, 64, 16::32] - BARS).max() <= 3


def test_ffv1_keeps_every_code_wherever_the_windows_lie(cpu):
    codes = (random_picture(33, 17) * 65535).astype(np.uint16)
    layer = cpu.image(codes / np.float32(65535), header={"origin": (-7, 3)}, space="raw")
    path = cpu.file("mkv", layer, output={"depth": 16, "space": "raw"})
    green, blue, red = raw_frames(path, "gbrp16le", "<u2").reshape(3, 17, 33)
    assert np.array_equal(np.dstack([red, green, blue]), codes)


@pytest.mark.parametrize(
    ("extension", "codec"),
    [("mov", "prores-4444"), ("mov", "hap-alpha"), ("webm", None), ("mkv", None)],
)
def test_alpha_is_straight(cpu, extension, codec):
    alpha = np.linspace(255, 30, 10).round().repeat(32)[np.newaxis].repeat(16, 0)
    pixels = np.dstack([bars(16), alpha]).astype(np.uint8)
    path = cpu.file(extension, cpu.image(pixels, "png"), output=keys(codec))
    assert np.abs(decoded(path, (320, 16), "rgba") - pixels)[:, 8, 16::32].max() <= 3


def test_hap_is_near_on_flat_colour_and_else_as_good_as_ffmpegs(studio, tmp_path):
    """In four bands: flat blocks, a gentle gradient, smooth noise, and white noise."""
    random = np.random.default_rng(1)
    flat = random.integers(0, 256, (8, 32, 4)).repeat(4, 0).repeat(4, 1)
    gradient = np.linspace((20, 90, 200, 255), (70, 60, 230, 90), 128)[np.newaxis].repeat(32, 0)
    coarse = Image.fromarray(random.integers(40, 256, (4, 16, 4), np.uint8), "CMYK")
    smooth = np.array(coarse.resize((128, 32), Image.BICUBIC))
    pixels = np.vstack([flat, gradient, smooth, random.integers(0, 256, (32, 128, 4))])
    pixels = pixels.astype(np.uint8).clip([0, 0, 0, 1], 255).astype(np.uint8)
    layer, output = studio.image(pixels, "png"), {"codec": "hap-alpha"}
    ours = studio.file("mov", layer, output=output)
    ffmpeg("-i", layer["path"], "-c:v", "hap", "-format", "hap_alpha", tmp_path / "theirs.mov")
    errors = [
        (decoded(path, (128, 128), "rgba")[0] - pixels).reshape(4, -1, 4)
        for path in (ours, tmp_path / "theirs.mov")
    ]
    assert np.abs(errors[0][0]).max() <= 3
    our_error, their_error = (np.sqrt((error[1:] ** 2).mean((1, 2))) for error in errors)
    assert (our_error <= their_error).all(), (our_error, their_error)
    tiled = studio.file("mov", layer, output=output, options={"tile": 7})
    assert tiled.read_bytes() == ours.read_bytes()


@pytest.mark.parametrize("codec", ["prores", "hap"])
def test_pixel_aspect_and_drop_frame_timecode_come_from_the_plate(cpu, codec):
    timecode = oiio.TypeTimeCode, (0x10203044, 0)
    header = {"smpte:TimeCode": timecode, "PixelAspectRatio": 2.0}
    layer, output = cpu.image(random_picture(16, 8), header=header), {"codec": codec}
    video = probe(cpu.file("mov", layer, output=output, fps=29.97))["video"]
    assert (video["tags"]["timecode"], video["sample_aspect_ratio"]) == ("10:20:30;04", "2:1")


def test_quality_trades_size(cpu):
    layer = cpu.image(random_picture(64, 32))
    for extension in ("mov", "mp4"):
        paths = [cpu.file(extension, layer, output={"quality": q}) for q in (20, 95)]
        assert 1.3 * paths[0].stat().st_size < paths[1].stat().st_size


def test_sound_starts_at_its_frame_and_is_padded_with_silence(cpu):
    samples = np.random.default_rng(0).integers(-30000, 30000, (5000, 6))
    output = {"audio": {"path": write_wave(cpu.path("wav"), samples), "at": 11}}
    job = {"size": [16, 8], "frames": "10-14", "output": output}
    expected = np.pad(samples, ((2000, 3000), (0, 0)))
    assert np.array_equal(sound_of(cpu.file("mov", GREY, **job), 6), expected)
    part = cpu.file("mov", GREY, options={"frames": "12"}, **job)
    assert np.array_equal(sound_of(part, 6), expected[4000:6000])


@pytest.mark.parametrize(
    ("extension", "size", "output", "message"),
    [
        ("mp4", [65, 33], {}, "h264 cannot take 65x33; the nearest size that it can is 66x34"),
        ("mov", [63, 33], {}, "prores cannot take 63x33; the nearest size that it can is 64x33"),
        ("mov", [65, 35], {"codec": "hap"}, "it can is 64x36"),
        ("mxf", [128, 64], {}, "it can is 256x120"),
        ("mov", [20000, 8], {}, "it can is 16384x8"),
        ("mov", [70, 8], {"codec": "hap", "split": [32, 8]}, r"split: hap cannot take 6x8"),
        ("mp4", [64, 64], {"codec": "ProRes"}, r"\.mp4 cannot hold prores; end the path in \.mov"),
        ("mov", [64, 64], {"codec": "porres"}, "codec: 'porres' is not known.*prores"),
        ("mov", [64, 64], {"depth": 8}, "depth: prores takes 10"),
        ("mov", [64, 64], {"channels": "rgba"}, "prores cannot hold alpha"),
        ("mov", [64, 64], {"channels": ["R"]}, "channels: a movie takes"),
        ("mkv", [64, 64], {"quality": 50}, "quality: ffv1 has no choice"),
        ("mov", [64, 64], {"quality": 101}, "quality"),
        ("mov", [64, 64], {"audio": "absent.wav"}, "audio.*absent.wav"),
        ("mov", [64, 64], {"audio": __file__}, "audio: cannot read"),
        ("png", [64, 64], {"codec": "h264"}, "codec: this is for a movie"),
        ("####.mov", [64, 64], {}, "take the frame out of the path"),
    ],
)
def test_what_cannot_be_written_is_refused(cpu, extension, size, output, message):
    with pytest.raises(JobError, match=message):
        cpu.file(extension, GREY, size=size, output=output)
    assert not list(cpu.folder.iterdir())


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_very_short_hevc_has_the_right_length(cpu, count):
    path = cpu.file("mp4", GREY, size=[32, 32], output={"codec": "hevc"}, frames=f"1-{count}")
    assert float(probe(path)["video"]["duration"]) == pytest.approx(count / 24, abs=1e-3)


def test_what_a_codec_loses_is_told(cpu):
    cpu.file("mov", cpu.image(bars(8).repeat(2, 2)[..., :4], "png"))
    assert "alpha, which prores cannot hold" in cpu.report.notices[0]
    cpu.file("mp4", GREY, size=[16, 8], output={"space": "pq"})
    assert "HDR in 8 bits, which shows bands; set depth = 10" in cpu.report.notices[0]
    header = {"smpte:TimeCode": (oiio.TypeTimeCode, (0x10203029, 0))}
    cpu.file("mov", cpu.image(random_picture(16, 8), header=header), output={"depth": 10})
    assert any("timecode is for another rate; set fps" in text for text in cpu.report.notices)


def test_mxf_names_the_rates_that_it_takes(cpu):
    with pytest.raises(JobError, match=r"takes an fps of 23\.976, 24, 25"):
        cpu.file("mxf", GREY, size=[256, 120], fps=12)


def test_a_missing_extra_is_named(cpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(Unavailable, match=r"tensor-render\[video\]"):
        cpu.file("mov", GREY, size=[16, 8])
