"""Attention on every chip, compared with NumPy in float64.

The simulator and a GPU get the same cases.
"""

import math
from dataclasses import replace
from functools import partial

import numpy
import pytest

import tensorcore
from tensorcore._ir import DTYPES
from tensorcore.tests.support import gpu
from tensorcore.tests.support.attention_oracle import (
    assert_within,
    attend,
    normal,
    visible,
)
from tensorcore.tests.support.generators.attentions import (
    CHAINS,
    ONE_SM,
    Attention,
    awkward,
    chain,
    draw,
    pinned,
)
from tensorcore.tests.support.parallel import CHIPS, each_case, each_device, require

SEEDS = {"sm_90a": 40, "sm_80": 12, "sm_75": 6, "sm_70": 5}


def cases():
    for chip in CHIPS:
        named = [*awkward()] if chip in ("sm_80", "sm_90a") else []
        if chip in ("sm_50", "sm_75"):
            named = [("spilling", Attention(1, 1, 1, 20, 40, 256, edit="alibi"))]
        for name, a in named + ([*pinned()] if chip == "sm_90a" else []):
            make = partial(replace, a, chip=chip)
            yield pytest.param(chip, make, id=f"{chip}-{name}")
        for seed in range(SEEDS.get(chip, 1)):
            make = partial(draw, seed, chip)
            yield pytest.param(chip, make, id=f"{chip}-random-{seed}")


test_the_result_is_within_its_bound = each_case(cases())


@pytest.fixture(params=["sm_90a", "sm_80", "sm_75"])
def run(request, device):
    """Returns a function that runs an attention, with the operands that it is given."""
    require(device, request.param)

    def on(a, **given):
        return replace(a, chip=request.param).call(**given).run(device)[0][0]

    return on


@each_device
def test_a_batch_with_no_keys_gives_zeros(run):
    output = run(Attention(2, 1, 1, 3, 4, key_lengths=(2, 0)), key=1, value=1)
    assert (output[0] == 1).all()
    assert (output[1] == 0).all()


@each_device
def test_keys_past_their_length_are_never_read(run):
    a = Attention(1, 1, 1, 3, 70, key_lengths=(1,))
    assert all(numpy.isnan(x[:, :, 1:]).all() for x in a.call().inputs[1:3])
    assert (run(a) == a.values()["value"][:, :, :1]).all()


@each_device
def test_the_padding_of_a_tile_does_not_outweigh_low_scores(run):
    a = Attention(1, 1, 1, 3, 65, scale=1 / 64)
    assert (run(a, query=10, key=-10, value=1) == 1).all()


@pytest.mark.parametrize("schedule", ["", "split_k = 2", "tile = [128, 32, 64]"])
@each_device
def test_huge_scores_stay_finite(run, schedule):
    a = Attention(1, 1, 1, 2, 300, scale=1.0, schedule=schedule)
    key = numpy.linspace(3000, 4000, a.keys)[:, None]
    # The scores are about 1e9 and -1e9, so only the last key counts, or the first.
    output = run(a, query=[[4000], [-4000]], key=key)
    numpy.testing.assert_array_equal(output, a.values()["value"][:, :, [-1, 0]])


@each_device
def test_huge_values_stay_finite_where_a_pivot_s_margin_rounds_up(run):
    a = Attention(1, 1, 1, 1, 255, 16, dtype="bf16", scale=1.0)
    a = replace(a, schedule="tile = [64, 32, 16], split_k = 1")
    query, key = numpy.zeros(16), numpy.zeros((a.keys, 16))
    # The last k-tile has scores of 2^25, and the others have the next f32.
    query[:2], key[:, 0], key[:224, 1] = (2**13, 2), 2**12, 2
    assert (run(a, query=query, key=key, value=2.0**127) == 2.0**127).all()


@pytest.mark.parametrize("keys", [1023, 16384])
@each_device
def test_a_tiny_value_of_the_only_key_that_counts_keeps_its_bits(run, keys):
    a = Attention(1, 1, 1, 1, keys, 16, dtype="bf16", scale=1.0, schedule="split_k = 1")
    key, tiny = numpy.zeros((a.keys, 16)), 255 * 2.0**-133
    key[7] = 10
    assert (run(a, query=1, key=key, value=tiny) == tiny).all()


@pytest.mark.parametrize("schedule", ["split_k = 1", "split_k = 2"])
@each_device
def test_huge_and_tiny_values_share_a_row(run, schedule):
    a = Attention(1, 1, 1, 2, 4096, 16, dtype="bf16", schedule=schedule)
    value = numpy.tile([255 * 2.0**120, 255 * 2.0**-133, -(2.0**127), 1], 4)
    assert (run(a, value=value) == value).all()


