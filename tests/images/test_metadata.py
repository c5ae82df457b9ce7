"""An output's `metadata` and `metadata_from`, and ACES containers."""

import datetime
import json
import shutil
import struct
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from tensor_render.pipeline.base.errors import JobError
from tensor_render.pipeline.images.timecode import Timecode

from ..support import assert_close, random_picture, read_image, write_image

SOLID = {"fill": "solid", "color": "#804020"}
AWKWARD = "Zoë <a b=\"c\"> &amp; '日本'\n\t$(x) %s"


def written(cpu, extension, metadata, **keys):
    return cpu.file(extension, SOLID, size=[8, 4], output={"metadata": metadata, **keys})


def exr_header(path):
    """By name: the type and the bytes, as they are in the file."""
    rest, found = path.read_bytes()[8:], {}
    while rest[0]:
        name, kind, rest = rest.split(b"\0", 2)
        end = 4 + int.from_bytes(rest[:4], "little")
        found[name.decode()], rest = (kind.decode(), rest[4:end]), rest[end:]
    return found


def notices(cpu):
    return [notice for notice in cpu.report.notices if "lacks" in notice]


def test_an_exr_holds_each_type_under_its_name(cpu):
    given = {
        "ShotName": (AWKWARD, "string", AWKWARD.encode()),
        "take": (3, "int", struct.pack("<i", 3)),
        "gain": (0.1, "float", struct.pack("<f", 0.1)),
        "approved": (True, "int", struct.pack("<i", 1)),
        "due": (datetime.date(2030, 1, 2), "string", b"2030-01-02"),
        "capDate": (datetime.datetime(2030, 1, 2, 3), "string", b"2030:01:02 03:00:00"),
        "cut": ([1, 2], "v2i", struct.pack("<2i", 1, 2)),
        "slope": ([1, 2, 0.5], "v3f", struct.pack("<3f", 1, 2, 0.5)),
        "five": ([1] * 5, "floatvector", struct.pack("<5f", *[1] * 5)),
        "worldToCamera": ([2] * 16, "m44f", struct.pack("<16f", *[2] * 16)),
        "tags": (["a", "bc"], "stringvector", b"\1\0\0\0a\2\0\0\0bc"),
        "focus": (2, "float", struct.pack("<f", 2)),
        "framesPerSecond": ("24000/1001", "rational", struct.pack("<2i", 24000, 1001)),
    }
    metadata = {name: each[0] for name, each in given.items()}
    found = exr_header(written(cpu, "exr", metadata | {"Reel": 7, "timecode": "12:34:56:07"}))
    assert {name: found[name] for name in given} == {n: each[1:] for n, each in given.items()}
    assert found["reelName"] == ("string", b"7")
    assert found["timeCode"] == ("timecode", struct.pack("<2I", 0x12345607, 0))
    assert not notices(cpu)


@pytest.mark.parametrize("extension", ["png", "tif", "jpg", "webp"])
def test_text_stays_text_and_comes_back(cpu, extension):
    texts = {"Note": AWKWARD, "shot": "010", "timecode": "01:02:03:04", "reel": "A001"}
    path = written(cpu, extension, texts | {"Artist": "Ann"})
    assert not notices(cpu)
    assert read_image(path)[1]["Artist"] == "Ann"
    with Image.open(path) as image:
        image.load()
        found = image.info
    if extension != "png":
        description = ElementTree.fromstring(found["xmp"])[0][0]
        found = {name.partition("}")[2]: text for name, text in description.attrib.items()}
    assert {name: found[name] for name in texts} == texts
    spec = read_image(written(cpu, "exr", {}, metadata_from=path))[1]
    assert [spec[name] for name in ("Note", "shot", "reelName")] == [AWKWARD, "010", "A001"]
    assert spec["smpte:TimeCode"] == (0x01020304, 0)


@pytest.mark.parametrize("depth", [8, "float"])
def test_a_jpeg_xl_gains_xmp_and_keeps_its_pixels(cpu, depth):
    path = written(cpu, "jxl", {"Note": AWKWARD}, depth=depth)
    assert np.array_equal(read_image(path)[0], read_image(written(cpu, "jxl", {}, depth=depth))[0])
    rest, boxes = path.read_bytes(), {}
    while rest:
        size = int.from_bytes(rest[:4]) or len(rest)
        boxes[rest[4:8]], rest = rest[8:size], rest[size:]
    assert AWKWARD in ElementTree.fromstring(boxes[b"xml "])[0][0].attrib.values()
    assert read_image(written(cpu, "exr", {}, metadata_from=path))[1]["Note"] == AWKWARD


@pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs ffprobe")
@pytest.mark.parametrize("extension", ["mov", "mp4", "mkv", "webm", "mxf"])
def test_a_movie_has_tags(cpu, extension):
    pytest.importorskip("av")
    metadata = {"Note": AWKWARD, "take": 3, "reel": "A001", "timecode": "01:02:03:04"}
    output = {"metadata": metadata | {"encoder": "x"}}
    path = cpu.file(extension, SOLID, size=[256, 128], output=output, frames="5-6")
    assert "no room: encoder;" in notices(cpu)[0]
    line = ["ffprobe", "-v", "error", "-of", "json", "-show_format", "-show_streams", path]
    found = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
    tags = {
        name.lower().removeprefix("comment_"): text
        for each in (found["format"], *found["streams"])
        for name, text in each.get("tags", {}).items()
    }
    names = "note", "take", "reel_name", "timecode"
    assert [tags[name] for name in names] == list(map(str, metadata.values()))


def test_what_does_not_fit_is_named_once_and_never_cut(cpu):
    metadata = {"timecode": "01:00:00:00", "reel": "A001", "owner": "us", "framesPerSecond": 25}
    output = {"metadata": metadata | {"take": 3, "comments": "x" * 32}}
    cpu.file("####.dpx", SOLID, size=[8, 4], output=output, frames="1-3")
    (notice,) = notices(cpu)
    assert "no room: take, comments;" in notice
    spec = read_image(max(output.path for output in cpu.report.outputs))[1]
    names = "dpx:TimeCode", "dpx:InputDevice", "Copyright", "dpx:FrameRate", "ImageDescription"
    assert [spec.get(name) for name in names] == ["01:00:00:02", "A001", "us", 25, None]


@pytest.mark.parametrize(
    ("extension", "metadata", "lost"),
    [
        ("png", {"日本": 1, "fine": 1}, "日本"),
        ("jpg", {"a": "x" * 40000, "b": "x" * 40000, "c d": 1, "e": "\1"}, "b, c d, e"),
        ("exr", {"dpx:SlateInfo": "x", "fine": 1}, "dpx:SlateInfo"),
        ("tga", {"Artist": "Ann", "reel": "A"}, "reel"),
        ("bmp", {"timecode": "01:00:00:00"}, "timecode"),
    ],
)
def test_each_format_has_its_own_room(cpu, extension, metadata, lost):
    read_image(written(cpu, extension, metadata))
    assert f"no room: {lost};" in notices(cpu)[0]


def test_drop_frame_timecode_counts_as_a_counter_would():
    for rate in (30, 60):
        labels = [
            Timecode(0, minutes, seconds, frames, True)
            for minutes in range(11)
            for seconds in range(60)
            for frames in range(rate)
            if seconds or minutes % 10 == 0 or frames >= rate // 15
        ]
        assert [labels[5].later(n, rate) for n in range(len(labels) - 5)] == labels[5:]
        assert labels[-1].later(5 - len(labels), rate) == labels[4]
    assert str(Timecode(23, 59, 59, 23).later(1, 24)) == "00:00:00:00"


def test_values_follow_the_frame(cpu):
    metadata = {"timecode": "00:00:59;29", "at": "{frame}", "fade": {"keys": [[2, 0], [3, 1]]}}
    output = {"metadata": metadata, "frames": "2-3"}
    cpu.file("####.exr", SOLID, size=[8, 4], output=output, frames="1-3", fps="30000/1001")
    specs = [read_image(path)[1] for path in sorted(o.path for o in cpu.report.outputs)]
    found = [(spec["smpte:TimeCode"][0], spec["at"], spec["fade"]) for spec in specs]
    assert found == [(0x00005969, 2, 0), (0x00010042, 3, 1)]


def test_a_picture_is_inherited_from_under_a_viewport(cpu):
    for frame in (1, 2):
        header = {"smpte:TimeCode": ("timecode", (0x01000000 + frame, 0)), "lens": "50mm"}
        header |= {"Copyright": "theirs", "secret": "x"}
        write_image(cpu.folder / f"in.{frame}.exr", random_picture(4, 4), **header)
    plate = {"fill": "image", "path": cpu.folder / "in.#.exr", "name": "plate", "fit": "cover"}
    output = {"metadata_from": "@plate", "metadata": {"owner": "ours", "Secret": ""}}
    cpu.file("#.exr", SOLID, plate, size=[8, 4], output=output)
    found = exr_header(max(cpu.folder.glob("file*.exr")))
    assert found["timeCode"][1][:4] == b"\2\0\0\1" and "secret" not in found
    assert (found["lens"][1], found["owner"][1]) == (b"50mm", b"ours")
    assert not notices(cpu)
    # A picture that is shared in public gets nothing unasked.
    cpu.file("#.png", plate)
    assert "lens" not in Image.open(max(cpu.folder.glob("file*.png"))).info


