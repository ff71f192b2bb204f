"""Single ops under `torch.compile`: which are taken, which fuse, and their results."""

import math

import pytest

from tensorcore.tests.support.torch_compile import (  # noqa: F401
    TIME_OUT,
    Compiled,
    assert_as_close,
    check,
    check_model,
    exact_convolutions,
    fresh_compiler,
    partitioned,
    torch,
)

nn, functional = torch.nn, torch.nn.functional
bf16, e4m3 = torch.bfloat16, torch.float8_e4m3fn
pytestmark = [TIME_OUT, pytest.mark.usefixtures("exact_convolutions")]


def normal(*shapes, dtype=bf16):
    return [torch.randn(shape).to(dtype) for shape in shapes]


@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.float32, torch.float64], ids=str
)
def test_gemms(dtype):
    def gemms(a, b, c, row):
        return (
            a[0] @ b[1].T,
            torch.addmm(row, a[1], b[0].T, beta=0.5, alpha=-2),
            a.mT @ a,
            torch.baddbmm(c, a, b.mT),
            torch.baddbmm(c * math.nan, a, b[:1].expand(3, -1, -1).mT, beta=0),
        )

    shapes = (3, 9, 20), (3, 24, 20), (3, 9, 1), (24,)
    assert check(gemms, *normal(*shapes, dtype=dtype)).taken == ["gemm"] * 5


def test_operands_are_read_where_they_lie():
    def views(x, w):
        return x[1::2, 3:19] @ w.T, x[:1, :16].expand(5, 16) @ w.T[:, :1]

    compiled = check(views, *normal((12, 21), (8, 16)))
    assert compiled.taken == ["gemm"] * 2


