"""The codecs that run on CUDA give the very bytes of those on the host."""

import ctypes
import time
import zlib
from contextlib import closing

import numpy as np
import pytest
from tensor_render.backends.cpu.assembler import assemble
from tensor_render.backends.cpu.jit import jit
from tensor_render.backends.cuda import nvcomp, nvrtc
from tensor_render.backends.cuda.stream import CudaStream, source_of
from tensor_render.pipeline import api
from tensor_render.pipeline.base.errors import RenderError
from tensor_render.pipeline.execute.cuda import arrays
from tensor_render.pipeline.execute.cuda.grain import Packer, Pieces, downloaded
from tensor_render.pipeline.images.codecs.huffman import WORK
from tensor_render.pipeline.images.codecs.routines.grain import Grain
from tensor_render.pipeline.images.codecs.tools import ROUTINES
from tensor_render.pipeline.images.read.chunk_file import ChunkFile
from tensor_render.pipeline.images.write.exr import ExrWriter

from ..conftest import device_for, missing, need_nvrtc
from ..support import Studio, read_image, write_image
from .plain_exr import read_exr, write_exr
from .test_fast_exr import grainy, shaded


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    device_for("cuda")
    monkeypatch.setenv("TENSOR_RENDER_GPU_CODECS", "on")
    return Studio(tmp_path, "cuda")


@pytest.fixture
def inflating(gpu):
    if not nvcomp.is_installed():
        missing("nvcomp", "nvCOMP is not installed")
    return gpu


@pytest.mark.parametrize(
    "path", [*sorted(ROUTINES.glob("*.cu")), arrays.SOURCE], ids=lambda path: path.name
)
def test_each_source_compiles(path):
    need_nvrtc()
    assert nvrtc.compile_cuda(source_of(path), 75)


def pack_on_host(r, data, size, work, out):
    grain = Grain(r, data, size, work)
    grain.survey()
    return grain.pack(out) - out


def random_piece(random):
    """Grain of any strength, with runs and repeats in it."""
    size = int(2 ** random.uniform(0, 18.5))
    data = random.laplace(0, 2 ** random.uniform(-3, 6), size).round().astype(int).astype(np.uint8)
    for _ in range(random.choice([0, 3, 300])):
        place, other = random.integers(size, size=2)
        length = min(int(2 ** random.uniform(2, 13)), size - max(place, other))
        run = np.resize(random.integers(0, 256, 2), length)
        data[place : place + length] = run if random.random() < 0.5 else data[other:][:length]
    return data


def test_random_pieces_are_surveyed_and_packed_as_on_the_host():
    device, random = device_for("cuda"), np.random.default_rng(0)
    engine = jit().load(jit().compile(assemble(pack_on_host)))
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 4)
    on_host = signature(engine.get_function_address("pack_on_host"))
    # Counts that grow as Fibonacci's numbers do would need codes that are too long.
    steep = np.repeat(np.arange(24), np.rint(1.62 ** np.arange(24)).astype(int)).astype(np.uint8)
    special = [random.permutation(steep), np.zeros(70_000, np.uint8), np.tile(steep[-99:], 50)]
    special.append(random.integers(0, 9, 2_200_000, np.uint8))
    with closing(device.queue(1)) as queue:
        for data in [*special, *(random_piece(random) for _ in range(60))]:
            work, expected = np.zeros(1, WORK), np.zeros(2 * data.size + 400, np.uint8)
            size = on_host(data.ctypes.data, data.size, work.ctypes.data, expected.ctypes.data)
            queue.upload(buffer := queue.allocate(data.size + 16), 0, data)
            packer = Packer(queue.stream, Pieces(buffer.ptr, 0, 0, 0, data.size), 1)
            assert (packer.costs, packer.savings) == (work["cost"], work["saving"])
            assert (packer.sizes, packer.adlers) == (size, zlib.adler32(data))
            found = downloaded(queue.stream, packer.pack(np.zeros(1), False, size), size)
            assert found.tobytes() == expected[:size].tobytes()
            assert zlib.decompressobj(-15).decompress(found) == data.tobytes()


def both_ways(gpu, monkeypatch, layer, **output):
    """The file that the device makes, and how many rows it has left to the host."""
    left, real = [], ExrWriter._chunks
    monkeypatch.setenv("TENSOR_RENDER_GPU_CODECS", "off")
    expected = gpu.file("exr", layer, output=output)
    monkeypatch.setenv("TENSOR_RENDER_GPU_CODECS", "on")
    with monkeypatch.context() as patch:
        patch.setattr(
            ExrWriter, "_chunks", lambda self, run: left.append(len(run[0])) or real(self, run)
        )
        found = gpu.file("exr", layer, output=output)
    assert found.read_bytes() == expected.read_bytes()
    return found, sum(left)


