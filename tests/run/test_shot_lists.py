"""`--each @FILE`: each kind of list, as people's programs save it, and what a bad row gets."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import opentimelineio as otio
import pytest
from tensor_render.pipeline import api
from tensor_render.pipeline.base import limits
from tensor_render.pipeline.run.options import Options
from tensor_render.pipeline.run.shots import load_shots

from .support import contents, invoke, report_of, with_status

JOB = """
frames = "1001-{1000 + length}"
viewport.size = [2, 2]
layer = { fill = "solid", color = ["{level}", "{level * 2}", 0] }
output.path = "out/{shot}.####.npy"
"""
CSV = 'shot,length,level,notes\n0010,1,0.25,"Café, {two}\nlines"\n0020,2,0.5,\n'
EDL = """TITLE: Reel 1
FCM: NON-DROP FRAME

001  A001C003 V     C        01:00:00:12 01:00:02:12 10:00:00:00 10:00:02:00
* FROM CLIP NAME: sh010
* ASC_SOP (1.1 1 0.9)(0.01 -2e-2 0)( 1 1 1.2 )
* ASC_SAT 0.8
* LOC: 10:00:01:00 RED     ABC_010
* Remove the wires

002  A001C003 AA    C        01:00:00:12 01:00:02:12 10:00:00:00 10:00:02:00
003  BL       V     C        00:00:00:00 00:00:01:00 10:00:02:00 10:00:03:00
004  B002     B     C        02:00:00:00 02:00:00:10 10:00:03:00 10:00:03:10
* FROM CLIP NAME: sh020
005  B002     V     C        02:00:00:10 02:00:00:10 10:00:03:10 10:00:03:10
005  AX       V     D    006 03:00:00:00 03:00:01:00 10:00:03:10 10:00:04:10
* FROM CLIP NAME: sh020
* TO CLIP NAME: sh030
"""
ALE = """Heading
FIELD_DELIM\tTABS
FPS\t23.976

Column
Name\tTracks\tStart\tEnd\tTape\tASC_SOP\tASC_SAT\tCamera Lens\t

