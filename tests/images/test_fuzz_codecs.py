"""A short run of the codecs' fuzzer, and what it has found."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from tensor_render.pipeline.base.errors import RenderError
from tensor_render.pipeline.base.region import Region
from tensor_render.pipeline.images.codecs import libdeflate
from tensor_render.pipeline.images.codecs.exr_chunks import find_chunks

from ..support import command, random_picture, write_image
from .fuzz_codecs import MadeExr, channel_list

needs_mprotect = pytest.mark.skipif(sys.platform == "win32", reason="guards pages with mprotect")


def python(*args):
    root = Path(__file__).parents[2]
    return subprocess.run([sys.executable, *args], cwd=root, capture_output=True, text=True)


@needs_mprotect
def test_routines_stay_within_their_buffers():
    done = python("-m", "tests.images.fuzz_codecs", "0", "400")
    last = done.stdout.splitlines()[-1]
    assert done.returncode == 0, f"seed {last}: {done.stderr}"
    tally = dict(word.split("=") for word in last.split())
    routines = "read_chunks copy_planes decode make_planes write_chunks"
    routines += " pack_blocks pack_deep_blocks filter_best"
    assert all(int(tally[name]) > 20 for name in f"{routines} compared refused written".split())


@needs_mprotect
@pytest.mark.parametrize(("at_end", "offset"), [(True, 10), (False, -1)])
def test_a_guard_page_catches_one_stray_byte(at_end, offset):
    script = f"""
import ctypes, numpy
from tests.images.fuzz_codecs import Guarded
copy = Guarded(numpy.ones(10, numpy.uint8), {at_end})
print(sum(ctypes.string_at(copy.address, 10)), flush=True)
ctypes.string_at(copy.address + {offset}, 1)"""
    done = python("-c", script)
    assert done.stdout == "10\n" and done.returncode < 0


def test_a_header_with_two_lists_of_channels_is_refused(cpu):
    """The first list says float, and the second half, which the chunks are."""
    made = next(m for seed in range(99) if 1 in (m := MadeExr(random.Random(seed))).types.values())
    made.attributes.insert(0, ["channels", "chlist", channel_list(dict.fromkeys(made.types, 2))])
    (path := cpu.path("exr")).write_bytes(made.file())
    with pytest.raises(RenderError, match="cannot read"):
        cpu.pixels({"fill": "image", "path": path})


def test_chunks_are_not_found_in_a_file_that_has_changed_its_channels(tmp_path):
    path = write_image(tmp_path / "a.exr", random_picture(8, 4).astype("float16"))
    window = Region(0, 0, 8, 4)
    assert find_chunks(path, window, dict.fromkeys("RGB", "half")).row_bytes == 48
    assert find_chunks(path, window, dict.fromkeys("RGB", "float")) is None
    assert find_chunks(path, window, dict.fromkeys("RGBA", "half")) is None


def test_devices_says_whether_libdeflate_is_called_directly():
    # The wheels for Linux export it, so a release that stops doing so is noticed here.
    assert libdeflate.is_exported() or sys.platform != "linux"
    listed = json.loads(command("devices", "--json").stdout)
    assert {entry["fast_libdeflate"] for entry in listed} == {libdeflate.is_exported()}
    script = """
import deflate
del deflate._deflate
from tensor_render.cli.main import main
main()"""
    assert "the fast path is not in use" in python("-c", script, "devices").stdout