def test_a_held_plates_timecode_does_not_count_on(cpu):
    header = {"smpte:TimeCode": ("timecode", (0x01000007, 0))}
    plate = cpu.image(random_picture(4, 4), header=header, name="plate")
    output = {"metadata": {"timecode": "{plate.timecode}"}}
    cpu.file("#.png", plate, output=output, frames="1-2")
    assert [Image.open(o.path).info["timecode"] for o in cpu.report.outputs] == ["01:00:00:07"] * 2


def test_the_picture_inherited_from_is_an_input(cpu):
    path = write_image(cpu.folder / "in.exr", random_picture(4, 4))
    with pytest.raises(JobError, match="one of the job's inputs"):
        written(cpu, "exr", {}, path=path, metadata_from=path)


@pytest.mark.parametrize("extension", ["exr", "tif"])
def test_resume_sees_a_changed_attribute(cpu, extension):
    def writes(take):
        output = {"path": cpu.folder / f"a.{extension}", "metadata": {"take": take}}
        cpu.run({"viewport": {"size": [8, 4]}, "layer": SOLID, "output": output}, resume=True)
        return output["path"].stat().st_ino

    assert writes(1) == writes(1) != writes(2)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"chromaticities": [0.5] * 8}, "set the output's space"),
        ({"dataWindow": [0, 0]}, "crop"),
        ({"Orientation": 6}, "rotate"),
        ({"oiio:UnassociatedAlpha": 1}, "how the pixels are stored"),
        ({"tensor-render:fingerprint": "x"}, "how the pixels are stored"),
        ({"comments": "oiio:ConstantColor=0,0,0"}, "statement of the pixels"),
        ({"shot": 1, "Shot": 2}, "one attribute"),
        ({"owner": "a", "Copyright": "b"}, "one attribute"),
        ({"a": "x\0y"}, "zero byte"),
        ({"a": 1 << 31}, "32 bits"),
        ({"a": float("nan")}, "finite"),
        ({"a": [1, "b"]}, "a list of"),
        ({"a": {"b": 1}}, "cannot be a table"),
        ({"a" * 256: 1}, "255 bytes"),
        ({"a": "x" * 70000}, "65536 bytes"),
        ({"timecode": "1:00"}, "HH:MM:SS:FF"),
        ({"timecode": "01:00:00:24"}, "set fps"),
        ({"timecode": "00:01:00;00"}, "skips"),
        ({"capDate": "Tuesday"}, "expected a date"),
    ],
)
def test_bad_attributes_are_refused(cpu, metadata, message):
    with pytest.raises(JobError, match=f"metadata.*{message}"):
        written(cpu, "exr", metadata)
    assert not list(cpu.folder.glob("*.exr"))


def test_an_aces_container_follows_the_standard(cpu):
    pixels = random_picture(8, 4, 5)
    layer = cpu.image(pixels, header={"names": [*"RGBAZ"]}, space="ACEScg")
    path = cpu.file("exr", layer, output={"preset": "aces-container", "metadata": {"reel": "A"}})
    assert "channels" in notices(cpu)[0]
    found, white = exr_header(path), (0.32168, 0.33767)
    half = b"\0" + struct.pack("<4i", 1, 0, 1, 1)
    assert path.read_bytes()[4:8] == b"\2\0\0\0"
    assert found["channels"][1] == half.join([b"A", b"B", b"G", b"R", b"\0"])
    assert found["acesImageContainerFlag"] == ("int", b"\1\0\0\0")
    assert found["adoptedNeutral"] == ("v2f", struct.pack("<2f", *white))
    ap0 = struct.pack("<8f", 0.7347, 0.2653, 0, 1, 0.0001, -0.077, *white)
    assert found["chromaticities"] == ("chromaticities", ap0)
    assert found["compression"][1] == found["lineOrder"][1] == b"\0"
    to_ap0 = [[0.695452, 0.140679, 0.163869], [0.044795, 0.859671, 0.095534]]
    to_ap0 += [[-0.005526, 0.004025, 1.001501]]
    assert_close(read_image(path)[0][..., :3], pixels[..., :3] @ np.transpose(to_ap0), 1e-3)


@pytest.mark.parametrize(
    "keys",
    [{"space": "ACEScg"}, {"depth": "float"}, {"compression": "piz"}, {"channels": ["R"]}, {}],
)
def test_a_false_aces_container_is_refused(cpu, keys):
    with pytest.raises(JobError, match=f"{next(iter(keys), 'Flag')}: an ACES container"):
        written(cpu, "exr" if keys else "tif", {"acesImageContainerFlag": 1}, **keys)