Data
sh010\tVA1\t01:00:00:12\t01:00:02:12\tA001\t(1.1 1 0.9)(0 0 0)(1 1 1)\t0.8\t035\t
sound\tA1\t01:00:00:12\t01:00:02:12\tS001
sh020\tV\t02:00:00:00\t02:00:00:10\tB002\t\t\t050
"""
TIMES = ("clip", "reel", "source_in", "source_out", "record_in", "length")


@pytest.fixture(autouse=True)
def job(in_a_folder_of_its_own):
    Path("job.toml").write_text(JOB)


def shots_of(name, text, **job):
    Path(name).write_text(text, "utf-8")
    return load_shots(job, Options(each=name))


def columns(name, text, names, **job):
    shots = shots_of(name, text, **job)
    return [tuple(shot.variables[name] for name in names) for shot in shots]


def levels():
    return {name: list(np.load(f"out/{name}")[0, 0, 0, :2]) for name in sorted(os.listdir("out"))}


LEVELS = {"0010.1001.npy": [0.25, 0.5], "0020.1001.npy": [0.5, 1], "0020.1002.npy": [0.5, 1]}
SEMICOLONS = "shot;length;level;notes\n0010;1;0,25;a, b, c, d, e\n0020;2;0,5;\n"
ROWS = [{"shot": "0010", "length": 1, "level": 0.25}, {"shot": "0020", "length": "2", "level": 0.5}]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", CSV.encode()),
        ("a.CSV", CSV.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", CSV.replace("\n", "\r").encode()),
        ("a.txt", CSV.replace(",", "\t").encode("utf-16")),
        ("a.tsv", CSV.replace(",", "\t").rstrip().encode() + b"\t"),
        ("a.csv", SEMICOLONS.encode()),
        ("a.csv", f"sep=;\n{SEMICOLONS}".encode()),
        ("a.csv", f"Reel 1, final;;;\n;;;\n{SEMICOLONS};;;\n\n".encode()),
        ("a.csv", b", Shot , Length, LEVEL,,\n7, 0010, 1, 0.25,,\n\n8, 0020, 2.0, .5,,\n"),
        ("a.json", json.dumps(ROWS).encode()),
        ("a", json.dumps(ROWS, indent=2).encode("utf-16")),
    ],
)
def test_a_list_as_it_is_saved(name, data):
    Path(name).write_bytes(data)
    invoke("run", "job.toml", "--each", f"@{name}")
    assert levels() == LEVELS


@pytest.mark.parametrize("each", ["a.csv", "@a.csv", Path("a.csv"), ROWS])
def test_from_python(each):
    Path("a.csv").write_text(CSV, "utf-8")
    api.render("job.toml", each=each)
    assert levels() == LEVELS


def test_from_standard_input():
    invoke("run", "job.toml", "--each", "@-", input=CSV)
    assert levels() == LEVELS
    assert "standard input" in invoke("export", "job.toml", "--each", "@-", code=2).stderr


def test_cells_are_text_and_an_empty_one_takes_the_default():
    assert columns("a.csv", CSV, ["shot", "notes"]) == [
        ("0010", "Café, {two}\nlines"),
        ("0020", ""),
    ]
    assert "notes" not in shots_of("a.csv", CSV, vars={"notes": "none"})[1].variables
    assert columns("a.csv", "Cut In\n1;2\n3\n4", ["Cut In", "cut_in"])[0] == ("1;2", "1;2")


def test_a_default_lets_a_path_do_without_a_cell():
    Path("a.csv").write_text(CSV + ",1,1,\n", "utf-8")
    invoke("run", "job.toml", "--each", "@a.csv", "--set", "vars.shot=")
    assert os.path.exists("out/.1001.npy")


def test_every_command_takes_a_list_and_other_each_flags():
    Path("a.csv").write_text(CSV, "utf-8")
    path = "output.path=out/{shot}{eye}.####.npy"
    flags = "job.toml", "--each", "@a.csv", "--each", "eye=l,r", "--set", path
    assert json.loads(invoke("plan", *flags, "--json").stdout)["shots"] == 4
    assert "--each=@a.csv" in invoke("export", *flags).stdout
    invoke("check", *flags, "--golden", "golden", "--update")
    assert len(contents("golden")) == 6


def test_changing_a_row_redoes_that_shot_alone():
    Path("a.csv").write_text(CSV, "utf-8")
    invoke("run", "job.toml", "--each", "@a.csv")
    Path("a.csv").write_text("\n" + CSV.replace("0.25", "0.3"), "utf-8")
    report = report_of("job.toml", "--each", "@a.csv", "--resume")
    assert with_status("rendered", report) == [str(Path("out/0010.1001.npy"))]


def test_the_list_is_an_input():
    Path("a.csv").write_text(CSV, "utf-8")
    done = invoke("run", "job.toml", "--each", "@a.csv", "--report", "a.csv", code=2)
    assert "one of the job's inputs" in done.stderr
    with pytest.raises(api.JobError, match="one of the job's inputs"):
        api.render("job.toml", each="a.csv", trace="a.csv")
    assert Path("a.csv").read_text("utf-8") == CSV


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.csv", CSV + "0030,1\n", ["a.csv:5: the header has 4 cells, and this row 2"]),
        ("a.csv", CSV + "\n0030,1,1,a,b\n", ["a.csv:6: ", "put quotes"]),
        ("a.csv", CSV + '0030,1,1,"a\n0040,1,1,\n', ["a.csv:5: ", "must end in one"]),
        ("a.csv", CSV + "0030,x,1,\n0040,x,1,", ["a.csv:5 shot=0030", "a.csv:6", "{length}"]),
        ("a.csv", CSV + "0030,1,,\n", ["a.csv:5 shot=0030", "job.toml:4"]),
        ("a.csv", CSV + ",1,1,\n", ["a.csv:5", "output.path: {shot} is empty"]),
        ("a.csv", CSV + "0010,1,1,\n", ["a.csv:5", "also written by a.csv:2"]),
        ("a.csv", "shot,length,level\na,1,b", ["a.csv:2"]),
        ("a.csv", SEMICOLONS + "0030;1;1.024;", ["a.csv:4", "'1.024'"]),
        ("a.csv", CSV + "a,b\n" * 25, ["a.csv:24: ", "a.csv: and 5 more"]),
        ("a.csv", "shot,shot\na,b", ["a.csv:1: two columns"]),
        ("a.csv", "shot,frame\na,1", ["a.csv:1: frame is a built-in"]),
        ("a.csv", "shot,level\n,\n", ["a.csv: the list has no shot"]),
        ("a.csv", ",".join(map(str, range(limits.MAX_COLUMNS + 1))), ["at most 1000 columns"]),
        ("a.xlsx", "PK\x03\x04", ["save the list as CSV"]),
        ("a.json", '[\n{"shot": 1},\n 3]', ["a.json:3: expected names"]),
        ("a.json", '[\n{"shot": 1}\n{}]', ["a.json:3: this is not JSON"]),
        ("a.json", '[{},\n{"a": 1, "a": 2}]', ["a.json:2: a is given twice"]),
        ("a.json", json.dumps([*ROWS, {"shot": "c"}]), ["a.json:1 item 3", "{length} is not"]),
        ("a.json", '{"shot": "a"}', ["expected a list"]),
        ("a.json", "[" * 100_000, ["nested too deeply"]),
        ("a.edl", EDL.replace("02:00:00:00", "02:00:00:24"), ["a.edl:13: ", "at 24 frames"]),
        ("a.edl", EDL.replace("02:00:00:00", "01:60:00:00"), ["a.edl:13: expected a timecode"]),
        ("a.edl", EDL.replace("02:00:00:00", "02:00:00:01"), ["a.edl:13: ", "9 frames long"]),
        ("a.edl", EDL.replace("B     C", "B"), ["a.edl:13: expected an event's"]),
        ("a.edl", EDL.replace("-2e-2 ", ""), ["a.edl:4: expected a CDL"]),
        ("a.edl", EDL.replace("SAT 0.8", "SAT x"), ["a.edl:4: "]),
        ("a.edl", EDL.replace("NON-", ""), ["a.edl:4: ", "no drop-frame timecode at 24"]),
        ("a.edl", EDL, ["{level} is not defined", "a.edl:4 clip=sh010 and 2 more"]),
        ("a.ale", ALE.replace("02:00:00:10", ""), ["a.ale:11: a clip needs"]),
        ("a.ale", ALE.replace("0.8", "0,8"), ["a.ale:9: expected a number"]),
        ("a.ale", "Name\tStart", ["needs the sections"]),
        ("a.otio", '{\n"OTIO_SCHEMA": ', ["a.otio:2: this is not JSON"]),
        ("a.otio", '{"OTIO_SCHEMA": "Clip.99"}', ["a.otio: OpenTimelineIO cannot read"]),
        ("a.otio", "[]", ["expected a timeline"]),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_a_bad_row_is_named_and_nothing_is_written(name, text, words):
    Path(name).write_text(text, "utf-8")
    said = " ".join(invoke("run", "job.toml", "--each", f"@{name}", code=2).stderr.split())
    assert all(word in said for word in words), said
    assert not os.path.exists("out")


def test_a_list_may_have_as_many_rows_as_a_run_has_shots(monkeypatch):
    for module in ("shots", "lists.shot_list"):
        monkeypatch.setattr(f"tensor_render.pipeline.run.{module}.MAX_SHOTS", 2)
    assert len(shots_of("a.csv", "shot\na\nb")) == 2
    with pytest.raises(api.JobError, match="at most 2 shots"):
        shots_of("a.csv", "shot\na\nb\nc\nd")


def test_keep_going_passes_over_a_bad_row():
    Path("a.csv").write_text(CSV + "0030,x,1,\n", "utf-8")
    (failure,) = report_of("job.toml", "--each", "@a.csv", "--keep-going", code=1)["failures"]
    assert failure.startswith("a.csv:5 ") and levels() == LEVELS


def test_a_column_cannot_also_be_set():
    Path("a.csv").write_text(CSV, "utf-8")
    done = invoke("run", "job.toml", "--each", "@a.csv", "--var", "level=1", code=2)
    assert "level is also set with --var" in done.stderr


def test_an_edl():
    assert columns("a.edl", EDL, TIMES) == [
        ("sh010", "A001C003", 86412, 86460, 864000, 48),
        ("sh020", "B002", 172800, 172810, 864072, 10),
        ("sh030", "AX", 259200, 259224, 864082, 24),
    ]
    names = "slope", "offset", "power", "saturation", "event", "marker", "comment"
    assert columns("a.txt", EDL, names)[:2] == [
        ([1.1, 1, 0.9], [0.01, -0.02, 0], [1, 1, 1.2], 0.8, "001", "ABC_010", "Remove the wires"),
        ([1, 1, 1], [0, 0, 0], [1, 1, 1], 1, "004", "", ""),
    ]


def test_the_first_half_of_a_dissolve_is_a_shot_if_it_has_frames():
    text = EDL.replace("10 02:00:00:10 10:00:03:10 10", "10 02:00:00:12 10:00:03:08 10")
    assert columns("a.edl", text, ["clip", "length"])[2:] == [("sh020", 2), ("sh030", 24)]


@pytest.mark.parametrize(
    ("fps", "mode", "mark", "hour", "length"),
    [
        (25, "NON-DROP", ":", 90000, 1505),
        (23.976, "NON-DROP", ":", 86400, 1445),
        ("30000/1001", "NON-DROP", ":", 108000, 1805),
        (29.97, "DROP", ":", 107892, 1803),
        ("30000/1001", "NON-DROP", ";", 107892, 1803),
        (59.94, "DROP", ";", 215784, 3601),
    ],
)
def test_an_edl_is_read_at_the_jobs_rate(fps, mode, mark, hour, length):
    span = f"01:00:00{mark}00 01:01:00{mark}05"
    text = f"FCM: {mode} FRAME\n001 A V C {span} {span}"
    found = columns("a.edl", text, ["source_in", "length"], fps="{rate}", vars={"rate": fps})
    assert found == [(hour, length)]


def test_a_label_that_drop_frame_skips_is_refused():
    with pytest.raises(api.JobError, match=r"a\.edl:1: 00:01:00;00 is no drop-frame"):
        shots_of("a.edl", "1 A V C 00:01:00;00 00:01:00;05 0 5", fps=29.97)


def test_a_retime_gets_its_speed_and_a_notice():
    text = "001 A V C 00:00:01:00 00:00:02:00 00:00:00:00 00:00:01:00\nM2 A 048.0 00:00:01:00"
    (shot,) = shots_of("a.edl", text)
    assert [shot.variables[name] for name in ("speed", "length", "source_out")] == [2, 24, 72]
    report = api.render(
        "job.toml", each="a.edl", variables={"shot": "a", "level": 1}, frames="1001"
    )
    assert "a.edl:1: this clip plays at 200%" in report.notices[0]


@pytest.mark.parametrize(
    ("fps", "comment", "speed", "source_in"),
    [
        (23.976, "M2 A 048.0 00:00:01:00", 2, 24),
        (23.976, "M2 A 047.9 00:00:01:00", 2, 24),
        (24, "M2 A 032.0 00:00:01:00", 4 / 3, 24),
        (24, "M2 A -024.0 00:00:01:23", -1, 47),
        (24, "* FREEZE FRAME", 0, 24),
        (24, "* No FREEZE FRAME here, please", 1, 24),
    ],
)
def test_what_a_retime_shows(fps, comment, speed, source_in):
    text = f"001 A V C 00:00:01:00 00:00:02:00 00:00:00:00 00:00:01:00\n{comment}"
    assert columns("a.edl", text, ["speed", "source_in"], fps=fps) == [(speed, source_in)]


def test_the_retime_of_one_side_of_a_dissolve_leaves_the_other_alone():
    text = """001 AX V C 100 120 0 10
        M2 AX 048.0 100
        002 AX V C 120 120 10 10
        002 AX V D 006 500 524 10 34
        M2 AX 048.0 120"""
    assert columns("a.edl", text, ["speed"]) == [(2,), (1,)]


def test_a_shot_knows_how_long_a_dissolve_shows_it():
    assert columns("a.edl", EDL, ["overlap_in", "overlap_out"]) == [(0, 0), (0, 6), (0, 0)]
    (notice,) = shots_of("a.edl", EDL)[1].notices
    assert "a.edl:13: a transition shows this clip for 6 frames past its end" in notice
    time = otio.opentime.RationalTime
    span = otio.opentime.TimeRange(time(100, 24), time(10, 24))
    first, second = (otio.schema.Clip(source_range=span) for _ in range(2))
    dissolve = otio.schema.Transition(in_offset=time(2, 24), out_offset=time(3, 24))
    text = otio.adapters.write_to_string(otio.schema.Track(children=[first, dissolve, second]))
    assert columns("a.otio", text, ["overlap_in", "overlap_out"]) == [(0, 3), (2, 0)]


def test_an_event_may_choose_an_include():
    for clip in ("sh010", "sh020", "sh030"):
        Path(f"{clip}.toml").write_text(f'vars.own = "of {clip}"')
    shots = shots_of("a.edl", EDL, include="{clip}.toml")
    assert [shot.raw["vars"]["own"] for shot in shots] == ["of sh010", "of sh020", "of sh030"]
    os.remove("sh020.toml")
    with pytest.raises(api.JobError, match=r"cannot read sh020\.toml.*a\.edl:13"):
        shots_of("a.edl", EDL, include="{clip}.toml")


def test_an_ale():
    assert columns("a.ale", ALE, [*TIMES, "slope", "saturation", "camera_lens"]) == [
        ("sh010", "A001", 86412, 86460, 0, 48, [1.1, 1, 0.9], 0.8, "035"),
        ("sh020", "B002", 172800, 172810, 48, 10, [1, 1, 1], 1, "050"),
    ]
    (notice,) = shots_of("a.ale", ALE, fps=25)[0].notices
    assert notice == "a.ale counts 23.976 frames a second, and the job 25"


def test_an_otio_file_gives_what_its_edl_does():
    edl = EDL.replace("-2e-2", "-0.02").replace("( 1 1 1.2 )", "(1 1 1.2)").replace("AX", "C3")
    timeline = otio.adapters.read_from_string(edl, "cmx_3600")
    names = [*TIMES, "slope", "offset", "power", "saturation", "marker", "comment"]
    text = otio.adapters.write_to_string(timeline)
    assert columns("a.otio", text, names) == columns("a.edl", edl, names)
    line = int(shots_of("a.otio", text)[1].label.split()[0].partition(":")[2])
    assert '"sh020"' in "".join(text.split("\n")[line : line + 8])
    timeline.find_clips()[0].enabled = False
    assert len(shots_of("a.otio", otio.adapters.write_to_string(timeline))) == 2


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentimelineio", None)
    assert len(shots_of("a.csv", CSV)) == 2
    with pytest.raises(api.Unavailable, match=r"\[editorial\]"):
        shots_of("a.edl", EDL)
