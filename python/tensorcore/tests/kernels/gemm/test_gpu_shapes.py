"""GEMMs of many shapes, types and views on a GPU, with the compiler's schedules."""

import itertools
import math
from dataclasses import replace

import pytest

import tensorcore
from tensorcore._ir import ShapedType
from tensorcore._testing.sources import Matrix, gemm_source
from tensorcore.tests.support.generators.gemms import GAPS, LAYOUTS, RAGGED, Gemm
from tensorcore.tests.support.gpu import MARKS, integers, torch
from tensorcore.tests.support.guarded_gemms import faults

pytestmark = MARKS


def test_every_layout_and_type():
    # K is long enough for results that bf16 has to round.
    report = faults(
        Gemm(200, 328, 1096, *choice)
        for choice in itertools.product(
            LAYOUTS, ("f16", "bf16"), ("f16", "bf16", "f32")
        )
    )
    assert not report, report


def test_ragged_shapes():
    report = faults(Gemm(*shape, layout) for shape in RAGGED for layout in LAYOUTS)
    assert not report, report


def test_more_tiles_than_blocks():
    report = faults(
        Gemm(2500, 3000, 136, layout, "bf16", "bf16") for layout in ("NT", "TN")
    )
    assert not report, report


def test_gaps_between_rows_are_neither_read_nor_written():
    report = faults(
        Gemm(m, n, 16, layout, "f16", result, operand_gap=24, result_gap=gap)
        for n, gap in GAPS
        for m, layout, result in [(16, "NT", "f32"), (150, "TN", "f16")]
    )
    assert not report, report


def test_operand_offsets_past_2_to_the_31():
    m, n, k = 65537, 8, 32768
    source = gemm_source(
        Matrix(m, k, "f16"), Matrix(n, k, "f16"), Matrix(m, n, "f32"), "NT"
    )
    a = torch.zeros(m, k, dtype=torch.float16, device="cuda")
    a[-1] = 1
    b = torch.ones(n, k, dtype=torch.float16, device="cuda")
    c = torch.full((m, n), math.nan, device="cuda")
    tensorcore.compile(source)(a, b, c)
    expected = torch.zeros(m, n)
    expected[-1] = k
    assert torch.equal(c.cpu(), expected)


@pytest.mark.parametrize("store", ["tma", "plain"])
def test_result_offsets_past_2_to_the_31(store):
    m, n, k, stride = 3, 64, 64, 2**30 + 8
    matrices = [
        Matrix(m, k, "f16", k),
        Matrix(k, n, "f16", n),
        Matrix(m, n, "f16", stride),
    ]
    function = tensorcore.compile(gemm_source(*matrices, "NN", f"store = {store}"))
    a, b = integers((m, k), torch.float16, 1), integers((k, n), torch.float16, 2)
    c = torch.empty_strided((m, n), (stride, 1), dtype=torch.float16, device="cuda")
    function(a.cuda(), b.cuda(), c.fill_(math.nan))
    assert torch.equal(c.cpu().float(), a.float() @ b.float())


def test_dynamic_m_from_1_to_8192():
    source = gemm_source(
        Matrix(None, 1024, "f16"),
        Matrix(1536, 1024, "f16"),
        Matrix(None, 1536, "f32"),
        "NT",
    )
    function = tensorcore.compile(source)
    a = integers((8192, 1024), torch.float16, 1).cuda()
    b = integers((1536, 1024), torch.float16, 2).cuda()
    expected = (a.double() @ b.double().T).float()
    for m in [*range(201), 511, 513, 2049, 8192]:
        assert torch.equal(function(a[:m], b), expected[:m]), m


def test_broadcast_and_overlapping_rows():
    view = ShapedType((None, None), "f16", (None, None))
    function = tensorcore.compile(
        gemm_source(view, view, ShapedType((None, None), "f32", (None, 1)), "NT")
    )
    data = integers(4096, torch.float16).cuda()
    b = integers((40, 72), torch.float16, 1).cuda()
    for strides in [(0, 1), (8, 1), (1, 1), (1, 0), (1, 56)]:
        a = data.as_strided((50, 72), strides)
        c = torch.full((50, 40), math.nan, device="cuda")
        function(a, b, c)
        assert torch.equal(c, (a.double() @ b.double().T).float()), strides


def test_group_sizes_are_read_at_each_replay():
    gemm = Gemm(700, 136, 200, groups=(0, 0, 0, 0))
    function = gemm.compile()
    a, b, sizes = (torch.tensor(x).cuda() for x in gemm.inputs())
    a, b, c = a.half(), b.half(), torch.empty(700, 136, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        function(a, b, sizes, c)
    for groups in [(700, 0, 0, 0), (1, 300, 0, 399), (0, 129, 7, 64)]:
        sizes.copy_(torch.tensor(groups))
        graph.replay()
        expected = replace(gemm, groups=groups).expected()
        assert torch.equal(c.cpu(), torch.from_numpy(expected))
