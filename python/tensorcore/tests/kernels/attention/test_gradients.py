"""Attention's gradients, compared with NumPy in float64."""

from dataclasses import replace
from functools import partial

import numpy
import pytest

from tensorcore._files import tool
from tensorcore.tests.support.attention_oracle import wide
from tensorcore.tests.support.generators.attention_grads import (
    NAMED,
    AttentionGrad,
    draw,
)
from tensorcore.tests.support.generators.attentions import CAP
from tensorcore.tests.support.parallel import each_case, each_device, require
from tensorcore.tests.support.processes import run

SEEDS = {"sm_90a": 24, "sm_80": 10, "sm_86": 4, "sm_90": 2}


def prepare(a, is_named):
    """Leaves out tc-run's reference where it is slow and adds little to NumPy.

    It takes several times as long as the kernels, and longer with a `scores` region.
    It is the same for every chip, but only it sees writes to the gaps of a layout.
    """
    is_small = a.batch * a.heads * a.queries * a.keys <= 4096
    is_first = is_named and a.chip == "sm_90a" and not a.edit
    return replace(a.call(), checks=is_small or is_first or bool(a.layouts))


def cases():
    for chip, seeds in SEEDS.items():
        for name, a in NAMED.items() if chip in ("sm_80", "sm_90a") else ():
            make = partial(prepare, replace(a, chip=chip), is_named=True)
            yield pytest.param(chip, make, id=f"{chip}-{name}")
        for seed in range(seeds):
            make = partial(prepare, draw(seed, chip), is_named=False)
            yield pytest.param(chip, make, id=f"{chip}-random-{seed}")


test_the_gradients_are_within_their_bounds = each_case(cases())


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
@each_device
def test_two_runs_give_the_same_bits(device, chip):
    require(device, chip)
    call = AttentionGrad(1, 2, 1, 70, 600, 16, result="f32", chip=chip).call()
    # The simulator's seed, and so its order of warps, is a hash of the source.
    first, second = (
        replace(call, source=call.source + end).run(device, check=False)[0]
        for end in ("", "\n")
    )
    assert all(map(numpy.array_equal, first, second))


@pytest.mark.parametrize("name", ["bias", "packed"])
def test_the_expansion_to_linalg_is_within_the_bounds(name, tmp_path):
    a = AttentionGrad(2, 4, 2, 11, 19, 8, corner="lower_right", dropout=0.25)
    a = replace(a, query_lengths=(11, 4), key_lengths=(7, 19), lse_grad=True)
    if name == "bias":
        a = replace(a, bias=("f32", "hqk"), bias_grad=True, edit="soft-cap")
    else:
        a = replace(a, packs=("query", "key"), sinks=True)
    call = a.call()
    (source := tmp_path / "f.mlir").write_text(call.source)
    done = run(tool("tc-opt"), source, "--tensorcore-to-linalg")
    assert done.returncode == 0, done.stderr
    assert "tensorcore.attention" not in done.stdout
    replace(call, source=done.stdout).execute("sim", check=False)


def test_the_expected_gradients_are_those_of_pytorch_in_float64():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    a = AttentionGrad(2, 4, 2, 9, 13, 8, corner="upper_left", edit="soft-cap")
    a = replace(a, bias=("f32", "bhqk"), bias_grad=True, dropout=0.25)
    a = replace(a, lse_grad=True, sinks=True)
    values = a.values()
    given = {name: torch.tensor(wide(x)) for name, x in values.items()}
    leaves = [given[x].requires_grad_() for x in ("query", "key", "value", "bias")]
    query, key, value, bias = leaves
    key, value = (x.repeat_interleave(2, 1) for x in (key, value))
    scores = CAP * ((query @ key.mT * 8**-0.5 + bias) / CAP).tanh()
    scores = scores.where(torch.ones(9, 13, dtype=torch.bool).tril(), -torch.inf)
    lse = scores.logsumexp(-1).logaddexp(given["sinks"][:, None])
    output = (scores - lse[..., None]).exp() * torch.tensor(a.kept(values)) @ value
    expected = torch.autograd.grad(
        (output, lse), leaves, (given["output_grad"], given["lse_grad"])
    )
    # The oracle takes the forward result as it is stored, which is rounded to f16.
    for ours, theirs in zip(a.call().expected, expected, strict=True):
        numpy.testing.assert_allclose(ours, theirs.numpy(), rtol=0, atol=3e-3)
