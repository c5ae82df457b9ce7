"""Movies as inputs. The system's ffmpeg makes them, and says what they hold."""

import random
import struct
import sys

import numpy as np
import pytest
from tensor_render.backends.errors import Unavailable
from tensor_render.pipeline.base.errors import JobError, RenderError
from tensor_render.pipeline.images.movies import pictures
from tensor_render.pipeline.images.movies.contents import contents_of
from tensor_render.pipeline.images.read.reader import ImageFile

from ..support import assert_close, read_image
from .movies import BARS, bars, ffmpeg, probe, raw_frames

X265 = "log-level=none:keyint=12:min-keyint=12:scenecut=0:open-gop=1:bframes=4:b-adapt=0"
X264 = "keyint=12:scenecut=0:open-gop=1:bframes=3:b-adapt=0"
HEVC = ("-c:v", "libx265", "-preset", "ultrafast", "-x265-params", X265)
H264 = ("-c:v", "libx264", "-x264-params", X264)
REFRESH = ("-c:v", "libx264", "-x264-params", "keyint=12:intra-refresh=1")
PRORES = ("-c:v", "prores_ks")
FFV1 = ("-c:v", "ffv1", "-level", 3, "-g", 1)
TAGS = ("-colorspace", "bt709", "-color_primaries", "bt709", "-color_trc", "bt709")


def moving(path, *settings, count=50, rate=24):
    ffmpeg("-f", "lavfi", "-i", f"testsrc2=s=96x64:r={rate}", "-frames:v", count, *settings, path)
    return path


def encoded(path, pixels, *settings):
    (raw := path.with_suffix(".raw")).write_bytes(pixels.tobytes())
    format, size = ("rgb24", "rgba")[pixels.shape[-1] == 4], "{1}x{0}".format(*pixels.shape[-3:])
    ffmpeg("-f", "rawvideo", "-pix_fmt", format, "-s", size, "-r", 24, "-i", raw, *settings, path)
    return path


def numbered(path, *settings, count=6):
    """Each picture is as grey as ten times its number."""
    pixels = np.arange(0, 10 * count, 10, np.uint8).repeat(16 * 16 * 3).reshape(-1, 16, 16, 3)
    return encoded(path, pixels, *settings or ("-c:v", "png"))


def layer(path, **keys):
    return {"fill": "image", "path": path, "space": "raw", **keys}


def numbers_shown(cpu, *layers, **job):
    frames = cpu.frames(*layers, size=[16, 16], **job)
    return {frame: round(pixels[0, 0, 0] * 25.5) for frame, pixels in frames.items()}


def check_any_order(path, format="yuv420p"):
    """Luma is compared, which every decoder must give to the bit."""
    data = ffmpeg("-i", path, "-vsync", "passthrough", "-pix_fmt", format, "-f", "rawvideo", "-")
    expected = np.frombuffer(data, np.uint8).reshape(-1, 96, 96)[:, :64]
    contents, numbers = contents_of(path), list(range(len(expected)))
    assert len(contents.times) == len(expected) > 20
    shared = pictures.Movie(contents)
    for number in (*random.Random(1).sample(numbers, len(numbers)),):
        assert np.array_equal(shared.picture(number)._planes[0], expected[number]), number
    for number in numbers[8:15]:
        alone = pictures.Movie(contents).picture(number)
        assert np.array_equal(alone._planes[0], expected[number]), number


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("hevc.mp4", HEVC),
        ("hevc.mkv", HEVC),
        ("h264.mov", H264),
        ("refresh.mp4", REFRESH),
        ("fragments.mp4", (*H264, "-movflags", "frag_keyframe+empty_moov")),
        ("vp9.webm", ("-g", 12, "-speed", 5)),
        ("uneven.mkv", (*H264, "-vf", "setpts=N*N/200/TB+N/24/TB", "-vsync", "vfr")),
        ("plain.avi", ("-c:v", "libx264", "-bf", 0, "-g", 12)),
        ("h264.mxf", ("-c:v", "libx264", "-bf", 0, "-g", 12)),
    ],
)
def test_any_picture_is_the_right_one_in_any_order(tmp_path, name, settings):
    check_any_order(moving(tmp_path / name, *settings))


