"""A plain product in Triton, with no autotuning, whose compile time is the peer's."""

import torch
import triton
import triton.language as tl

_TILE, _STEP = 128, 64


@triton.jit  # type: ignore[untyped-decorator]
def _kernel(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    tile: tl.constexpr,
    step: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    columns = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    sums = tl.zeros((tile, tile), tl.float32)
    for start in range(0, k, step):
        terms = start + tl.arange(0, step)
        x = tl.load(a + rows * k + terms[None, :], rows < m)
        y = tl.load(b + columns * k + terms[:, None], columns < n)
        sums = tl.dot(x, y, sums)
    tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))


def multiply(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    """A is M x K and B is N x K, where K is a multiple of 64."""
    grid = [triton.cdiv(size, _TILE) for size in c.shape]
    _kernel[tuple(grid)](a, b, c, *c.shape, a.shape[1], _TILE, _STEP, num_warps=8)
