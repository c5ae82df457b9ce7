"""Jobs and grades as editors, word processors and Windows leave them."""

import numpy as np
import pytest
from tensor_render.pipeline import api
from tensor_render.pipeline.api import JobError
from tensor_render.pipeline.base.lines import line_of

from ..support import assert_close, one_pixel, read_image, write_image

JOB = """\
[vars]
Shot = "é 1"

[[layer]]
fill = "image"
path = 'my plates/{Shot}.exr'
ops = [{ op = "exposure", stops = 1.0 }]

[[output]]
path = "out.npy"
"""
CDL = """<?xml version="1.0" encoding="UTF-8"?>
<ColorCorrection id="a">
  <SOPNode>
    <Slope>2.5 2.5 2.5</Slope> <Offset>0 0 0</Offset> <Power>1 1 1</Power>
  </SOPNode>
</ColorCorrection>
"""
SAVED = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
}
TYPED = [
    (" = ", "\t=\t"),
    (" = ", "\xa0=\xa0"),
    ('"image"', "“image”"),
    ("'my plates/{Shot}.exr'", "\u2018my plates/{Shot}.exr\u2019"),
    ("plates/", "plates\\"),
    ("'my", "'~/my"),
    ("[[layer]]\nfill = \"image\"", "[[Layer]]\nFILL = \"Image\""),
    ("1.0", "1"),
]  # fmt: skip


@pytest.fixture(autouse=True)
def plate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    write_image("my plates/é 1.exr", one_pixel(1, 2, 3))


@pytest.mark.parametrize(
    "data",
    [*(save(JOB) for save in SAVED.values()), *(JOB.replace(*pair).encode() for pair in TYPED)],
    ids=[*SAVED, *(ascii(new) for _, new in TYPED)],
)
def test_a_job_gives_the_clean_files_result(data):
    api.render(data, backend="cpu")
    assert np.load("out.npy").ravel().tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.0", "1,5", "job:7:"),
        ('"é 1"', "1,5", "write decimals with a point"),
        ("'my plates/", "'D:\\", "Windows drive"),
        ("'my plates/{Shot}.exr'", '"C:\\Users\\a.exr"', "a backslash is an escape"),
        ('"image"', '"image”', "use straight quotes"),
        ("fill =", 'Fill = "none"\nfill =', "is given twice"),
        ("stops = 1.0", "\n\nstop = 1.0", "job:9: layer[1].ops[1].stop: did you mean stops?"),
        ("my plates", "my plate", "job:6: layer[1].path: "),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(old, new, message):
    with pytest.raises(JobError) as caught:
        api.plan(JOB.replace(old, new).encode(), backend="cpu")
    assert message in str(caught.value)


def test_curly_quotes_within_text_stay():
    api.render(JOB.replace("out.npy", "“a” [b]{{c}}.npy").encode(), backend="cpu")
    assert np.load("“a” [b]{c}.npy").size == 3


def test_lines_are_found_past_strings_comments_and_nesting():
    text = (
        'a = """\n[[layer]] # x = 1\n"""\n# [[layer]]\n[[layer]]\n[[layer]]\nops = [\n'
        '  "x", # ]\n  { op = "a.b", at = [1.5,\n 2] },\n]\n'
        '[layer.mask]\n"fill".x = 1979-05-27 07:32:00\n'
    )
    expected = {"a": 1, "layer[1]": 5, "layer[2].ops[1]": 8, "layer[2].ops[2].op": 9}
    expected |= {"layer[2].ops[2].at[2]": 10, "layer[2].mask.fill": 13, "layer[2].absent": 6}
    assert {key: line_of(text, key) for key in expected} == expected


def test_an_error_in_an_included_file_has_that_files_line(tmp_path):
    (tmp_path / "base.toml").write_text("\n\nfps = 0\n")
    with pytest.raises(JobError, match=r"^base\.toml:3: fps"):
        api.plan(b'include = "base.toml"\n' + JOB.encode())


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_grade_gives_the_clean_files_result(cpu, save):
    (path := cpu.path("CC")).write_bytes(save(CDL))
    found = cpu.after(one_pixel(1, 2, 3), {"op": "cdl", "path": path, "space": "working"})
    assert_close(found, [2.5, 5, 7.5], 1e-6)


def test_a_decimal_comma_in_a_grade_is_refused(cpu):
    (path := cpu.path("cc")).write_text(CDL.replace("2.5 2.5 2.5", "2,5 2"))
    with pytest.raises(JobError, match=r"\.cc:4: a comma"):
        cpu.after(one_pixel(1, 2, 3), {"op": "cdl", "path": path, "space": "working"})


def test_names_stay_text_in_kernels_metadata_and_reports(studio):
    name = "a */ ; } [bold] $HOME %s 'é'"
    (path := studio.folder / f"{name.replace('/', '').replace('*', '')}.wgsl").write_text(
        "fn main(color: vec4f) -> vec4f { return color; }"
    )
    header = {"names": [*"RGB", name], "comments": name}
    layer = studio.image(one_pixel(1, 2, 3, 4), header=header, name="[/red]")
    found, spec = read_image(studio.file("exr", layer | {"ops": [{"op": "shader", "path": path}]}))
    assert (spec.channelnames[-1], spec["ImageDescription"]) == (name, name)
    assert found.ravel().tolist() == [1, 2, 3, 1, 4]
