import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from tensor_render.backends.cache import KernelCache, kernel_key
from tensor_render.backends.device import Compiled
from tensor_render.backends.kernels import Kernels
from tensor_render.shaders.compiler.ir.values import Layout

from ..conftest import device_for
from ..shaders.harness import launch, program_of

KEY = uuid.UUID(int=1)
BINARY = Compiled(b"code", b"\0\1\2\3", (Layout("uint8", 3),), 5, True)


def program(number):
    return program_of(f"fn main() -> vec4f {{ return vec4f({number}); }}")


def first_number(kernels, program):
    target = np.zeros(4, np.float32)
    launch(kernels.device, kernels.get(program).handle, (1, 1, 0), target, target)
    return target[0]


@pytest.fixture
def cache(tmp_path):
    cache = KernelCache(tmp_path)
    cache.write(KEY, BINARY)
    return cache


def test_an_entry_comes_back_under_its_own_key_only(cache):
    other = uuid.UUID(int=2)
    assert cache.read(KEY) == BINARY
    assert cache.read(other) is None
    (cache.folder / str(KEY)).rename(cache.folder / str(other))
    assert cache.read(other) is None


def test_any_damage_is_a_miss(cache):
    (path,) = cache.folder.iterdir()
    whole = path.read_bytes()
    truncated = [whole[:size] for size in range(len(whole))]
    flipped = [whole[:i] + bytes([byte ^ 1]) + whole[i + 1 :] for i, byte in enumerate(whole)]
    for damaged in (*truncated, *flipped, whole + b"\0"):
        path.write_bytes(damaged)
        assert cache.read(KEY) is None


def test_a_failed_write_keeps_the_old_entry_and_leaves_nothing_behind(cache, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(OSError, match="No space"):
        cache.write(KEY, replace(BINARY, code=b"new"))
    assert cache.read(KEY) == BINARY
    assert len(list(cache.folder.iterdir())) == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot replace a file that is open")
def test_readers_never_see_part_of_an_entry(cache):
    versions = [replace(BINARY, code=bytes([i]) * 300_000) for i in range(4)]

    def write_and_read(i):
        cache.write(KEY, versions[i % 4])
        return cache.read(KEY) in versions

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_read, range(100)))


def test_the_key_depends_on_recipe_and_toolchain():
    keys = [kernel_key(*args) for args in ((b"a", "x"), (b"a", "x"), (b"b", "x"), (b"a", "y"))]
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3


def test_a_second_run_compiles_nothing(device, tmp_path):
    for compiled in (2, 0):
        kernels = Kernels(device, tmp_path, pytest.fail)
        assert [first_number(kernels, program(n)) for n in (1, 2, 1)] == [1, 2, 1]
        assert kernels.compiled == compiled


def test_a_damaged_entry_is_compiled_again_and_mended(device, tmp_path):
    Kernels(device, tmp_path, pytest.fail).get(program(7))
    (path,) = (tmp_path / "kernels").iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    for compiled in (1, 0):
        kernels = Kernels(device, tmp_path, pytest.fail)
        assert first_number(kernels, program(7)) == 7
        assert kernels.compiled == compiled


def test_threads_compile_a_program_once(tmp_path):
    kernels = Kernels(device_for("cpu"), tmp_path, pytest.fail)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(map(id, pool.map(kernels.get, [program(1)] * 8)))) == 1
    assert kernels.compiled == 1


def test_an_unwritable_folder_gives_one_notice(tmp_path):
    # Permissions would not stop root.
    blocked, notices = tmp_path / "file", []
    blocked.touch()
    kernels = Kernels(device_for("cpu"), blocked, notices.append)
    assert [first_number(kernels, program(n)) for n in (1, 2)] == [1, 2]
    (notice,) = notices
    assert str(blocked) in notice and "--cache-dir" in notice