@pytest.mark.parametrize("extension", ["mp4", "mkv"])
def test_a_movie_trimmed_within_an_open_gop_starts_where_players_start_it(tmp_path, extension):
    whole = moving(tmp_path / "whole.mp4", *HEVC)
    ffmpeg("-ss", 0.7, "-i", whole, "-c", "copy", path := tmp_path / f"trimmed.{extension}")
    check_any_order(path)


@pytest.mark.parametrize("extension", ["avi", "mxf"])
def test_a_movie_that_does_not_state_its_order_is_refused(tmp_path, extension):
    path = moving(tmp_path / f"a.{extension}", "-c:v", "libx264", "-g", 12)
    with pytest.raises(RenderError, match="in what order its pictures are shown"):
        contents_of(path)


def test_playing_through_starts_one_decoder_for_each_place(tmp_path, monkeypatch):
    movie, starts = pictures.Movie(contents_of(moving(tmp_path / "a.mp4", *HEVC))), []
    real = pictures._frames_from
    monkeypatch.setattr(pictures, "_frames_from", lambda *a: starts.append(a[1]) or real(*a))
    for number in range(20):
        movie.picture(number ^ 1), movie.picture(30 + number)
    assert starts == [0, 2]


def test_frames_side_by_side_are_those_that_ffmpeg_gives(studio):
    path = moving(studio.path("mp4"), *HEVC, *TAGS, count=26)
    expected = raw_frames(path, "yuv420p").reshape(-1, 96, 96)[:, :64]
    frames = studio.frames(layer(path), size=[96, 64], options={"threads": 4})
    assert list(frames) == list(range(26))
    for number, pixels in frames.items():
        # Luma is kept wherever no channel has been clipped.
        inside = ((pixels[..., :3] > 0) & (pixels[..., :3] < 1)).all(2)
        luma = pixels[..., :3] @ [0.2126, 0.7152, 0.0722]
        assert_close(luma[inside], (expected[number][inside] - 16.0) / 219, 2e-5)


@pytest.mark.parametrize(
    ("matrix", "tag", "range", "format", "settings"),
    [
        ("bt709", "bt709", "tv", "yuv420p", FFV1),
        ("bt601", "smpte170m", "tv", "yuv411p", FFV1),
        ("bt2020", "bt2020nc", "tv", "yuv422p10le", FFV1),
        ("bt709", "bt709", "pc", "yuv444p", FFV1),
        ("bt709", "bt709", "tv", "uyvy422", ("-c:v", "rawvideo")),
        ("bt601", "bt470bg", "pc", "yuvj420p", ("-c:v", "mjpeg", "-q:v", 1)),
        ("bt601", "rgb", "pc", "gbrp10le", FFV1),
        ("bt601", "rgb", "pc", "rgb48be", ("-c:v", "png")),
    ],
)
def test_matrix_and_range_are_followed(cpu, matrix, tag, range, format, settings):
    scale = f"scale=out_color_matrix={matrix}:out_range={range}:flags=accurate_rnd,format={format}"
    tags = "-colorspace", tag, "-color_range", range
    path = encoded(cpu.path("mkv"), bars(16), "-vf", scale, *tags, *settings)
    assert_close(cpu.pixels(layer(path))[8, 16::32, :3], BARS / 255, 2 / 255)
    assert not cpu.report.notices


@pytest.mark.parametrize(
    ("place", "x", "y", "extension", "settings"),
    [
        ("unspecified", 0, 0.5, "mkv", FFV1),
        ("center", 0.5, 0.5, "mkv", FFV1),
        ("topleft", 0, 0, "mp4", ("-c:v", "libx264", "-qp", 0)),
    ],
)
def test_chroma_is_interpolated_from_where_it_lies(cpu, place, x, y, extension, settings):
    ys, xs = np.mgrid[:16, :16]
    planes = np.full((16, 16), 126), 100 + 2 * xs[::2, ::2], 101 + 2 * ys[::2, ::2]
    (raw := cpu.path("yuv")).write_bytes(b"".join(p.astype("u1").tobytes() for p in planes))
    tags = *TAGS, "-chroma_sample_location", place
    ffmpeg("-s", "16x16", "-i", raw, *tags, *settings, path := cpu.path(extension))
    luma, blue, red = 110 / 219, (2 * (xs - x) - 28) / 224, (2 * (ys - y) - 27) / 224
    green = luma - 0.187324 * blue - 0.468124 * red
    expected = np.dstack([luma + 1.5748 * red, green, luma + 1.8556 * blue])
    assert_close(cpu.pixels(layer(path))[1:-1, 1:-1, :3], expected[1:-1, 1:-1], 1e-5)


