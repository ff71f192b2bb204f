"""No op of a compiled model can tell our layouts from eager PyTorch's."""

import re

import pytest

from tensorcore.tests.support.torch_compile import (  # noqa: F401
    TIME_OUT,
    Compiled,
    exact_convolutions,
    fresh_compiler,
    torch,
)

conv1d, conv2d = torch.nn.functional.conv1d, torch.nn.functional.conv2d
pytestmark = [TIME_OUT, pytest.mark.usefixtures("exact_convolutions")]


def integers(*shapes):
    return [torch.randint(-3, 4, shape).float() for shape in shapes]


def check_exactly(function, *inputs, **keywords):
    compiled = Compiled(function, **keywords)
    got = compiled(*inputs)
    torch.testing.assert_close(got, function(*inputs), rtol=0, atol=0)
    assert compiled.taken
    return got


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_index_of_an_extreme_counts_in_logical_order(dynamic):
    def search(x, w):
        # No epilogue takes a sine, and the convolution chooses the layout of `image`.
        image = x * 2
        y = conv1d(image, w)
        return y.argmax(), y.sin().argmin(keepdim=True), image.argmin(), y.argmax(1)

    x, w = torch.zeros(2, 8, 6), torch.eye(8)[:, :, None]
    x[0, 2, 1], x[1, 3, 4] = 0.5, -0.5
    torch._dynamo.maybe_mark_dynamic(x, [2] * dynamic)
    assert check_exactly(search, x, w)[0] == 13


@pytest.mark.filterwarnings("ignore:.*complex operators")
def test_views_as_types_of_another_width():
    def reinterpret(x, w, a, c):
        y = conv1d(x, w)
        return (
            y.view(torch.uint8),
            (y + 1).sign()[1].view(torch.complex64).real + 1,
            torch.view_as_complex((y * 2).view(2, 8, 2, 2)).imag + 1,
            torch.complex(y - 1, y).view(torch.float32) + 1,
            (c + (a @ a.T).T).view(torch.int16),
        )

    check_exactly(reinterpret, *integers((2, 8, 6), (8, 8, 3), (8, 16), (8, 8)))


def test_offsets_into_storage():
    def address(x, w):
        y = conv1d(x, w)
        return (
            y[1:].as_strided((3, 4), (5, 2), 7) + 1,
            (y + 1).transpose(1, 2).as_strided((3, 4), (5, 2)) + 1,
            torch.as_strided_scatter(y * 2, x[0, :3, :4], (3, 4), (9, 2), 3),
            torch.ops.aten.resize(y - 1, (5, 3)) + 1,
        )

    check_exactly(address, *integers((2, 8, 6), (8, 8, 3)))


def test_a_backward_graph_addresses_saved_tensors_as_the_forward_did():
    def loss(x, w):
        y = conv2d(x, w).relu()
        window = y.as_strided((3, 4), (9, 2))
        return (window * window).sum() + (y * y).sum()

    x, w = integers((2, 8, 3, 3), (8, 8, 1, 1))
    w.requires_grad_()
    got, eager = (torch.autograd.grad(f(x, w), w) for f in (Compiled(loss), loss))
    assert torch.equal(*got, *eager)


def test_outputs_that_are_views_have_eagers_strides_and_share_storage():
    def views(x, w):
        y = conv2d(x, w)
        return y[1], y[:, ::2], y.transpose(2, 3), y[:1].expand(3, -1, -1, -1)

    inputs = integers((2, 8, 3, 4), (8, 8, 1, 1))
    got, eager = check_exactly(views, *inputs), views(*inputs)
    for ours, theirs in zip(got, eager, strict=True):
        assert ours.stride() == theirs.stride()
        assert ours.storage_offset() == theirs.storage_offset()
    got[2].fill_(9)
    assert all(view.eq(9).all() for view in got)


def test_a_pin_neither_shares_a_copy_nor_copies_a_cache():
    from torch._inductor.utils import run_and_get_code

    def step(x, cache, at):
        cache[at] = x @ x
        return x.clone().view(torch.uint8), x.clone()[1:], cache.view(torch.int16) + 1

    x, cache = integers((8, 8), (50, 8))
    kept, expected, at = x.clone(), cache.clone(), torch.arange(8)
    got, (code,) = run_and_get_code(Compiled(step), x, cache, at)
    torch.testing.assert_close((got, cache), (step(x, expected, at), expected))
    for copy in got[:2]:
        copy.zero_()
    assert torch.equal(x, kept)
    assert not re.search(r"empty_strided_\w+\(\(50, 8\).*float32", code)


def test_subgraphs_and_custom_ops_get_eagers_layout():
    @torch.library.custom_op("tensorcore_tests::first", mutates_args=())
    def first(y: torch.Tensor) -> torch.Tensor:
        return y.as_strided((5,), (1,)).clone()

    first.register_fake(lambda y: y.new_empty(5))

    def model(x, w, flag):
        y, z, v = (conv1d(x + shift, w) for shift in range(3))
        looped = torch.while_loop(
            lambda step, v: step < 2,
            lambda step, v: (step + 1, conv1d(v, w, padding=1)),
            (flag.int(), v),
        )
        return first(y), torch.cond(flag, lambda: z + 1, lambda: z * 2), looped

    check_exactly(model, *integers((2, 8, 6), (8, 8, 3)), torch.tensor(True))
