"""Runs products on PyTorch's tensors, in guarded buffers, and compares exactly."""

import math
from concurrent.futures import ThreadPoolExecutor

from tensorcore._ir import DTYPES
from tensorcore.tests.support.generators.gemms import align
from tensorcore.tests.support.gpu import torch

# Elements of NaN before and after each array.
_GUARD = 1024


def _nans(array, copies=1):
    length = align(array.shape[0] * array.strides[0]) + 2 * _GUARD
    return torch.full(
        (copies, length), math.nan, dtype=getattr(torch, DTYPES[array.dtype])
    )


def _inside(buffer, array, offset):
    """The array in each row of `buffer`."""
    shape, strides = (len(buffer), *array.shape), (buffer.stride(0), *array.strides)
    return buffer.as_strided(shape, strides, _GUARD + offset)


def _filled(array, offset, values, copies=1):
    buffer = _nans(array, copies)
    _inside(buffer, array, offset).copy_(torch.from_numpy(values))
    return buffer


def _fault(product):
    """What is wrong with the kernel's result, if anything."""
    function = product.compile()
    *factors, c = zip(product.arrays(), product.offsets, strict=True)
    given = product.inputs()
    inputs = [
        _inside(_filled(*place, values).cuda(), *place)[0]
        for place, values in zip(factors, given, strict=False)
    ]
    inputs += [
        x if isinstance(x, int | float) else torch.tensor(x).cuda() for x in given[2:]
    ]
    blank = _filled(*c, product.old_result(), product.runs)
    buffer = blank.cuda()
    # After a hang, the time-out shows what was launched and never finished.
    print(f"launching {product}\n", end="")
    for result in _inside(buffer, *c):
        function(*inputs, result)
    buffer = buffer.cpu()
    print(f"finished {product}\n", end="")

    got = _inside(buffer, *c)
    expected = torch.from_numpy(product.expected()).to(buffer.dtype)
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


def faults(products):
    """A report on the products that fail; empty if none does."""
    with ThreadPoolExecutor() as pool:
        outcomes = [(product, pool.submit(_fault, product)) for product in products]
    return "\n".join(
        f"{product}: {fault}"
        for product, outcome in outcomes
        if (fault := outcome.exception() or outcome.result())
    )