@pytest.mark.parametrize(("name", "format"), [("a.mov", "yuvj420p"), ("a.avi", "yuvj422p")])
def test_the_chroma_of_motion_jpeg_is_centred(tmp_path, name, format):
    path = moving(tmp_path / name, "-c:v", "mjpeg", "-pix_fmt", format, count=1)
    assert contents_of(path).coding.siting == (True, True)


def test_the_containers_tags_stand_in_for_those_that_the_pictures_lack(cpu):
    untag = "prores_metadata=color_primaries=unknown:color_trc=unknown:colorspace=unknown"
    tags = "-colorspace", "bt2020nc", "-color_primaries", "bt2020", "-color_trc", "smpte2084"
    settings = "-vf", "scale=out_color_matrix=bt2020", *PRORES, *tags, "-bsf:v", untag
    path = encoded(cpu.path("mov"), bars(16), *settings)
    found = cpu.pixels({"fill": "image", "path": path}, output={"space": "pq"})
    assert_close(found[8, 16::32, :3], BARS / 255, 3 / 255)
    assert not cpu.report.notices


def test_a_missing_matrix_is_told_of(cpu):
    path = encoded(cpu.path("mkv"), bars(16), "-pix_fmt", "yuv444p", *FFV1)
    assert_close(cpu.pixels(layer(path))[8, 16::32, :3], BARS / 255, 2 / 255)
    assert "does not name its matrix, so it is read as BT.601" in cpu.report.notices[0]


@pytest.mark.parametrize(
    ("primaries", "transfer", "space"),
    [("bt709", "bt709", "rec709"), ("bt2020", "smpte2084", "pq"), ("smpte432", "13", "p3")],
)
def test_primaries_and_transfer_give_the_space(cpu, primaries, transfer, space):
    tags = "-color_primaries", primaries, "-color_trc", transfer
    path = encoded(cpu.path("mkv"), bars(16), *tags, *FFV1)
    expected = cpu.pixels(cpu.image(bars(16), "png", space=space))
    assert_close(cpu.pixels({"fill": "image", "path": path}), expected, 1e-5)


@pytest.mark.parametrize(
    ("extension", "settings"),
    [
        ("mov", (*PRORES, "-profile:v", 4, "-pix_fmt", "yuva444p10le")),
        ("mov", ("-c:v", "qtrle")),
        ("webm", ("-pix_fmt", "yuva420p", "-lossless", 1)),
    ],
)
def test_alpha_is_straight(cpu, extension, settings):
    pixels = np.full((16, 16, 4), (200, 200, 200, 102), np.uint8)
    path = encoded(cpu.path(extension), pixels, *settings)
    assert_close(cpu.pixels(layer(path)), (80 / 255, 80 / 255, 80 / 255, 0.4), 1 / 255)


@pytest.mark.parametrize("matrix", [(0, 1, -1, 0), (0, -1, 1, 0), (-1, 0, 0, -1), (-1, 0, 0, 1)])
def test_it_is_turned_as_ffmpeg_turns_it(cpu, matrix):
    pixels = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
    data = bytearray(encoded(path := cpu.path("mov"), pixels, "-c:v", "png").read_bytes())
    struct.pack_into(">2i4x2i", data, data.rindex(b"tkhd") + 44, *(n << 16 for n in matrix))
    path.write_bytes(data)
    found = read_image(cpu.file("png", layer(path), output={"space": "raw"}))[0]
    assert found.shape[:2] == ((8, 12) if matrix[0] else (12, 8))
    assert np.array_equal(found.ravel(), raw_frames(path, "rgb24"))


def test_timecode_reel_rate_and_pixel_aspect_are_passed_on(cpu):
    tags = "-timecode", "00:00:59;28", "-metadata:s:v", "reel_name=A001", "-vf", "setsar=2"
    path = moving(cpu.path("mov"), *PRORES, *tags, count=4, rate="30000/1001")
    file = ImageFile(cpu.file("exr", layer(path), frames=2), 0, None)
    assert (file.timecode, file.pixel_aspect) == ("00:01:00;02", 2)
    assert file.metadata["reelName"][1] == "A001"
    assert b"framesPerSecond\0rational\0" in file.path.read_bytes()
    assert file.metadata["framesPerSecond"][1] == (30000, 1001)


