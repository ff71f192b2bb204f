"""2:4 sparsity: pruning, compressing, and constants that are already sparse."""

import numpy
import pytest

import tensorcore
from tensorcore._testing.sources import compress_source
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.generators.typed_gemms import (
    E5M2,
    compress,
    constant_layer,
    two_of_four,
)
from tensorcore.tests.support.parallel import each_device, require

each_type = pytest.mark.parametrize(
    ("dtype", "bits"), [("bf16", 16), ("i8", 8), ("ui8", 8), (E5M2, 8)]
)


@each_type
@each_device
def test_compress_gives_the_documented_format(device, dtype, bits):
    require(device, "sm_90a")
    dense = two_of_four(integers((37, 148), 0, dtype))
    call = Call(compress_source(37, 148, dtype), [dense], compress(dense, bits))
    call.execute(device)


@each_type
@each_device
def test_prune_keeps_the_largest_and_then_the_earliest(device, dtype, bits):
    require(device, "sm_90a")
    groups = integers((20, 18, 4), 0, dtype)
    ranks = numpy.argsort(-abs(groups), kind="stable").argsort()
    expected = compress((groups * (ranks < 2)).reshape(20, 72), bits)
    source = compress_source(20, 72, dtype, prune=True)
    Call(source, [groups.reshape(20, 72)], expected).execute(device)


@each_device
def test_compress_names_the_first_group_that_is_not_sparse(device):
    require(device, "sm_90a")
    dense = two_of_four(integers((37, 148)))
    dense[21, 101:104] = dense[30, :4] = 1
    call = Call(compress_source(37, 148, "f16"), [dense], compress(dense, 16))
    with pytest.raises(
        (AssertionError, tensorcore.Error),
        match="row 21 has more than two elements in columns 100 to 103",
    ):
        call.run(device)


@pytest.mark.parametrize(
    ("dtype", "result", "options", "thin", "sparse"),
    [
        ("f32", "f32", {"preset": "ai"}, True, True),
        ("i8", "i32", {"sparsity": True}, True, True),
        ("f16", "f32", {"preset": "ai"}, False, False),
        ("f16", "f32", {"preset": "ai", "sparsity": False}, True, False),
        ("f16", "f32", {}, True, False),
    ],
)
@each_device
def test_only_constants_that_are_sparse_already_are_compressed(
    device, dtype, result, options, thin, sparse
):
    require(device, "sm_90a")
    x, w = integers((9, 72), 0, dtype), integers((40, 72), 1, dtype)
    w = (two_of_four(w) if thin else w).T
    printed = Call(constant_layer(w, dtype, result), [x], [x @ w], options).execute(
        device
    )
    assert ("the fastest that sm_90a has for sparse" in printed) == sparse
