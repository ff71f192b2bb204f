"""Runs GEMMs on PyTorch's tensors, in guarded buffers, and compares them exactly."""

import math
from concurrent.futures import ThreadPoolExecutor

from tensorcore._ir import DTYPES
from tensorcore.tests.support.generators.gemms import align
from tensorcore.tests.support.gpu import torch

# This many NaNs lie before and after each array.
_GUARD = 1024


def _nans(array, copies=1):
    length = align(array.shape[0] * array.strides[0]) + 2 * _GUARD
    return torch.full(
        (copies, length), math.nan, dtype=getattr(torch, DTYPES[array.dtype])
    )


def _inside(buffer, array, offset):
    """Returns a view of the array that lies in each row of `buffer`."""
    shape, strides = (len(buffer), *array.shape), (buffer.stride(0), *array.strides)
    return buffer.as_strided(shape, strides, _GUARD + offset)


def _filled(array, offset, values, copies=1):
    buffer = _nans(array, copies)
    _inside(buffer, array, offset).copy_(torch.from_numpy(values))
    return buffer


def _fault(gemm):
    """Returns what is wrong with the kernel's result, or None."""
    function = gemm.compile()
    *operands, c = zip(gemm.arrays(), gemm.offsets, strict=True)
    given = gemm.inputs()
    inputs = [
        _inside(_filled(*place, values).cuda(), *place)[0]
        for place, values in zip(operands, given, strict=False)
    ]
    inputs += [
        x if isinstance(x, int | float) else torch.tensor(x).cuda() for x in given[2:]
    ]
    blank = _filled(*c, gemm.old_result(), gemm.runs)
    buffer = blank.cuda()
    # After a hang, the output shows which GEMM was launched and never finished.
    print(f"launching {gemm}\n", end="")
    for result in _inside(buffer, *c):
        function(*inputs, result)
    buffer = buffer.cpu()
    print(f"finished {gemm}\n", end="")

    got = _inside(buffer, *c)
    expected = torch.from_numpy(gemm.expected()).to(buffer.dtype)
    if (wrong := got != expected).any():
        run, *at = wrong.nonzero()[0].tolist()
        return (
            f"{int(wrong.sum())} of {wrong.numel()} elements are wrong; in run {run}, "
            f"{at} is {got[run, *at].item()}, "
            f"not {expected[*at].item()}\n{function.explanation}"
        )
    # Bits are compared, since a stray store may well write another NaN.
    got.copy_(_inside(blank, *c))
    if not torch.equal(buffer.view(torch.int16), blank.view(torch.int16)):
        return f"it wrote outside the result\n{function.explanation}"
    return None


def faults(gemms):
    """Returns a report on the GEMMs that fail, which is empty if none does."""
    with ThreadPoolExecutor() as pool:
        outcomes = [(gemm, pool.submit(_fault, gemm)) for gemm in gemms]
    return "\n".join(
        f"{gemm}: {fault}"
        for gemm, outcome in outcomes
        if (fault := outcome.exception() or outcome.result())
    )