def test_its_pictures_set_the_frames_and_go_by_their_numbers(cpu):
    path = numbered(cpu.path("mov"))
    assert numbers_shown(cpu, layer(path)) == {n: n for n in range(6)}
    assert numbers_shown(cpu, layer(path), frames="3-4") == {3: 3, 4: 4}
    assert numbers_shown(cpu, layer(path, part=4)) == {0: 4}


def test_a_layers_frame_slips_and_holds_it(cpu):
    path = numbered(cpu.path("mov"))
    slipped = layer(path, frame="{frame - 1001}")
    assert numbers_shown(cpu, slipped) == {1001 + n: n for n in range(6)}
    assert numbers_shown(cpu, layer(path, frame=3), frames="7-8") == {7: 3, 8: 3}


def test_frames_beyond_it_follow_missing(cpu):
    path = numbered(cpu.path("mov"))
    with pytest.raises(JobError, match="has pictures 0 to 5, and none for 6-7"):
        numbers_shown(cpu, layer(path), frames="4-7")
    assert not list(cpu.folder.glob("*.npy"))
    assert numbers_shown(cpu, layer(path, missing="hold"), frames="5-6") == {5: 5, 6: 5}
    assert numbers_shown(cpu, layer(path, missing="black"), frames="5-6") == {5: 5, 6: 0}
    cpu.file("{frame}.png", layer(path, missing="skip"), frames="5-6")
    assert [each.name[-5] for each in cpu.folder.glob("*.png")] == ["5"]


def test_resume_tells_its_pictures_apart(cpu):
    path, output = numbered(cpu.path("mov")), {"path": cpu.path("png")}
    for part, status in ((1, "rendered"), (1, "skipped"), (2, "rendered")):
        report = cpu.run({"layer": layer(path, part=part), "output": output}, resume=True)
        assert report.outputs[0].status == status


def test_a_movie_made_at_another_rate_is_told_of(cpu):
    path = moving(cpu.path("mov"), *PRORES, *TAGS, count=2, rate=25)
    cpu.file("mkv", {"fill": "image", "path": path})
    assert any("set fps = 25" in notice for notice in cpu.report.notices)


@pytest.mark.parametrize("extension", ["exr", "dpx"])
def test_so_is_a_sequence_that_states_another_rate(cpu, extension):
    source, output = cpu.image(bars(16), "png"), {"metadata": {"framesPerSecond": 25}}
    path = cpu.file(f"####.{extension}", source, output=output, frames="1-2")
    for fps, count in ((24, 1), (25, 0)):
        cpu.file("mkv", {"fill": "image", "path": path}, fps=fps)
        assert sum("set fps = 25" in notice for notice in cpu.report.notices) == count


def test_sound_that_is_left_behind_is_told_of(cpu):
    path = moving(cpu.path("mov"), count=2)
    ffmpeg("-i", path, "-f", "lavfi", "-i", "sine=d=0.1", path := cpu.path("mov"))
    for output, count in (({}, 1), ({"audio": path}, 0)):
        cpu.file("mkv", {"fill": "image", "path": path}, output=output)
        assert sum("lacks the sound" in notice for notice in cpu.report.notices) == count


def test_a_timecode_past_39_frames_lives_through_exr_and_is_missed_in_dpx(cpu):
    path = moving(cpu.path("mov"), *PRORES, *TAGS, "-timecode", "10:00:00:39", count=2, rate=50)
    plates = cpu.file("####.exr", {"fill": "image", "path": path})
    movie = cpu.file("mov", {"fill": "image", "path": plates}, fps=50, frames=1)
    assert probe(movie)["video"]["tags"]["timecode"] == "10:00:00:40"
    cpu.file("####.dpx", {"fill": "image", "path": path})
    assert any("no room: timecode" in notice for notice in cpu.report.notices)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mov", PRORES),
        ("a.mp4", (*HEVC, "-movflags", "faststart")),
        ("a.mkv", H264),
        ("a.mxf", ()),
        ("a.avi", ("-c:v", "mjpeg")),
    ],
)
def test_a_cut_movie_is_refused_before_anything_is_written(cpu, name, settings):
    whole = moving(cpu.folder / name, *settings)
    with pictures.picture_track(whole) as (movie, track):
        between_packets = list(pictures.packets_of(movie, track))[30].pos
    for end in (between_packets, between_packets + 40, 100):
        (path := cpu.path(name)).write_bytes(whole.read_bytes()[:end])
        with pytest.raises((JobError, RenderError), match="cannot read"):
            cpu.file("{frame}.png", layer(path))
        assert not list(cpu.folder.glob("*.png"))


