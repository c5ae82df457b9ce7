"""Mattes from cryptomattes, against their coverage summed in float64."""

import numpy as np
import pytest
from tensor_render.pipeline.api import JobError
from tensor_render.pipeline.picture.cryptomattes import id_of

from ..images.plain_exr import read_exr, write_exr
from ..images.planes import IDS, cryptomatte, description, manifest, planes, write_parts
from ..support import assert_close, read_image


def render(studio, header=None, others="R G B A Z", **settings):
    channels, coverage = cryptomatte(**settings)
    header = description(manifest=manifest()) if header is None else header
    path = write_exr(studio.path("exr"), channels | planes(others), **header)
    return {"fill": "image", "path": path}, coverage


def matte(studio, layer, names, /, **keys):
    pixels = studio.pixels(layer | {"ops": [{"op": "cryptomatte", "names": names, **keys}]})
    assert (pixels == pixels[..., 3:]).all()
    return pixels[..., 3]


def test_names_hash_as_in_the_specification():
    assert {name: id_of(name) for name in IDS} == IDS
    exponents = {id_of(f"object{i}") >> 23 & 255 for i in range(5000)}
    assert (min(exponents), max(exponents)) == (1, 254)


def test_all_ranks_of_all_names_add_up(studio):
    layer, coverage = render(studio)
    assert_close(matte(studio, layer, "bunny"), coverage["bunny"], 0)
    expected = coverage["torus"] + coverage["равнина"] + coverage["default"]
    assert_close(matte(studio, layer, ["t*", "torus", "равнина", "de?ault"]), expected, 2e-7)


def test_ids_that_differ_in_one_bit_are_told_apart_among_many(studio):
    ids = {f"tree{i}": 0x00800000 + i for i in range(300)} | {"huge": 0xFF7FFFFF}
    layer, coverage = render(studio, description(manifest=manifest(ids)), ids=ids, ranks=12)
    expected = sum(share for name, share in coverage.items() if name[-1] in "13579e")
    assert_close(matte(studio, layer, ["tree*[13579]", "huge"]), expected, 2e-7)


@pytest.mark.parametrize(
    "settings",
    [
        {"letters": "rgba"},
        {"letters": ["red", "green", "blue", "alpha"], "ranks": 5},
        {"others": []},
        {"others": [], "ranks": 2},
        {"header": {}},
        {"layer": "lights", "header": description("lights")},
    ],
)
def test_renderers_spellings_and_files_with_no_picture(cpu, settings):
    layer, coverage = render(cpu, **settings)
    assert_close(matte(cpu, layer, ["равнина"]), coverage["равнина"], 0)


def test_a_name_that_looks_like_a_pattern_stands_for_itself(cpu):
    ids = {"has_*": 0x30000000, "has_n": 0x31000000, "rect[1]": 0x32000000}
    layer, coverage = render(cpu, description(manifest=manifest(ids)), ids=ids)
    for name in ids:
        assert_close(matte(cpu, layer, [name]), coverage[name], 0)


def test_each_frame_reads_its_own_sidecar(cpu):
    (cpu.folder / "lists").mkdir()
    channels, coverage = cryptomatte()
    for frame, name in enumerate(["bunny", "torus"]):
        (cpu.folder / f"lists/{frame}.json").write_text(manifest({"hero": IDS[name]}))
        header = description(manif_file=f"lists/{frame}.json")
        write_exr(cpu.folder / f"cg.{frame}.exr", channels, **header)
    ops = [{"op": "cryptomatte", "names": "her*"}]
    layer = {"fill": "image", "path": cpu.folder / "cg.#.exr", "ops": ops}
    frames = cpu.frames(layer, size=[17, 12], options={"threads": 1})
    assert_close(frames[0][..., 3], coverage["bunny"], 0)
    assert_close(frames[1][..., 3], coverage["torus"], 0)


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({}, "it has no manifest"),
        ({"manif_file": "gone.json"}, "gone.json, is not there"),
        ({"manif_file": "../up.json"}, "not within the picture's folder"),
        ({"manifest": '{"bunny": 5}'}, "not a JSON table"),
        ({"manifest": "[" * 100_000}, "not a JSON table"),
    ],
    ids=range(5),
)
def test_with_no_manifest_whole_names_work_and_patterns_are_refused(cpu, keys, why):
    layer, coverage = render(cpu, description(**keys))
    assert_close(matte(cpu, layer, "torus"), coverage["torus"], 0)
    assert any("cannot be checked" in notice and why in notice for notice in cpu.report.notices)
    with pytest.raises(JobError, match=why):
        matte(cpu, layer, "tor*")


