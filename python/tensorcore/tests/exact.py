"""Runs products on PyTorch's tensors, in guarded buffers, and compares exactly."""

import math
from concurrent.futures import ThreadPoolExecutor

from tensorcore._source import DTYPES
from tensorcore.tests.gpu import torch
from tensorcore.tests.products import align

# Elements of NaN before and after each matrix.
_GUARD = 1024


def _nans(matrix, copies=1):
    length = align(matrix.rows * matrix.stride) + 2 * _GUARD
    dtype = getattr(torch, DTYPES[matrix.dtype])
    return torch.full((copies, length), math.nan, dtype=dtype)


def _inside(buffer, matrix):
    """The matrix in each row of `buffer`."""
    shape = (len(buffer), matrix.rows, matrix.columns)
    return buffer.as_strided(shape, (buffer.stride(0), matrix.stride, 1), _GUARD)


def _upload(matrix, values):
    buffer = _nans(matrix)
    _inside(buffer, matrix).copy_(torch.from_numpy(values))
    return _inside(buffer.cuda(), matrix)[0]


def _fault(product):
    """What is wrong with the kernel's result, if anything."""
    function = product.compile()
    a, b, c = product.matrices()
    a_on_gpu, b_on_gpu = map(_upload, (a, b), product.operands())
    blank = _nans(c, product.runs)
    buffer = blank.cuda()
    # After a hang, the time-out shows what was launched and never finished.
    print(f"launching {product}\n", end="")
    for result in _inside(buffer, c):
        function(a_on_gpu, b_on_gpu, result)
    buffer = buffer.cpu()
    print(f"finished {product}\n", end="")

    got, expected = (
        _inside(buffer, c),
        torch.from_numpy(product.expected()).to(buffer.dtype),
    )
    if (wrong := got != expected).any():
        run, row, column = wrong.nonzero()[0].tolist()
        return (
            f"{int(wrong.sum())} of {wrong.numel()} elements are wrong; in run {run}, "
            f"[{row}, {column}] is {got[run, row, column].item()}, "
            f"not {expected[row, column].item()}\n{function.explanation}"
        )
    # Bits are compared, since a stray store may well write another NaN.
    got.copy_(_inside(blank, c))
    if not torch.equal(buffer.view(torch.int16), blank.view(torch.int16)):
        return f"it wrote outside the result\n{function.explanation}"
    return None


def faults(products):
    """A report on the products that fail; empty if none does."""
    with ThreadPoolExecutor() as pool:
        outcomes = [(product, pool.submit(_fault, product)) for product in products]
    return "\n".join(
        f"{product}: {fault}"
        for product, outcome in outcomes
        if (fault := outcome.exception() or outcome.result())
    )
