"""Measures the error of a GEMM on a GPU against float64."""

from collections.abc import Callable
from typing import Any

DATA = ("normal", "positive", "wide")


def draw(kind: str, rows: int, k: int) -> Any:
    """Draws a random matrix. "wide" data has magnitudes from 2^-20 to 2^20."""
    import torch

    x = torch.randn(rows, k, device="cuda")
    if kind == "wide":
        return x * torch.exp2(torch.rand_like(x) * 40 - 20)
    return x.abs() if kind == "positive" else x


def error(multiply: Callable[[Any, Any], Any], a: Any, b: Any) -> float:
    """Returns the norm of the error of `a @ b.T`, relative to the exact result's."""
    exact = a.double() @ b.double().mT
    return float((multiply(a, b) - exact).norm() / exact.norm())
