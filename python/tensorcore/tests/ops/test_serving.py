"""`tensorcore.attention` with FlashAttention's arguments for serving."""

import re
from dataclasses import replace

import numpy
import pytest

import tensorcore
from tensorcore.tests.support import gpu
from tensorcore.tests.support.attention_oracle import assert_within
from tensorcore.tests.support.generators.serving import Serving
from tensorcore.tests.support.parallel import each_device, require

pytestmark = pytest.mark.filterwarnings("ignore:.*remark")

KEYWORDS = {
    "bias": "attn_mask",
    "query_lengths": "seqused_q",
    "key_lengths": "seqused_k",
    "query_offsets": "cu_seqlens_q",
    "key_offsets": "cu_seqlens_k",
    "key_scales": "k_descale",
    "value_scales": "v_descale",
}
STEP = Serving(5, 4, 2, 1, 96, 32, corner="lower_right", lse=True, page_size=16)
STEP = replace(STEP, key_lengths=(96, 1, 0, 50, 17))
MIXED = replace(STEP, queries=37, packs="q", query_lengths=(1, 1, 0, 37, 3))
CASES = {
    "decode": replace(STEP, bias=("i1", "bk")),
    "fp8": replace(STEP, cache="f8E4M3FN", scales="g", dtype="bf16", page_size=3),
    "latent": replace(STEP, size=48, value_size=32, latent=True),
    "mixed": replace(MIXED, sinks="f32", window=20),
    "packed": replace(MIXED, packs="qk", page_size=0, gap=2),
    "packed-keys": replace(STEP, packs="k", page_size=0),
    "contiguous": replace(STEP, page_size=0, cache="f8E5M2", scales="bg", sinks="f16"),
}


def arguments(a):
    """Returns the keywords of a call in FlashAttention's layouts, and its results."""
    values, exact, bounds = a.arrays()
    given = {
        KEYWORDS.get(name, name): values[name] for name in a.operands() & values.keys()
    }
    for name in ("query", "key", "value"):
        if name in given and "qk"[name != "query"] in a.packs:
            given[name] = given[name][0].swapaxes(0, 1).copy()
        elif name in given and name != "query" and a.page_size:
            given[name] = given[name].swapaxes(1, 2).copy()
    if "q" in a.packs:
        exact, bounds = ([x[0].swapaxes(0, 1), y[0]] for x, y in (exact, bounds))
    if a.latent:
        given |= {"value": None, "head_dim_v": a.value_size}
    if not a.packs and not a.page_size:
        given |= {"enable_gqa": True, "causal_corner": "lower_right"}
    given |= {"is_causal": True, "window": a.window, "return_lse": True}
    return given, list(zip(exact, bounds, strict=True))


def check(results, expected):
    for got, (exact, bound) in zip(results, expected, strict=True):
        assert_within(got, exact, bound)


@pytest.fixture(params=["sm_90a", "sm_80"])
def attend(request, device):
    require(device, request.param)
    return lambda **given: tensorcore.attention(
        **given, device=device, chip=request.param
    )


@pytest.mark.parametrize("name", CASES)
@each_device
def test_the_result_is_right(attend, name):
    given, expected = arguments(CASES[name])
    check(attend(**given), expected)


@each_device
def test_a_wrong_hint_changes_no_result(attend):
    given, expected = arguments(MIXED)
    check(attend(**given, max_seqlen_q=1, max_seqlen_k=1), expected)


FAULTS = [
    ("mixed", "page_table", (3, 2), -1, "page_table[3, 2] is -1, which is not one of"),
    ("decode", "page_table", (0, 5), 33, "page_table[0, 5] is 33, which is not one of"),
    ("fp8", "page_table", (4, 0), 2**31 - 1, "page_table[4, 0] is 2147483647"),
    ("decode", "seqused_k", 0, 97, "key_lengths[0] is 97, and must be from 0 to 96"),
    ("mixed", "cu_seqlens_q", 0, 1, "query_offsets[0] is 1, and must be from 0 to 0"),
    ("mixed", "cu_seqlens_q", 5, 46, "query_offsets[5] is 46, and must be from the"),
    ("mixed", "cu_seqlens_q", 5, -3, "query_offsets[5] is -3, and must be from the"),
    ("packed-keys", "cu_seqlens_k", 2, 5, "key_offsets[2] is 5, and must be from the"),
    ("packed", "seqused_q", 0, 4, "query_lengths[0] is 4, and must be from 0 to 3"),
]


