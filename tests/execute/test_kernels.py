from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tensor_render.pipeline.base.report import Observer, Recorder, Report
from tensor_render.pipeline.base.store import Store
from tensor_render.pipeline.execute.kernels import Kernels, kernel_key

from ..conftest import device_for
from ..shaders.harness import launch, program_of


def program(number):
    return program_of(f"fn main() -> vec4f {{ return vec4f({number}); }}")


def report_of_run(kernels, numbers):
    """Launches a kernel that writes each number."""
    recorder = Recorder(Report(), Observer())
    for number in numbers:
        target = np.zeros(4, np.float32)
        handle = kernels.get(program(number), recorder).handle
        launch(kernels.device, handle, (1, 1, 0), target, target)
        assert target[0] == number
    return recorder.report


def test_the_key_depends_on_recipe_and_toolchain():
    keys = [kernel_key(*args) for args in ((b"a", "x"), (b"a", "x"), (b"b", "x"), (b"a", "y"))]
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3


def test_a_second_process_compiles_nothing(device, tmp_path):
    for compiled in (2, 0):
        report = report_of_run(Kernels(device, Store(tmp_path)), [1, 2, 1])
        assert report.kernels_compiled == compiled and not report.notices


def test_each_run_counts_its_own_kernels(tmp_path):
    kernels = Kernels(device_for("cpu"), Store(tmp_path))
    assert [report_of_run(kernels, run).kernels_compiled for run in ([1, 2], [2, 3])] == [2, 1]


def test_a_damaged_entry_is_compiled_again_and_mended(device, tmp_path):
    report_of_run(Kernels(device, Store(tmp_path)), [7])
    (path,) = (tmp_path / "kernels").iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    for compiled in (1, 0):
        assert report_of_run(Kernels(device, Store(tmp_path)), [7]).kernels_compiled == compiled


def test_threads_compile_a_program_once(tmp_path):
    kernels, recorder = Kernels(device_for("cpu"), Store(tmp_path)), Recorder(Report(), Observer())
    with ThreadPoolExecutor(4) as pool:
        assert len(set(map(id, pool.map(kernels.get, [program(1)] * 8, [recorder] * 8)))) == 1
    assert recorder.report.kernels_compiled == 1


def test_an_unwritable_folder_gives_each_run_one_notice(tmp_path):
    # Permissions would not stop root.
    (blocked := tmp_path / "file").touch()
    kernels = Kernels(device_for("cpu"), Store(blocked))
    for numbers in ([1, 2], [3]):
        (notice,) = report_of_run(kernels, numbers).notices
        assert str(blocked) in notice and "--cache-dir" in notice