ACTIVATIONS = {
    "gelu": lambda y: functional.gelu(y) + functional.gelu(y, approximate="tanh"),
    "silu": lambda y: functional.silu(y) * y.sigmoid(),
    "leaky_relu": lambda y: functional.leaky_relu(y, 0.1) - y.relu() ** 2,
    "hardswish": lambda y: functional.hardswish(y) + functional.relu6(y),
    "elu": lambda y: functional.elu(y) + functional.softplus(y),
    "rsqrt": lambda y: (y.abs() + 1).rsqrt().log() / torch.maximum(y, y * y + 1).sqrt(),
    "where": lambda y: torch.where((y > 0) & ~(y >= 50), y, 0).sub(y, alpha=3),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_fuse(name):
    def layer(x, w, bias):
        return ACTIVATIONS[name](functional.linear(x, w, bias))

    inputs = normal((2, 5, 8), (16, 8), (16,), dtype=torch.float32)
    compiled = check(layer, *inputs)
    (taken,) = compiled.taken
    assert name in taken


def test_infinities_and_nans_pass_through():
    def masked(x, w, mask):
        return (x @ w).relu().masked_fill(mask, -math.inf)

    x, w = torch.ones(4, 8), torch.ones(8, 8)
    x[0, 0], x[1, 0] = math.nan, math.inf
    compiled, mask = Compiled(masked), torch.eye(4, 8, dtype=torch.bool)
    got = compiled(x, w, mask)
    torch.testing.assert_close(got, masked(x, w, mask), equal_nan=True)
    assert compiled.taken == ["gemm, with relu, masked_fill"]


def test_a_cast_rounds():
    x, w = torch.full((4, 2), 128.5), torch.ones(2, 8)
    compiled = Compiled(lambda x, w: (x @ w).to(bf16) - 256)
    assert compiled(x, w).eq(0).all()
    assert compiled.taken == ["gemm, with cast, sub"]


def test_casts_to_fp8_saturate_and_others_overflow():
    e5m2, f16 = torch.float8_e5m2, torch.float16

    def casts(x, w):
        y, z = x @ w, w @ x.T
        return y.to(e4m3), y.to(e5m2), y.to(f16), z.to(e4m3).float() + 1

    numbers = [1e6, -1e6, 470, 62000, math.inf, -math.inf, math.nan, 1.1]
    x, w = torch.tensor(numbers)[:, None].repeat(1, 8) / 8, torch.ones(8, 8)
    compiled = Compiled(casts)
    *got, widened = compiled(x, w)
    # The first two rows are what Inductor's own kernels give on a GPU.
    expected = [
        [448, -448, 448, 448, 448, -448, math.nan, 1.125],
        [57344, -57344, 448, 57344, 57344, -57344, math.nan, 1],
        [math.inf, -math.inf, 470, 62016, math.inf, -math.inf, math.nan, 1.099609375],
    ]
    columns = torch.stack([y.float()[:, 0] for y in (*got, widened.T - 1)])
    right = torch.tensor([*expected, expected[0]])
    torch.testing.assert_close(columns, right, rtol=0, atol=0, equal_nan=True)
    assert len(compiled.taken) == 2


def test_comparisons_see_rounded_values():
    def rounding(x, w):
        y = x @ w
        return torch.where(y == 256, 1.0, y.float() * 0).to(torch.float16)

    # The accumulator is 257, which bf16 rounds to 256.
    x, w = torch.tensor([[256.0, 1]] * 4, dtype=bf16), torch.ones(2, 8, dtype=bf16)
    compiled = Compiled(rounding)
    assert compiled(x, w).eq(1).all()


def test_neighbors_through_views():
    def heads(x, w, scale, residual):
        y = (x @ w).view(3, 5, 2, 8).permute(0, 2, 1, 3)
        return y * scale + residual

    inputs = normal((3, 5, 8), (8, 16), (2, 1, 8), (3, 2, 5, 8))
    assert check(heads, *inputs).ops == ["gemm"]


def test_several_results():
    def both(x, w):
        y = x @ w
        return y, y.view(-1), y.float().tanh(), y.relu(), y.sigmoid()

    assert check(both, *normal((6, 8), (8, 16))).ops == ["gemm"]


def test_a_result_that_nothing_reads_still_has_a_buffer():
    def wasteful(x, w):
        y = x @ w
        return y.relu(), functional.pad(y.tanh()[:0], (0, 0, 1, 1), value=1)

    _, (launch,) = partitioned(wasteful, *normal((6, 8), (8, 16)))
    assert len(launch.translation.results) == 2
    check(wasteful, *normal((6, 8), (8, 16)))


def test_gemms_that_read_each_other():
    def crossed(x, v, w):
        y, z = x @ v, x @ w
        return y * z.relu(), (z + y.tanh()) @ v + y

    assert len(check(crossed, *normal((6, 8), (8, 8), (8, 8))).taken) == 3


def test_a_gated_gemm_with_stacked_weights():
    def gated(x, w, bias):
        gate, up = functional.linear(x, w, bias).chunk(2, -1)
        return functional.silu(gate) * up

    compiled = check(gated, *normal((2, 5, 8), (32, 8), (32,)))
    assert compiled.ops == ["gemm"]


def test_mutated_arguments():
    def update(x, w, total):
        total += x @ w
        x.copy_(x @ w)
        w.mul_(2)
        return x @ w

    ours = [x.round() for x in normal((6, 8), (8, 8), (6, 8), dtype=torch.float32)]
    theirs, compiled = [x.clone() for x in ours], Compiled(update)
    assert torch.equal(compiled(*ours), update(*theirs))
    assert all(map(torch.equal, ours, theirs))
    assert compiled.taken
    assert not compiled.left


def test_results_have_eagers_strides():
    def strided(x, w):
        y = functional.conv2d(x, w).relu()
        return y, (y + 1).as_strided((4, 4), (5, 2))

    inputs = normal((2, 8, 5, 5), (8, 8, 3, 3))
    got = check(strided, *inputs)(*inputs)
    assert got[0].stride() == strided(*inputs)[0].stride()


def test_branches():
    def branch(x, w):
        return torch.cond(x.sum() > 0, lambda: (x @ w).relu(), lambda: x @ -w)

    x, w = normal((6, 8), (8, 8))
    for sign in (1, -1):
        assert sorted(check(branch, sign * x, w).taken) == ["gemm", "gemm, with relu"]


CONVOLUTIONS = {
    "1d": (lambda: nn.Conv1d(8, 16, 3, padding=2, dilation=2), (2, 8, 9)),
    "grouped": (lambda: nn.Conv2d(8, 16, 3, (2, 1), 1, groups=2), (2, 8, 6, 5)),
    "depthwise": (lambda: nn.Conv2d(8, 8, 3, groups=8), (1, 8, 5, 5)),
    "3d": (lambda: nn.Conv3d(4, 8, (1, 2, 3)), (2, 4, 3, 4, 5)),
    "transposed": (lambda: nn.ConvTranspose2d(8, 4, 3, 2, 1, 1, 2), (2, 8, 4, 3)),
}


@pytest.mark.parametrize("kind", CONVOLUTIONS)
def test_convolutions_and_their_gradients(kind):
    make, shape = CONVOLUTIONS[kind]
    # The first layer makes the image's gradient necessary. It has a slope for each
    # channel, since eager's error in a single slope's gradient can be near zero by
    # chance.
    model = nn.Sequential(nn.PReLU(shape[1]), make(), nn.Tanh())
    compiled = check_model(model, [torch.randn(shape)], training=True)
    ops = sorted(taken.partition(",")[0] for taken in compiled.taken)
    assert ops == ["conv", "conv_data_grad", "conv_filter_grad"]


@pytest.mark.parametrize(
    ("scale_a", "scale_b", "result"),
    [((), (), torch.float32), ((16, 1), (1, 32), bf16), ((), (), e4m3)],
    ids=["tensors", "rows", "fp8"],
)
def test_scaled_gemms(scale_a, scale_b, result):
    def scaled(a, b, of_a, of_b, bias):
        return torch._scaled_mm(a, b.T, of_a, of_b, bias, out_dtype=result)

    a, b = (torch.randint(-4, 5, shape).to(e4m3) for shape in [(16, 64), (32, 64)])
    of_a, of_b = (2.0 ** torch.randint(1, 3, shape) for shape in (scale_a, scale_b))
    bias = torch.arange(32, dtype=bf16)
    exact = (a.float() * of_a) @ (b.float().T * of_b) + bias
    largest, compiled = torch.finfo(result).max, Compiled(scaled)
    got = compiled(a, b, of_a, of_b, bias)
    assert torch.equal(got.float(), exact.clamp(-largest, largest).to(result).float())
    assert compiled.taken == ["gemm"]


def test_a_scaled_gemm_s_bias_in_a_column_is_left():
    def scaled(a, scale, bias):
        return torch._scaled_mm(a, a.T, scale, scale, bias, out_dtype=bf16)

    a, bias = torch.ones(16, 32).to(e4m3), torch.arange(16, dtype=bf16)[:, None]
    compiled = Compiled(scaled)
    inputs = a, torch.ones(()), bias
    assert torch.equal(compiled(*inputs), scaled(*inputs))
    assert compiled.left == ["its bias is no row"]


def test_an_addend_that_beta_drops_may_be_a_gemm():
    def dropped(x, w, bias):
        return torch.addmm(functional.linear(x, w, bias), x, w, beta=0)

    x, bias = torch.ones(8, 8, dtype=bf16), torch.ones(8, dtype=bf16)
    assert Compiled(dropped)(x, x + 1, bias).eq(16).all()


def test_scales_for_blocks():
    def scaled(a, b, of_a, of_b):
        return torch._scaled_mm(a, b.T, of_a.T, of_b.T, out_dtype=torch.float32)

    a, b = (torch.randint(-2, 3, (rows, 256)).to(e4m3) for rows in (16, 128))
    of_a, of_b = (2.0 ** torch.randint(4, shape) for shape in [(2, 16), (1, 2)])
    wide_a = a.float() * of_a.T.repeat_interleave(128, 1)
    wide_b = b.float() * of_b.repeat_interleave(128, 1)
    compiled = Compiled(scaled)
    assert torch.equal(compiled(a, b, of_a, of_b), wide_a @ wide_b.T)
    assert compiled.taken == ["gemm"]


def test_symbolic_sizes_need_no_second_compile():
    def layer(x, w, residual):
        return functional.gelu(x @ w) + residual, x @ x.mT

    compiled = Compiled(layer, dynamic=True)
    for batch, length, k, n in [(2, 5, 8, 16), (3, 7, 24, 9)]:
        inputs = normal((batch, length, k), (k, n), (batch, length, n))
        exact = layer(*(x.double() for x in inputs))
        assert_as_close(compiled(*inputs), layer(*inputs), exact, bf16)
    assert compiled.ops == ["gemm", "gemm"]


def test_symbolic_images_need_no_second_compile():
    model = nn.Sequential(nn.Conv2d(8, 16, 3, 2, 1), nn.ReLU()).to(bf16)
    images = normal((2, 8, 5, 7), (3, 8, 9, 6))
    assert check_model(model, images, dynamic=True).taken == ["conv, with relu"]


@pytest.mark.filterwarnings("ignore:.*complex operators")
def test_what_is_not_ours_stays_with_pytorch():
    def others(x, z):
        return x[:0] @ x, z @ z

    inputs = *normal((8, 8)), torch.randint(9, (8, 8)) * 1j
    compiled = Compiled(others)
    assert all(map(torch.equal, compiled(*inputs), others(*inputs)))
    assert not compiled.taken
    assert "its type is torch.complex64" in compiled.left


def test_what_the_compiler_refuses_stays_with_pytorch():
    options = {"chip": "sm_70", "require_tensor_cores": True}
    compiled = check(lambda x: (x @ x).relu(), *normal((8, 8)), options=options)
    (reason,) = compiled.left
    assert reason.startswith("the compiler refuses it: ")
    assert "no tensor-core kernel" in reason
