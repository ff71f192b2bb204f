"""A simple Triton GEMM with no autotuning, which is the peer for compile time."""

import torch
import triton
import triton.language as tl

_TILE, _K_TILE = 128, 64


@triton.jit  # type: ignore[untyped-decorator]
def _kernel(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    tile: tl.constexpr,
    k_tile: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    columns = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    accumulator = tl.zeros((tile, tile), tl.float32)
    for start in range(0, k, k_tile):
        terms = start + tl.arange(0, k_tile)
        x = tl.load(a + rows * k + terms[None, :], rows < m)
        y = tl.load(b + columns * k + terms[:, None], columns < n)
        accumulator = tl.dot(x, y, accumulator)
    tl.store(c + rows * n + columns, accumulator, (rows < m) & (columns < n))


def multiply(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    """Computes C from an M x K `a` and an N x K `b`. K is a multiple of 64."""
    grid = [triton.cdiv(size, _TILE) for size in c.shape]
    _kernel[tuple(grid)](a, b, c, *c.shape, a.shape[1], _TILE, _K_TILE, num_warps=8)