def test_a_name_that_is_missing_is_refused_unless_that_is_allowed(cpu):
    layer, coverage = render(cpu, description(manifest=manifest({"bunny": IDS["bunny"]})))
    with pytest.raises(JobError, match=r"names\[1\]: .* did you mean bunny(.|\n)*names\[2\]"):
        matte(cpu, layer, ["buny", "x*"])
    assert_close(matte(cpu, layer, ["x*", "torus"], missing="ignore"), coverage["torus"], 0)


def test_layer_chooses_among_several(cpu):
    objects, materials = cryptomatte("View.CryptoObject"), cryptomatte("View.CryptoMat", seed=1)
    header = description("View.CryptoObject") | description("View.CryptoMat", "be93ba3")
    path = write_exr(cpu.path("exr"), objects[0] | materials[0], **header)
    layer = {"fill": "image", "path": path}
    assert_close(matte(cpu, layer, "bunny", layer="CryptoMat"), materials[1]["bunny"], 0)
    with pytest.raises(JobError, match=r"set layer to one of View\.CryptoMat, View\.CryptoObject"):
        matte(cpu, layer, "bunny")
    with pytest.raises(JobError, match=r"layer: there is no cryptomatte Asset"):
        matte(cpu, layer, "bunny", layer="Asset")


@pytest.mark.parametrize("keys", [{}, {"part": "*"}, {"part": "CryptoObject01", "space": "srgb"}])
def test_ranks_are_found_in_all_parts(cpu, keys):
    channels, coverage = cryptomatte()
    parts = {"beauty": planes("R G B A")}
    for name, plane in channels.items():
        parts.setdefault(name[:-2], {})[name[-1]] = plane
    path = write_parts(cpu.path("exr"), parts, beauty=description(manifest=manifest()))
    found = matte(cpu, {"fill": "image", "path": path, **keys}, "bun*")
    assert_close(found, coverage["bunny"], 0)


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda c: {n: p.clip(0, 1).astype("f2") for n, p in c.items()}, {}, "is half"),
        (lambda c: {n: p for n, p in c.items() if "01" not in n}, {}, "lacks .*01.R"),
        (lambda c: c, {"color_channels": "Crypto*"}, "taken as colour"),
        (lambda c: {}, {}, "has no cryptomatte"),
    ],
)
def test_what_would_give_a_wrong_matte_is_refused(cpu, change, keys, message):
    path = write_exr(cpu.path("exr"), change(cryptomatte()[0]) | planes("R G B"))
    with pytest.raises(JobError, match=message):
        matte(cpu, {"fill": "image", "path": path, **keys}, "bunny")


def test_another_hash_is_refused(cpu):
    with pytest.raises(JobError, match="has the hash md5"):
        matte(cpu, render(cpu, description(hash="md5"))[0], "bunny")


def test_a_matte_moves_with_its_picture_and_is_written_alone(cpu):
    layer, coverage = render(cpu)
    ops = [{"op": "flip", "axis": "x"}, {"op": "cryptomatte", "names": "bunny"}]
    path = cpu.file("exr", layer | {"channels": ["Z"]}, output={"ops": ops})
    assert read_exr(path).keys() == {*"RGBA"}
    assert_close(read_exr(path)["A"], np.fliplr(coverage["bunny"]), 0)
    assert not any("crypto" in each.name for each in read_image(path)[1].extra_attribs)
