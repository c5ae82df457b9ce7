import shutil
import subprocess

import pytest

from ..conftest import missing
from .cases import COMMIT
from .make import DATA, Release


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A copy of what the released commit wrote."""
    monkeypatch.setenv("TENSOR_RENDER_BACKEND", "cpu")
    return shutil.copytree(DATA, tmp_path / "data")


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    try:
        return Release(tmp_path_factory.mktemp("release"))
    except (OSError, subprocess.CalledProcessError):
        return missing("released", f"git's history does not reach {COMMIT}")
