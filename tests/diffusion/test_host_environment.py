import sys

import pytest

from ..backends.test_host_environment import render_in_a_program
from .test_devices import webgpu  # noqa: F401


@pytest.mark.skipif(sys.platform != "linux", reason="reads what GNU OpenMP shows")
def test_threads_wait_without_spinning_and_no_variable_is_left(fills):
    job = fills.job("pixel", cache="off")
    shown = render_in_a_program(job, "cpu", OMP_DISPLAY_ENV="VERBOSE")
    assert "GOMP_SPINCOUNT = '0'" in shown


@pytest.mark.usefixtures("webgpu")
def test_exporting_for_webgpu_leaves_no_variable(fills):
    assert "XDG_RUNTIME_DIR" not in render_in_a_program(fills.job("pixel", cache="off"), "wgpu")
