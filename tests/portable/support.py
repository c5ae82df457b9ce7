"""Compiles jobs, and builds the C program that uses them."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio

from ..color.reference import scene, through, unit_cube
from ..conftest import missing
from ..support import command

PLATE = '[[layer]]\nname = "plate"\nfill = "array"\nspace = "ACEScg"\n'
ACES = PLATE + '[[output]]\nops = ["aces"]\n'
COLORS = np.concatenate([scene(), unit_cube()])
OPAQUE = np.insert(COLORS, 3, 1, axis=2)


def aces_view(colors):
    view = "ACES 2.0 - SDR 100 nits (Rec.709)"
    return through(colors, ocio.DisplayViewTransform("ACEScg", "sRGB - Display", view))


def compiled(folder, job, kind, *flags):
    """The command's JSON. The files are `look.*` in `folder`."""
    (folder / "look.toml").write_text(job)
    done = command("compile", "look.toml", "--emit", kind, "--json", *flags, cwd=folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def built(folder, compiler, *arguments):
    if not shutil.which(compiler):
        missing(compiler, f"{compiler} is not installed")
    source = Path(__file__).with_name("apply.c")
    line = [compiler, source, "-I.", *arguments, "-lpthread", "-o", "apply"]
    subprocess.run(line, cwd=folder, check=True)
    return folder / "apply"


def run(program, pixels, threads=1):
    height, width, _ = pixels.shape
    line = [program, str(width), str(height), str(threads)]
    return subprocess.run(line, input=pixels.tobytes(), capture_output=True, check=False)


def applied(program, pixels, threads=1):
    done = run(program, pixels, threads)
    assert done.returncode == 0
    return np.frombuffer(done.stdout, np.float32).reshape(pixels.shape)