@pytest.mark.parametrize(("name", "array", "index", "bad", "message"), FAULTS)
@each_device
def test_bad_indices_are_reported(attend, name, array, index, bad, message):
    given, expected = arguments(CASES[name])
    broken = given[array].copy()
    broken[index] = bad
    with pytest.raises(tensorcore.Error, match=re.escape(message)):
        attend(**given | {array: broken})
    check(attend(**given), expected)


@each_device
def test_pages_before_the_window_may_be_gone(attend):
    given, expected = arguments(CASES["mixed"])
    given["page_table"][0, :4] = -1
    check(attend(**given), expected)


@each_device
def test_a_batch_invariant_sequence_has_the_same_bits_in_any_batch(attend):
    given, _ = arguments(replace(MIXED, packs="qk", page_size=0, dtype="bf16"))
    given |= {"out_dtype": "float32", "batch_invariant": True}
    whole, _ = attend(**given)
    (first, end), keys = given["cu_seqlens_q"][4:], slice(*given["cu_seqlens_k"][4:])
    given |= {name: given[name][keys] for name in ("key", "value")}
    given |= {"query": given["query"][first:end]}
    for name, length in (("cu_seqlens_q", 3), ("cu_seqlens_k", 17)):
        given[name] = numpy.array([0, length], "int32")
    numpy.testing.assert_array_equal(attend(**given)[0], whole[first:end])


REFUSALS = {
    "needs seqused_k": {"seqused_k": None},
    "exclude each other": {"cu_seqlens_k": numpy.zeros(6, "int32")},
    "key_lengths and seqused_k mean the same": {"key_lengths": numpy.zeros(5, "int32")},
    "page_table holds int64": {"page_table": numpy.zeros((5, 6), "int64")},
    "cu_seqlens_q has 4 sequences, but page_table has 5": {
        "cu_seqlens_q": numpy.zeros(5, "int32")
    },
    "must start with a 0": {"cu_seqlens_q": numpy.zeros(0, "int32")},
    r"must be \(tokens, heads, size\)": {
        "query": numpy.zeros((1, 4, 9, 32), "float16")
    },
    "which must divide the query's 3": {"query": numpy.zeros((9, 3, 32), "float16")},
    "head_dim_v must say": {"value": None},
    "head_dim_v is 40, but must be a multiple of 8, up to 32": {"head_dim_v": 40},
    "cannot vary along what cu_seqlens_q packs": {
        "attn_mask": numpy.ones((45, 96), bool)
    },
    r"sinks has shape \(2,\)": {"sinks": numpy.zeros(2, "float32")},
    "k_descale holds float64": {"k_descale": numpy.ones(2)},
    "max_seqlen_q is -1": {"max_seqlen_q": -1},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_its_cause(message):
    with pytest.raises(tensorcore.Error, match=message):
        tensorcore.attention(**arguments(MIXED)[0] | REFUSALS[message], device="sim")


@pytest.mark.parametrize("case", [pytest.param(MIXED, marks=gpu.MARKS)])
def test_one_cuda_graph_serves_every_step(case):
    torch = gpu.torch
    steps = [
        arguments(replace(case, query_lengths=queries, key_lengths=keys, seed=seed))
        for seed, (queries, keys) in enumerate(
            [
                ((1, 1, 0, 37, 3), (96, 1, 0, 50, 17)),
                ((30, 9, 1, 1, 1), (30, 90, 2, 3, 4)),
            ]
        )
    ]
    given = steps[0][0]
    arrays = {
        name: torch.tensor(value).cuda()
        for name, value in given.items()
        if isinstance(value, numpy.ndarray)
    }
    tensorcore.attention(**given | arrays)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = tensorcore.attention(**given | arrays)
    for step, expected in reversed(steps):
        for name, array in arrays.items():
            array.copy_(torch.tensor(step[name]))
        graph.replay()
        check([result.cpu().numpy() for result in results], expected)
