"""The chains of GEMMs that the cost model is fitted to."""

import numpy
import pytest

import tensorcore
from tensorcore._testing.chains import EPSILON, chain_source
from tensorcore._testing.sources import Matrix, gemm_source


def normalize(x, weights):
    wide = x.astype("float32")
    rms = numpy.sqrt((wide * wide).mean(axis=1, keepdims=True) + EPSILON)
    return (wide / rms).astype("float16") * weights


@pytest.mark.parametrize("normed", [False, True])
def test_each_link_has_its_own_arrays(normed):
    a, b, c = Matrix(2, 64, "f16"), Matrix(24, 64, "f16"), Matrix(2, 24, "f16")
    source = chain_source(gemm_source(a, b, c, "NT"), 3, normed=normed)
    function = tensorcore.compile(source, chip="sm_90a", device="sim")
    rng = numpy.random.default_rng(0)
    shapes = [(2, 64), (24, 64), *[(64,)] * normed]
    links = [[rng.normal(size=s).astype("float16") for s in shapes] for _ in range(3)]
    results = function(*(array for link in links for array in link))
    for (x, w, *weights), result in zip(links, results, strict=True):
        rows = normalize(x, *weights) if normed else x
        expected = rows.astype("float64") @ w.T
        numpy.testing.assert_allclose(numpy.asarray(result), expected, atol=0.05)
