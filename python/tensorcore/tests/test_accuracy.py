"""The error of f32 products on a GPU, beside that of cuBLAS's SGEMM."""

import pytest

from tensorcore.bench import modes
from tensorcore.tests.gpu import MARKS, torch

pytestmark = MARKS


@pytest.mark.parametrize("k", [1, 8, 32, 64, 256, 4096, 65536])
@pytest.mark.parametrize("side", [128, 2048])
def test_f32_has_at_most_twice_the_error_of_sgemm(side, k):
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = False
    function, ratios = modes.compile_mode("f32, high", side, side, k), {}
    for kind in modes.DATA:
        a, b = modes.draw(kind, side, k), modes.draw(kind, side, k)
        sgemm = modes.error(lambda a, b: a @ b.mT, a, b)
        ratios[kind] = round(modes.error(function, a, b) / sgemm, 2)
    print(side, k, ratios)
    assert max(ratios.values()) <= 2
