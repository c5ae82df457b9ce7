import os
import stat
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from tensor_render.pipeline import api
from tensor_render.pipeline.base import store as store_module
from tensor_render.pipeline.base.errors import JobError
from tensor_render.pipeline.base.store import Store, StoreKey
from tensor_render.pipeline.base.temporary import replacing

posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")


def key(kind, number):
    return StoreKey(kind, uuid.UUID(int=number))


KEY = key("kernel", 1)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def fill(store, kind, numbers, size=1000):
    """An entry's number is also the time of its last use."""
    for number in numbers:
        store.write(key(kind, number), bytes(size))
        os.utime(store.find(key(kind, number)), (number, number))


def kept(store, kind):
    return sorted(uuid.UUID(e.path.stem).int for e in store.entries() if e.kind == kind)


def test_an_entry_comes_back_under_its_own_key_only(store):
    other = key("kernel", 2)
    store.write(KEY, b"code")
    assert store.read(KEY) == b"code" and store.read(other) is None
    store.find(KEY).rename(store.folder_of("kernel") / str(other))
    assert store.read(other) is None


def test_any_damage_is_a_miss(store):
    store.write(KEY, b"code")
    whole = (path := store.find(KEY)).read_bytes()
    truncated = [whole[:size] for size in range(len(whole))]
    flipped = [whole[:i] + bytes([byte ^ 1]) + whole[i + 1 :] for i, byte in enumerate(whole)]
    for damaged in (*truncated, *flipped, whole + b"\0"):
        path.write_bytes(damaged)
        assert store.read(KEY) is None


def test_a_failed_write_keeps_the_old_entry_and_leaves_nothing_behind(store, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    store.write(KEY, b"old")
    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(OSError, match="No space"):
        store.write(KEY, b"new")
    with pytest.raises(OSError, match="No space"), store.placing(key("export", 1), True) as folder:
        (folder / "weights").touch()
    assert store.read(KEY) == b"old"
    assert len(list(store.folder.glob("*/*"))) == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot replace a file that is open")
def test_readers_never_see_part_of_an_entry(store):
    versions = [bytes([i]) * 300_000 for i in range(4)]

    def write_and_read(i):
        store.write(KEY, versions[i % 4])
        return bytes(store.read(KEY)) in versions

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_read, range(100)))


@pytest.mark.parametrize("kind", ["kernel", "latent"])
def test_what_was_used_longest_ago_goes_first(store, monkeypatch, kind):
    monkeypatch.setenv("TENSOR_RENDER_CACHE_LIMIT", "3500")
    fill(store, kind, [1, 2, 3])
    assert store.read(key(kind, 1))
    fill(store, kind, [4])
    assert kept(store, kind) == [1, 3, 4]


def test_kernels_have_a_cap_of_their_own(store):
    fill(store, "kernel", [1, 2, 3])
    for number in (1, 2, 3):
        path = store.find(key("kernel", number))
        os.truncate(path, 400 << 20)
        os.utime(path, (number, number))
    fill(store, "kernel", [4], 5 << 20)
    assert kept(store, "kernel") == [2, 3, 4]


def test_kernels_give_way_to_latents_but_keep_a_sixteenth(store, monkeypatch):
    monkeypatch.setenv("TENSOR_RENDER_CACHE_LIMIT", "34000")
    fill(store, "latent", [1, 2], 11_000)
    fill(store, "kernel", range(10, 40))
    assert kept(store, "latent") == [1, 2] and kept(store, "kernel") == list(range(29, 40))
    assert sum(entry.size for entry in store.entries()) <= 34000
    fill(store, "latent", [3], 11_000)
    assert kept(store, "latent") == [1, 2, 3] and kept(store, "kernel") == [38, 39]


def test_a_models_record_and_the_newest_entry_stay_whatever_the_limit(store, monkeypatch):
    monkeypatch.setenv("TENSOR_RENDER_CACHE_LIMIT", "10")
    fill(store, "model", [1])
    fill(store, "picture", [2, 3])
    assert kept(store, "model") == [1] and kept(store, "picture") == [3]


def test_trimming_clears_what_killed_runs_left_and_nothing_of_the_users(store, monkeypatch):
    monkeypatch.setenv("TENSOR_RENDER_CACHE_LIMIT", "10")
    (folder := store.folder_of("kernel")).mkdir()
    old = ["tmpabcd1234.tmp", f".{KEY}.0123abcd-0123456789ab.tmp", "notes.txt"]
    for name in old:
        (folder / name).write_text("x")
        os.utime(folder / name, (1, 1))
    (folder / "tmpunderway.tmp").write_text("x")
    store.write(KEY, b"code")
    assert set(os.listdir(folder)) == {"notes.txt", "tmpunderway.tmp", str(KEY)}


def test_a_fingerprint_for_each_frame_seldom_lists_the_store(store, monkeypatch):
    listed, listdir = [], os.listdir
    monkeypatch.setattr(
        store_module.os, "listdir", lambda path: listed.append(path) or listdir(path)
    )
    for frame in range(1000):
        Store(store.folder).mark(key("fingerprint", frame))
    assert listed.count(store.folder_of("fingerprint")) < 10
    assert len(kept(store, "fingerprint")) == 1000


def test_a_limit_that_is_no_size_is_named(store, monkeypatch):
    monkeypatch.setenv("TENSOR_RENDER_CACHE_LIMIT", "lots")
    with pytest.raises(JobError, match="TENSOR_RENDER_CACHE_LIMIT"):
        store.write(KEY, b"code")


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o444, 0o666, 0o750])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    (path := tmp_path / "a").write_text("old")
    path.chmod(mode)
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert temporary.stat().st_mode & 0o077 & ~mode == 0
    assert path.read_text() == "new" and stat.S_IMODE(path.stat().st_mode) == mode


@posix_only
def test_a_replaced_file_keeps_its_group(tmp_path):
    others = {12345} if os.getuid() == 0 else set(os.getgroups()) - {os.getgid()}
    if not others:
        pytest.skip("the user is in only one group")
    (path := tmp_path / "a").touch()
    os.chown(path, -1, group := others.pop())
    with replacing(path) as temporary:
        temporary.write_text("new")
    assert path.stat().st_gid == group


@posix_only
@pytest.mark.parametrize("name", ["a.png", "a.exr", "a.tif", "a.jpg", "a.npy"])
def test_an_output_keeps_the_mode_of_the_one_it_replaces(tmp_path, name):
    (path := tmp_path / name).touch(0o600)
    job = {"viewport": {"size": [4, 4]}, "layer": {"fill": "solid"}, "output": {"path": path}}
    api.render(job, backend="cpu")
    assert path.stat().st_size and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_run_keeps_its_kernels_within_the_limit(tmp_path, monkeypatch):
    def kernel_bytes(fill, folder):
        output = {"path": tmp_path / "a.npy"}
        job = {"viewport": {"size": [4, 4]}, "layer": fill, "output": output}
        api.render(job, backend="cpu", cache_dir=folder)
        return sum(entry.size for entry in Store(folder).entries() if entry.kind == "kernel")

    fills = [{"fill": "noise", "type": type} for type in ("perlin", "value", "simplex")]
    uncapped = [kernel_bytes(fill, tmp_path / "uncapped") for fill in fills][-1]
    monkeypatch.setenv("TENSOR_RENDER_CACHE_LIMIT", str(uncapped - 1))
    assert all(0 < kernel_bytes(fill, tmp_path / "capped") < uncapped for fill in fills)
