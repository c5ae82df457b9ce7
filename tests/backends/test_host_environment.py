"""A program that calls the library finds its environment as it left it."""

import json
import os
import subprocess
import sys

import pytest
from tensor_render.backends.host import defaults_in_environment

from ..conftest import device_for

# OpenImageIO's own import sets a variable, which a program that uses it too relies on.
RENDER = """
import json, os, sys
import OpenImageIO
before = set(os.environ.items())
from tensor_render.pipeline.api import render
report = render(json.loads(sys.argv[1]), backend=sys.argv[2], threads=1)
print(json.dumps({"changes": sorted(before ^ set(os.environ.items())), "notices": report.notices}))
"""


def render_in_a_program(job, backend, **variables):
    """Checks that it changes no variable and gets no notice. Returns its standard error."""
    unset = ("XDG_RUNTIME_DIR", "OMP_WAIT_POLICY", "TORCHINDUCTOR_CACHE_DIR")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    command = [sys.executable, "-c", RENDER, json.dumps(job, default=str), backend]
    done = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {"changes": [], "notices": []}
    return done.stderr


def test_defaults_last_for_the_block_and_yield_to_the_user(monkeypatch):
    monkeypatch.setenv("CHOSEN", "user's")
    before = dict(os.environ)
    with pytest.raises(ImportError), defaults_in_environment(CHOSEN="a", UNSET="b", ITS_OWN=None):
        assert dict(os.environ) == before | {"UNSET": "b"}
        os.environ["ITS_OWN"] = "library's"
        raise ImportError
    assert dict(os.environ) == before


def test_wgpu_changes_no_variable_and_mesa_stays_quiet(tmp_path):
    device_for("wgpu")
    job = {
        "viewport": {"size": [8, 8]},
        "layer": {"fill": "solid"},
        "output": {"path": tmp_path / "a.png"},
    }
    assert "XDG_RUNTIME_DIR" not in render_in_a_program(job, "wgpu")