@pytest.mark.parametrize("schedule", ["roles = ping_pong", "split_k = 3"])
@each_device
def test_two_runs_give_the_same_bits(device, schedule):
    require(device, "sm_90a")
    a = Attention(keys=300, result="f32", lse=True, schedule=schedule, options=ONE_SM)
    call = a.call()
    # The simulator's seed, and so its order of warps, is a hash of the source.
    first, second = (
        replace(call, source=call.source + end).run(device, check=False)[0]
        for end in ("", "\n")
    )
    assert all(map(numpy.array_equal, first, second))


FUSED = "into an attention"


@pytest.mark.filterwarnings("ignore:.*remark")
@pytest.mark.parametrize("spelled_out", [False, True])
@pytest.mark.parametrize("name", CHAINS)
@each_device
def test_a_chain_in_linalg_is_fused(device, name, spelled_out):
    require(device, CHAINS[name].chip)
    assert FUSED in chain(CHAINS[name], spelled_out=spelled_out).execute(device)


@pytest.mark.filterwarnings("ignore:.*remark")
@each_device
def test_the_preset_hpc_leaves_a_chain_as_it_is(device):
    require(device, "sm_90a")
    call = chain(replace(CHAINS["heads"], options={"preset": "hpc"}))
    assert "attention" not in call.execute(device)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_the_bound_sees_one_missing_key(dtype):
    values = Attention(1, 1, 1, 4, 260, dtype=dtype).values()
    (exact, bound), (lse, spread) = attend(**values)
    (short, _), (low, _) = attend(**values, key_lengths=[259])
    for wrong in ((short, exact, bound), (low, lse, spread)):
        with pytest.raises(AssertionError, match="elements are wrong"):
            assert_within(*wrong)


def test_the_expected_values_are_those_of_pytorch_in_float64():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    from torch.nn.attention.bias import causal_lower_right, causal_upper_left

    values = Attention(2, 6, 2, 9, 13, bias=("f32", "hqk")).values()
    *operands, bias = (torch.tensor(x.astype("float64")) for x in values.values())
    del values["bias"]
    for keywords, mask in (
        ({"bias": bias.numpy()}, bias),
        ({"corner": "upper_left"}, causal_upper_left(9, 13)),
        ({"corner": "lower_right"}, causal_lower_right(9, 13)),
    ):
        expected = torch.nn.functional.scaled_dot_product_attention(
            *operands, mask, enable_gqa=True
        )
        (exact, _), _ = attend(**values, **keywords)
        numpy.testing.assert_allclose(exact, expected.numpy(), rtol=0, atol=1e-12)


def test_the_expected_window_ends_at_the_lengths():
    seen = visible(3, 5, "lower_right", 2, [2], [4])
    assert seen[0, 0].tolist() == [[0, 1, 1, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("queries", "keys", "size", "causal"),
    [(1024, 1024, 128, True), (197, 197, 64, False), (1, 4096, 128, False)],
)
@pytest.mark.parametrize(
    "dtype", [pytest.param(x, marks=gpu.MARKS) for x in ("f16", "bf16")]
)
def test_the_error_is_at_most_twice_cudnn_s(dtype, queries, keys, size, causal):
    torch, rng = gpu.torch, numpy.random.default_rng(0)
    from torch.nn.attention import SDPBackend, sdpa_kernel

    peer = partial(torch.nn.functional.scaled_dot_product_attention, is_causal=causal)
    operands = [
        torch.tensor(normal(rng, (4, 8, length, size), "float32"))
        .to(getattr(torch, DTYPES[dtype]))
        .cuda()
        for length in (queries, keys, keys)
    ]
    exact = peer(*(x.double() for x in operands))
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        theirs = peer(*operands) - exact
    ours = tensorcore.attention(*operands, is_causal=causal) - exact
    for order in (2, math.inf):
        assert ours.flatten().norm(order) <= 2 * theirs.flatten().norm(order)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("step", [-3, 0.02, 0.5, 3])
@pytest.mark.parametrize("rows", [64, 128])
@each_device
def test_scores_that_rise_or_fall_from_tile_to_tile(device, rows, dtype, step):
    """The pivot lags, moves in each k-tile, and passes the limit of a single fma.

    With 128 rows, some exponentials are made before the kernel tests for that limit.
    """
    require(device, "sm_90a")
    a = Attention(1, 1, 1, 70, 400, 16, dtype=dtype, scale=1.0, lse=True)
    a = replace(a, result="f32", schedule=f"tile = [{rows}, 32, 16], split_k = 1")
    query, key = (a.values()[name] for name in ("query", "key"))
    query[..., 0], key[..., 0] = numpy.arange(70) % 3, step * numpy.arange(400)[::-1]
    a.call(query=query, key=key).execute(device)