@pytest.mark.parametrize(
    ("name", "settings"),
    [("a.mp4", HEVC), ("a.mp4", H264), ("a.mov", PRORES), ("a.mkv", FFV1), ("a.mkv", H264)],
)
def test_a_damaged_movie_gives_an_error_and_no_wrong_picture(tmp_path, name, settings):
    whole = moving(tmp_path / name, *settings, count=30)
    good, data = pictures.Movie(contents_of(whole)), whole.read_bytes()
    with pictures.picture_track(whole) as (movie, track):
        packets = list(pictures.packets_of(movie, track))
    for index, packet in enumerate(packets[11:15]):
        start, end = packet.pos + packet.size // 3, packet.pos + packet.size - 1
        path = tmp_path / f"{index}{name}"
        path.write_bytes(data[:start].ljust(end, b"\0") + data[end:])
        with pytest.raises(RenderError, match="damaged"):
            movie = pictures.Movie(contents_of(path))
            for number in range(30):
                found, expected = (each.picture(number).rows(0, 64) for each in (movie, good))
                assert np.array_equal(found, expected), (index, number)


def test_the_hashes_of_hevc_pictures_are_checked(tmp_path):
    path = moving(tmp_path / "a.mp4", *HEVC[:-1], f"{X265}:hash=1", count=14)
    with pictures.picture_track(path) as (movie, track):
        keyframe = [each for each in pictures.packets_of(movie, track) if each.is_keyframe][1]
    data = bytearray(path.read_bytes())
    data[keyframe.pos + keyframe.size // 2] ^= 0x55
    path.write_bytes(data)
    with pytest.raises(RenderError, match="cannot read picture 12"):
        pictures.Movie(contents_of(path)).picture(12)


def test_changed_bytes_in_hevc_that_was_written_are_found(cpu):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    whole = cpu.file("mp4", cpu.image(noise, "png"), output={"codec": "hevc"})
    data = whole.read_bytes()
    for back in range(100, 500, 50):
        (path := cpu.path("mp4")).write_bytes(data[:-back] + b"junk" + data[4 - back :])
        with pytest.raises(RenderError, match="damaged"):
            pictures.Movie(contents_of(path)).picture(0)


def test_a_hole_in_a_matroska_file_does_not_renumber_its_pictures(tmp_path):
    data = bytearray(moving(path := tmp_path / "a.mkv", *FFV1).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 9000] = bytes(9000)
    path.write_bytes(data)
    with pytest.raises(RenderError, match="damaged"):
        contents_of(path)


def test_sound_alone_and_a_missing_extra_are_named(cpu, monkeypatch):
    ffmpeg("-f", "lavfi", "-i", "sine=d=0.1", path := cpu.path("mp4"))
    with pytest.raises((JobError, RenderError), match="it has no pictures"):
        cpu.pixels(layer(path))
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(Unavailable, match=r"tensor-render\[video\]"):
        cpu.pixels(layer(path))


@pytest.mark.parametrize(
    ("extension", "codec"),
    [("mov", "prores-4444"), ("mov", "hap"), ("mp4", "av1"), ("mxf", "dnxhr"), ("mkv", "ffv1")],
)
def test_a_movie_that_was_written_reads_back(cpu, extension, codec):
    source = cpu.image(bars(), "png", space="rec709")
    path = cpu.file(extension, source, output={"codec": codec, "space": "rec709"}, frames="25-26")
    found = cpu.pixels({"fill": "image", "path": path}, output={"space": "rec709"}, frames=1)
    assert_close(found[64, 16::32, :3], BARS / 255, 5 / 255)
    assert ImageFile(path, 1, None).timecode == "00:00:01:02"
