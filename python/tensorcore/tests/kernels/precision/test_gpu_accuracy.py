"""The error of f32 GEMMs on a GPU, compared with that of cuBLAS's SGEMM."""

import pytest

import tensorcore
from tensorcore._testing import accuracy
from tensorcore._testing.sources import Matrix, gemm_source
from tensorcore.tests.support.gpu import MARKS, torch

pytestmark = MARKS


@pytest.mark.parametrize("k", [1, 8, 32, 64, 256, 4096, 65536])
@pytest.mark.parametrize("side", [128, 2048])
def test_f32_has_at_most_twice_the_error_of_sgemm(side, k):
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = False
    operand, result = Matrix(side, k, "f32"), Matrix(side, side, "f32")
    source = gemm_source(operand, operand, result, "NT")
    function, ratios = tensorcore.compile(source, deterministic=True), {}
    for kind in accuracy.DATA:
        a, b = accuracy.draw(kind, side, k), accuracy.draw(kind, side, k)
        sgemm = accuracy.error(lambda a, b: a @ b.mT, a, b)
        ratios[kind] = round(accuracy.error(function, a, b) / sgemm, 2)
    print(side, k, ratios)
    assert max(ratios.values()) <= 2
