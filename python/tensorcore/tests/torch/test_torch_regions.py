"""How a graph is cut into regions, and how regions write their inputs."""

import re

import pytest

import tensorcore
from tensorcore.tests.support.torch_compile import (  # noqa: F401
    DEVICE,
    TIME_OUT,
    Compiled,
    check,
    fresh_compiler,
    left_nodes,
    partitioned,
    torch,
)

functional, bf16 = torch.nn.functional, torch.bfloat16
pytestmark = TIME_OUT


def integers(*shapes, dtype=torch.float32):
    return [torch.randint(-3, 4, shape).to(dtype) for shape in shapes]


def check_mutation(function, *inputs, **keywords):
    """Compares results and inputs with eager's, and returns the generated code."""
    from torch._inductor.utils import run_and_get_code

    copies = [torch.empty_strided(x.shape, x.stride(), dtype=x.dtype) for x in inputs]
    copies = [copy.copy_(x) for copy, x in zip(copies, inputs, strict=True)]
    got, (code,) = run_and_get_code(Compiled(function, **keywords), *inputs)
    torch.testing.assert_close((got, *inputs), (function(*copies), *copies))
    return code


def _decode(ids, at, table, w, keys, values):
    x = functional.rms_norm(table[ids], (32,), eps=1e-5)
    query, key, value = (x @ w).view(2, -1, 8, 16).transpose(1, 2).split([4, 2, 2], 1)
    keys.index_copy_(2, at, key)
    values[:, :, at] = value
    mask = torch.arange(keys.shape[2], device=DEVICE) <= at[:, None]
    repeated = (y.repeat_interleave(2, 1) for y in (keys, values))
    return functional.scaled_dot_product_attention(query, *repeated, mask)


@pytest.mark.parametrize("new", [1, 3])
def test_a_decoding_step_is_one_call_that_updates_its_cache_in_place(new):
    shapes = (9, 32), (32, 128), (2, 2, 40, 16), (2, 2, 40, 16)
    ours = [x / 8 for x in integers(*shapes, dtype=bf16)]
    theirs, ids = [x.clone() for x in ours], torch.randint(9, (2, new))
    compiled = Compiled(_decode)
    for start in (5, 5 + new):
        at, calls = torch.arange(start, start + new), tensorcore.totals()["calls"]
        got = compiled(ids, at, *ours)
        assert tensorcore.totals()["calls"] == calls + 1
        expected = _decode(ids, at, *theirs), *theirs
        torch.testing.assert_close((got, *ours), expected, atol=0.03, rtol=0.03)
    torch.compiler.reset()
    _, (launch,) = partitioned(_decode, ids, at, *ours)
    assert len(launch.translation.region.writes) == 2
    assert len(launch.translation.results) == 1


def test_old_elements_are_read_before_they_are_overwritten():
    def update(x, y, z, square):
        old, ordered = x.clone(), y.cummax(0).values
        x.copy_(y @ y)
        y.copy_(old)
        z.add_(1)
        square.copy_(square.T.clone())
        return old, ordered, z * 2, z.cummin(1).values, (z + 0).clone()

    x, y, z, square = integers(*[(8, 8)] * 4)
    check_mutation(update, x, y, z.T, square)


def test_a_result_does_not_share_memory_with_a_written_input():
    def update(x, y, at, rows):
        kept = x.index_put((at,), rows)
        x.copy_(kept * 2)
        old = y * 1
        y.fill_(3)
        return kept, old

    x, y, rows = integers((6, 8), (6, 8), (2, 8))
    check_mutation(update, x, y, torch.tensor([4, -5]), rows)


def test_inputs_may_get_one_value():
    def reset(a, b):
        a.fill_(7)
        b.fill_(7)
        return a + b

    assert "_fused_" not in check_mutation(reset, *integers((3,), (3,)))


def test_a_cache_that_inductor_also_reads_is_not_copied():
    def step(x, cache, at):
        before = cache[0].cummax(1).values[:2]
        cache[1, at] = x @ x
        return before, cache[1, :8] @ x

    code = check_mutation(step, *integers((8, 8), (2, 50, 8)), torch.arange(8))
    assert "-> tensor<2x50x8xf32>" not in code


def test_inductor_asserts_sizes_unless_our_call_checks_them_all():
    def update(x, w):
        x.add_(1)
        return (x @ w).view(2, 4, 8)

    def has_asserts(function, *inputs, **keywords):
        torch.compiler.reset()
        code = check_mutation(function, *inputs, **keywords)
        return re.search(r"^ +assert_size_stride\w*\(", code, re.MULTILINE)

    x, w = integers((8, 8), (8, 8))
    assert not has_asserts(update, x, w)
    assert has_asserts(update, x, w.T)
    assert has_asserts(lambda x, w: (x @ w).cummax(0).values, x, w)
    assert not has_asserts(update, x, w.T, options={"size_asserts": False})
    assert torch._inductor.config.size_asserts


def test_a_call_without_guards_refuses_other_sizes():
    x, w = integers((8, 8), (8, 8))
    options = {"guard_filter_fn": lambda guards: [False] * len(guards)}
    compiled = Compiled(lambda x, w: x @ w, options)
    compiled(x, w)
    with pytest.raises(tensorcore.Error, match=r"has shape \[4, 8\]"):
        compiled(x[:4], w)


