"""Random programs against their own evaluator. TENSOR_RENDER_SEEDS asks for more of them."""

import itertools
import os
from functools import cache

import numpy as np
import pytest
from tensor_render.backends.cpu import pieces
from tensor_render.backends.cuda import emit, nvrtc

from ..conftest import device_for, need_nvrtc
from .harness import lowered, render, render_untranslated
from .random_programs import RandomProgram

SEEDS = range(int(os.environ.get("TENSOR_RENDER_SEEDS", "40")))


@cache
def case(seed):
    """The text, the launch's width, height and `n`, and the picture. Each width leaves a tail."""
    launch = (37, 45, 67, 21)[seed % 4], 2, seed % 7 - 2
    for program in map(RandomProgram, itertools.count(seed, 1_000_000)):
        picture = program.picture(*launch)
        # One that returns early in most pixels shows little.
        if len(np.unique(picture)) > 50:
            break
    return program.text, launch, picture


@pytest.mark.parametrize("seed", SEEDS)
def test_backend_matches_the_evaluator(device, seed):
    text, launch, expected = case(seed)
    np.testing.assert_array_equal(render(device, text, *launch), expected, err_msg=text)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_a_kernel_in_pieces_matches_the_evaluator(seed, monkeypatch):
    monkeypatch.setattr(pieces, "LONGEST_WHOLE", 0)
    monkeypatch.setattr(pieces, "PIECE_LENGTH", (7, 30, 100, 15)[seed % 4])
    text, launch, expected = case(seed)
    np.testing.assert_array_equal(render(device_for("cpu"), text, *launch), expected, err_msg=text)


@pytest.mark.parametrize("seed", SEEDS)
def test_untranslated_wgsl_matches_the_evaluator(seed):
    text, launch, expected = case(seed)
    picture = render_untranslated(device_for("wgpu").gpu, text, *launch)
    np.testing.assert_array_equal(picture, expected, err_msg=text)


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_nvrtc_accepts_the_cuda(seed):
    need_nvrtc()
    assert nvrtc.compile_cuda(emit.emit(lowered(case(seed)[0])), 90).startswith(b"\x7fELF")


def test_programs_use_the_whole_language():
    text = "".join(case(seed)[0] for seed in range(40))
    words = (
        "switch",
        "continuing",
        "while",
        "for",
        "continue;",
        "ptr<",
        "= &",
        "&& tick",
        "mat3x3",
    )
    assert [word for word in words if text.count(word) < 10] == []
