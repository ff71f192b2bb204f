"""`matmul`, `linear`, `conv` and `attention` as differentiable PyTorch operators.

Importing this package defines them, in `torch.ops.tensorcore`.
"""

from tensorcore._operators import attention, conv, gemm
from tensorcore._operators.operator import call

__all__ = ["attention", "call", "conv", "gemm"]