def test_an_index_out_of_range_is_an_error():
    def look_up(table, ids):
        return functional.embedding(ids, table) + 1

    def store(table, ids):
        table[ids] = 1.0 + table[:2]

    for function in (look_up, store):
        with pytest.raises(tensorcore.Error, match="out of range"):  # noqa: PT012
            Compiled(function)(torch.ones(5, 8), torch.tensor([1, 5]))
            tensorcore.wait()


def test_an_integer_division_by_zero_may_be_masked():
    def divide(x, y):
        parts = x // y, x % y, x.div(y, rounding_mode="trunc"), x.fmod(y)
        return (torch.stack(parts) * (y != 0)).cumsum(0)

    x, y = torch.tensor([7, -7, 7, -7, 5]), torch.tensor([2, 2, -2, -2, 0])
    got = Compiled(divide)(x, y)
    assert torch.equal(got[:, :4], divide(x[:4], y[:4]))
    assert got[:, 4].eq(0).all()


def test_an_extreme_is_taken_unless_its_index_is_used(left_nodes):  # noqa: F811
    def extremes(x, w):
        y = x @ w
        return y.max(1).values, y.min(-1, keepdim=True).values, *(-y).max(1)

    x, w = integers((6, 8), (8, 8))
    x[0, 0] = torch.nan
    torch.testing.assert_close(Compiled(extremes)(x, w), extremes(x, w), equal_nan=True)
    assert sum("no index of an extreme" in line for line in left_nodes) == 1


def test_dropout_ends_no_region():
    def layers(x, w):
        return functional.dropout(functional.dropout(x @ w) @ w) + x

    _, launches = partitioned(layers, *integers((8, 8), (8, 8)))
    assert len(launches) == 1


def test_only_the_smallest_tensors_leave_a_region(left_nodes):  # noqa: F811
    def layers(x, w):
        # Inductor computes the widening itself, and the mask exists in no buffer.
        mask = torch.arange(8, device=DEVICE) < 5
        y = (x @ w).where(mask, 0).float().cummax(1).values
        return ((y.to(w.dtype) @ w).where(mask, 0) + (x @ w).float().sum(0)).relu()

    inputs = integers((6, 8), (8, 8), dtype=bf16)
    check(layers, *inputs)
    assert any("cummax" in line for line in left_nodes)
    torch.compiler.reset()
    _, launches = partitioned(layers, *inputs)
    assert len(launches) == 2
    for translation in (launch.translation for launch in launches):
        assert all(x.dtype != torch.bool for x in translation.inputs)


def test_equal_layers_are_compiled_once():
    def layers(x, *weights):
        for w in weights:
            x = (x @ w).relu().cummax(1).values
        return x

    _, launches = partitioned(layers, *integers((6, 8), *[(8, 8)] * 3))
    assert len(launches) == 3
    assert len({id(launch.function) for launch in launches}) == 1


def test_random_numbers_are_drawn_in_eagers_order():
    def noisy(x):
        first = torch.poisson((x @ x).abs())
        return first + torch.rand_like(x) @ x

    (x,) = integers((8, 8))
    results = []
    for function in (Compiled(noisy, {"fallback_random": True}), noisy):
        torch.manual_seed(1)
        results.append(function(x))
    torch.testing.assert_close(*results)


def test_symbolic_sizes_in_views_and_arithmetic():
    def shapes(x, w):
        length = x.shape[1]
        y = torch.cat([x[:, 1:], x[:, -1:] * length], 1) @ w
        z = functional.pad(y[:, : length // 2], (0, 0, 1, length % 3))
        at = torch.arange(length, device=DEVICE)
        return z.flatten(0, 1).mean(1), y.softmax(1) + at[:, None]

    compiled = Compiled(shapes, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for shape in [(2, 7, 5), (3, 10, 5)]:
            inputs = [x / 4 for x in integers(shape, (5, 4))]
            torch.testing.assert_close(compiled(*inputs), shapes(*inputs))
    assert compiled.ops == ["gemm"]


def test_experts():
    def experts(x, router, w):
        gates, chosen = (x @ router).float().softmax(-1).topk(2)
        chosen, order = chosen.flatten().sort(stable=True)
        ends = (chosen < torch.arange(1, 5, device=DEVICE)[:, None]).sum(1).int()
        y = torch._grouped_mm(x[order // 2], w.mT, ends) * gates.flatten()[order, None]
        return torch.empty_like(y).index_put((order,), y).view(-1, 2, 16).sum(1)

    x, w = integers((8, 8), (4, 16, 8), dtype=bf16)
    # Each token ranks the experts with no tie.
    x[:, :4] = torch.stack([torch.randperm(4) for _ in x])
    compiled, inputs = Compiled(experts), (x, torch.eye(8, 4, dtype=bf16), w)
    torch.testing.assert_close(compiled(*inputs), experts(*inputs), atol=0.1, rtol=0.02)
    assert compiled.ops == ["gemm", "grouped_gemm"]
