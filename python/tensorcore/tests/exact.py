"""Products of small integers, compared exactly, in buffers that are guarded."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import tensorcore
from tensorcore._source import DTYPES, Matrix, gemm_source, stored_shapes
from tensorcore.tests.gpu import integers, torch

LAYOUTS = ("NN", "NT", "TN", "TT")

# Elements of NaN before and after each matrix.
_GUARD = 1024


def _align(elements):
    return -(-elements // 8) * 8


@dataclass(frozen=True)
class Product:
    m: int
    n: int
    k: int
    layout: str = "NT"
    dtype: str = "f16"
    result: str = "f32"
    schedule: str = ""
    # Elements between the rows of A and B, beyond what aligns them.
    operand_gap: int = 0
    result_gap: int = 0
    runs: int = 1

    def matrices(self):
        a, b, c = stored_shapes(self.m, self.n, self.k, self.layout)
        return [
            *(Matrix(*s, self.dtype, _align(s[1]) + self.operand_gap) for s in (a, b)),
            Matrix(*c, self.result, self.n + self.result_gap),
        ]

    def compile(self):
        source = gemm_source(*self.matrices(), self.layout, self.schedule)
        return tensorcore.compile(source)


def _nans(matrix, copies=1):
    length = _align(matrix.rows * matrix.stride) + 2 * _GUARD
    dtype = getattr(torch, DTYPES[matrix.dtype])
    return torch.full((copies, length), math.nan, dtype=dtype)


def _inside(buffer, matrix):
    """The matrix in each row of `buffer`."""
    shape = (len(buffer), matrix.rows, matrix.columns)
    return buffer.as_strided(shape, (buffer.stride(0), matrix.stride, 1), _GUARD)


def _operand(matrix, letter, seed):
    """The factor on the host, and its stored form on the GPU."""
    buffer = _nans(matrix)
    values = integers((matrix.rows, matrix.columns), torch.float32, seed)
    _inside(buffer, matrix).copy_(values)
    return values.T if letter == "T" else values, _inside(buffer.cuda(), matrix)[0]


def _fault(product):
    """What is wrong with the kernel's result, if anything."""
    function = product.compile()
    a, b, c = product.matrices()
    lhs, a_on_gpu = _operand(a, product.layout[0], seed=1)
    rhs, b_on_gpu = _operand(b, product.layout[1], seed=2)
    blank = _nans(c, product.runs)
    buffer = blank.cuda()
    # After a hang, the time-out shows what was launched and never finished.
    print(f"launching {product}\n", end="")
    for result in _inside(buffer, c):
        function(a_on_gpu, b_on_gpu, result)
    buffer = buffer.cpu()
    print(f"finished {product}\n", end="")

    got, expected = _inside(buffer, c), (lhs @ rhs).to(buffer.dtype)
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
