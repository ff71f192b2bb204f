"""Every legal pinned schedule must give the same result on a GPU."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tensorcore.tests.support.generators.gemms import Gemm
from tensorcore.tests.support.generators.random_gemms import draw_legal, kinds
from tensorcore.tests.support.gpu import MARKS
from tensorcore.tests.support.guarded_gemms import faults

pytestmark = MARKS

ROLES = ("cooperative", "ping_pong")


@pytest.mark.parametrize("roles", ROLES)
def test_k_near_the_depth_of_the_pipeline(roles):
    schedule = f"tile = [128, 128, 64], stages = 4, roles = {roles}"
    lengths = (1, 64, 65, 192, 193, 255, 256, 257, 320, 512, 513)
    repeated = [Gemm(136, 72, k, schedule=schedule, runs=100) for k in lengths]
    # When a block has several tiles, later ones start at a later pipeline stage.
    tall = [Gemm(128 * 420, 8, k, schedule=schedule, runs=3) for k in (64, 192, 257)]
    report = faults(repeated + tall)
    assert not report, report


def test_tile_n_is_8_modulo_16():
    report = faults(
        Gemm(150, 300, 136, layout, "f16", result, f"tile = [128, {n}, 64]")
        for n in (8, 24, 72, 136, 248)
        for layout, result in [("NT", "f16"), ("NN", "f32")]
    )
    assert not report, report


@pytest.mark.parametrize("chip", ["sm_75", "sm_80", "sm_90", "sm_90a"])
def test_random_schedules_with_several_tiles_for_each_block(chip):
    # Small blocks share an SM, so it takes more of their tiles to fill the GPU.
    tiles = range(18, 23) if chip == "sm_90a" else range(40, 45)
    with ThreadPoolExecutor() as pool:
        drawn = [
            pool.submit(draw_legal, seed, chip, kind, tiles)
            for kind in kinds(chip)
            for seed in (10, 11)
        ]
    report = faults(gemm.result() for gemm in drawn)
    assert not report, report


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
def test_random_general_gemms_on_many_blocks(chip):
    with ThreadPoolExecutor() as pool:
        drawn = [
            pool.submit(draw_legal, seed, chip, kind, range(5, 14), general=True)
            for kind in kinds(chip)
            for seed in (20, 21, 22)
        ]
    # PyTorch has no negative strides.
    gemms = (gemm.result() for gemm in drawn)
    report = faults(replace(p, steps=tuple(map(abs, p.steps))) for p in gemms)
    assert not report, report


@pytest.mark.parametrize(
    "split",
    [
        "split_k = 7, reducer = kernel",
        "split_k = 7, reducer = last_block",
        "split_k = 7, reducer = cluster",
        "stream_k = 132, reducer = kernel",
        "stream_k = 132, reducer = last_block",
    ],
)
def test_split_k_gemms_back_to_back(split):
    # Each call writes its partials where the previous call may still be reducing its
    # own.
    report = faults([Gemm(300, 520, 2100, schedule=split, runs=50)])
    assert not report, report