def test_an_exr_is_packed_on_the_device_but_for_chunks_that_repeat(gpu, monkeypatch):
    rough = np.vstack([shaded(0.05), shaded(0.04)[:5]]).astype("float16")
    banded = rough.copy()
    banded[16:32] = np.tile(rough[16:32, :50], (1, 30, 1))
    for pixels, on_host in ((rough, 0), (banded, 16), (np.zeros_like(rough), len(rough))):
        path, left = both_ways(gpu, monkeypatch, gpu.image(pixels, header={"origin": (5, -9)}))
        assert np.array_equal(read_image(path)[0], pixels)
        assert left == on_host


@pytest.mark.parametrize("compression", ["zip", "zips", "zip:4", "none", "piz"])
def test_floats_in_each_compression(gpu, monkeypatch, compression):
    pixels = shaded(0.05)[:9].astype("float32")
    path, _ = both_ways(gpu, monkeypatch, gpu.image(pixels), compression=compression)
    assert np.array_equal(read_image(path)[0], pixels)


def render_passes(nonfinite=()):
    types = dict.fromkeys([*"RGBA", "N.X", "N.Y", "N.Z", "diffuse.R", "diffuse.G", "ao"], "f2")
    types |= {"Z": "f4", "P.X": "f4", "P.Y": "f4", "P.Z": "f4", "id": "u4"}
    random, channels = np.random.default_rng(1), {}
    for name, type in types.items():
        channels[name] = random.normal(300, 20, (37, 333)).astype(type)
    for name in nonfinite:
        channels[name][20, 100] = np.nan
    return channels


@pytest.mark.parametrize("nonfinite", [(), ("Z", "N.X"), ("G",)])
def test_a_file_of_many_channels_stays_on_the_device(inflating, monkeypatch, nonfinite):
    gpu, channels, on_host = inflating, render_passes(nonfinite), []
    layer = {"fill": "image", "path": write_exr(gpu.path("exr"), channels), "nonfinite": "keep"}
    layer["path"] = gpu.file("exr", layer)
    path, left = both_ways(gpu, monkeypatch, layer)
    real = ChunkFile.inflate
    monkeypatch.setattr(ChunkFile, "inflate", lambda *args: on_host.append(1) or real(*args))
    for tile in (None, 23):
        options = {"output": {"compression": "none"}, "options": {"tile": tile}}
        found = read_exr(gpu.file("exr", layer | {"path": path}, **options))
        assert all(found[name].tobytes() == channels[name].tobytes() for name in channels)
    # Only the host counts what is not finite in a picture.
    assert bool(on_host) == ("G" in nonfinite)
    assert left == 0


def test_a_frame_with_fewer_outputs_inflates_in_the_same_memory(inflating, tmp_path, monkeypatch):
    names, real = set(), CudaStream.scratch
    outputs = [{"path": tmp_path / f"{name}.#.exr"} for name in "ab"]
    job = {"layer": {"fill": "image", "path": tmp_path / "in.#.exr"}, "output": outputs}
    for frame in (1, 2):
        write_image(tmp_path / f"in.{frame}.exr", grainy(200, 30, seed=frame))
    inflating.run(job, frames="1")
    (tmp_path / "a.1.exr").unlink()
    monkeypatch.setattr(CudaStream, "scratch", lambda *args: names.add(args[1]) or real(*args))
    inflating.run(job, resume=True, threads=1)
    assert len([name for name in names if name.startswith("read")]) == 1


def test_frames_that_share_a_batch_each_get_their_own_answer(inflating, tmp_path, monkeypatch):
    count, sizes, real = 6, [], nvcomp._run
    plates = [grainy(200 + i, 30 + 16 * i, seed=i) for i in range(count)]
    for i, pixels in enumerate(plates):
        write_image(tmp_path / f"in.{i}.exr", pixels)
    data = bytearray((tmp_path / "in.2.exr").read_bytes())
    data[-1] ^= 1
    (tmp_path / "in.2.exr").write_bytes(data)

    def run(stream, batch):
        """The first batch lasts until all the other frames wait."""
        while sum(sizes) + len(batch) + len(nvcomp.INFLATER._waiting) < count:
            time.sleep(0.01)
        sizes.append(len(batch))
        return real(stream, batch)

    monkeypatch.setattr(nvcomp, "_BATCHES_AT_ONCE", 1)
    monkeypatch.setattr(nvcomp, "_run", run)
    job = {
        "layer": {"fill": "image", "path": tmp_path / "in.#.exr"},
        "output": {"path": tmp_path / "out.#.exr"},
    }
    with pytest.raises(RenderError, match=r"1 failure.*in\.2\.exr: rows \d+ to \d+ are damaged"):
        api.render(job, backend="cuda", threads=count, keep_going=True)
    assert sizes == [1, count - 1]
    for i in set(range(count)) - {2}:
        assert np.array_equal(read_image(tmp_path / f"out.{i}.exr")[0], plates[i])
