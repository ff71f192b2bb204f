"""Translates the gradient of a max pool. The pool itself stays with Inductor."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

from torch._inductor.decomposition import select_decomp_table
from torch.fx import Node

from tensorcore._ir import Scalar
from tensorcore._torch.graph.nodes import DeclinedError, aten, prims
from tensorcore._torch.graph.sizes import Size
from tensorcore._torch.importer.builder import Body, Builder
from tensorcore._torch.importer.indexing import read
from tensorcore._torch.importer.rules import Kind, rule
from tensorcore._torch.importer.scalars import cast, compute_type
from tensorcore._torch.importer.values import Tensor

# Each pixel looks at all the windows that cover it.
_MAX_WINDOWS = 4
_PIXELS = (2, 3)


@contextlib.contextmanager
def keep_gradient_whole() -> Iterator[None]:
    """Keeps later releases of Inductor from spelling the gradient with atomics.

    A table of our own would keep every graph out of PyTorch's caches.
    """
    table, op = select_decomp_table(), aten.max_pool2d_with_indices_backward.default
    hidden = {op: table.pop(op)} if op in table else {}
    try:
        yield
    finally:
        table.update(hidden)


@rule(Kind.LIGHT, prims._low_memory_max_pool_offsets_to_indices.default)
def _indices(
    b: Builder,
    node: Node,
    offsets: Tensor,
    window: Sequence[int],
    image: Sequence[Size],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> Tensor:
    if offsets.rank != 4 or len(window) != 2 or len(offsets.order) != 4:
        raise DeclinedError("it is no pool of a batch of images")

    def locate(body: Body, offset: Scalar) -> Scalar:
        offset = offset.to("i64")
        taps = [offset.apply(op, window[1]) for op in ("arith.divui", "arith.remui")]
        row, column = (
            body.index(dim).to("i64") * stride[i] - padding[i] + taps[i] * dilation[i]
            for i, dim in enumerate(_PIXELS)
        )
        return row * b.number(body, image[1], "i64") + column

    indices = b.map(locate, [offsets], offsets.shape, indexed=_PIXELS)
    b.window_offsets[indices.source] = offsets
    return indices


@rule(Kind.REDUCTION, aten.max_pool2d_with_indices_backward.default)
def _gradient(
    b: Builder,
    node: Node,
    gradient: Tensor,
    x: Tensor,
    window: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
    indices: Tensor,
) -> Tensor:
    pool, stored = node.args[-1], indices.order
    # One number stands for both dimensions, and the default stride is the window.
    window, stride, padding = (
        [*x, *x][:2] for x in (window, stride or window, padding)
    )
    if (
        pool.target is not prims._low_memory_max_pool_offsets_to_indices.default
        or list(pool.args[1]) != list(window)
        or not all(isinstance(n, int) for n in (*window, *stride, *padding))
        or set(dilation) != {1}
    ):
        raise DeclinedError("the back end takes only plain pools")
    counts = [-(-size // step) for size, step in zip(window, stride, strict=True)]
    if len(stored) != 4 or stored[-1] != 1 or counts[0] * counts[1] > _MAX_WINDOWS:
        raise DeclinedError("its channels are not last, or many windows overlap")
    # The offsets take an eighth of the memory that the indices do.
    offsets = b.window_offsets.get(indices.source)
    winners, terms = b.arrange(offsets or indices, stored), b.arrange(gradient, stored)

    def add_windows(body: Body) -> Scalar:
        at = {dim: body.index(dim) for dim in stored}
        at |= {dim: at[dim].to("i32") for dim in _PIXELS}
        total = body.constant(0, compute_type(gradient.dtype))
        # Like PyTorch, this adds the windows from the first to the last.
        for steps in itertools.product(*(range(n)[::-1] for n in counts)):
            own, taps, wins = dict(at), [], body.constant(True, "i1")
            for i, dim in enumerate(_PIXELS):
                padded = at[dim] + padding[i]
                place = padded.apply("arith.divui", stride[i]) - steps[i]
                count = b.number(body, gradient.shape[dim], "i32")
                taps.append(padded - place * stride[i])
                own[dim] = place.apply("arith.minui", count - 1)
                wins = wins.apply("arith.andi", place.compare("ult", count))
                wins = wins.apply("arith.andi", taps[i].compare("ult", window[i]))
            if offsets:
                pixel = taps[0] * window[1] + taps[1]
            else:
                pixel = at[2] * b.number(body, x.shape[3], "i32") + at[3]
            where = [own[dim] for dim in stored]
            winner = read(body, winners, where).to("i32")
            term = cast(read(body, terms, where), total.dtype)
            is_own = winner.compare("eq", wins.select(pixel, pixel.constant(-1)))
            total = is_own.select(total + term, total)
        return cast(total, gradient.dtype)

    return b.map(add_windows, [], x.shape, indexed=stored, order=stored)
