"""Scans, scatters and sorts as torch-mlir and IREE write them."""

from collections.abc import Sequence

from tensorcore._ir.types import is_float

# A size of None is dynamic.
Shape = Sequence[int | None]

TORCH, IREE = "tm_tensor", "iree_linalg_ext"


def tensor(shape: Shape, dtype: str) -> str:
    sizes = "".join("?x" if size is None else f"{size}x" for size in shape)
    return f"tensor<{sizes}{dtype}>"


def _empty(name: str, like: str, shape: Shape, dtype: str, without: int = -1) -> str:
    """Defines a tensor with the sizes of `%x`, apart from dimension `without`."""
    lines, sizes = [], []
    for dim, size in enumerate(shape):
        if size is None and dim != without:
            sizes.append(f"{name}_{dim}")
            lines.append(f"{name}_c{dim} = arith.constant {dim} : index")
            lines.append(f"{sizes[-1]} = tensor.dim %x, {name}_c{dim} : {like}")
    kept = tensor([size for dim, size in enumerate(shape) if dim != without], dtype)
    return "\n".join([*lines, f"{name} = tensor.empty({', '.join(sizes)}) : {kept}"])


def add(dtype: str) -> str:
    """Returns a body that sets `%r` to the sum of `%a` and `%b`."""
    return f"%r = arith.add{'f' if is_float(dtype) else 'i'} %a, %b : {dtype}"


def scan(
    shape: Shape,
    dtype: str,
    dim: int,
    *,
    body: str = "",
    start: float | None = None,
    dialect: str = TORCH,
) -> str:
    """Returns running totals, which are exclusive if they have a `start`."""
    whole = tensor(shape, dtype)
    last = tensor([*shape[:dim], *shape[dim + 1 :]], dtype)
    first = (float if is_float(dtype) else int)(start or 0)
    return f"""
func.func @scan(%x: {whole}) -> {whole} {{
  {_empty("%out", whole, shape, dtype)}
  {_empty("%empty", whole, shape, dtype, without=dim)}
  %start = arith.constant {first} : {dtype}
  %first = linalg.fill ins(%start : {dtype}) outs(%empty : {last}) -> {last}
  %y:2 = {dialect}.scan dimension({dim}) inclusive({str(start is None).lower()})
      ins(%x : {whole}) outs(%out, %first : {whole}, {last}) {{
  ^bb0(%a: {dtype}, %b: {dtype}):
    {body or add(dtype)}
    {dialect}.yield %r : {dtype}
  }} -> {whole}, {last}
  return %y#0 : {whole}
}}"""


def scatter(
    shape: Shape,
    count: int | None,
    dtype: str,
    *,
    body: str = "",
    unique: bool = False,
    in_place: bool = False,
    dialect: str = TORCH,
) -> str:
    """Returns `%x` with `count` of its rows updated.

    A `body` combines the update `%a` with the old element `%b` into `%r`. With
    `in_place`, the last argument is a memref that stands for `%x` and the result.
    """
    whole, indices = tensor(shape, dtype), tensor([count, 1], "i64")
    updates = tensor([count, *[1] * (dialect == TORCH), *shape[1:]], dtype)
    clause = "{dimension_map = array<i64: 0>}"
    given, memref = f"%at: {indices}, %updates: {updates}", "memref" + whole[6:]
    head, tail = f"(%x: {whole}, {given}) -> {whole} {{", f"return %y : {whole}"
    if in_place:
        head = f"""({given}, %m: {memref}) {{
  %x = bufferization.to_tensor %m restrict writable : {memref} to {whole}"""
        tail = f"""bufferization.materialize_in_destination %y in writable %m
      : ({whole}, {memref}) -> ()
  return"""
    return f"""
func.func @scatter{head}
  %y = {dialect}.scatter {clause if dialect == TORCH else "dimension_map = [0]"}
      unique_indices({str(unique).lower()})
      ins(%updates, %at : {updates}, {indices}) outs(%x : {whole}) {{
  ^bb0(%a: {dtype}, %b: {dtype}):
    {body}
    {dialect}.yield {"%r" if body else "%a"} : {dtype}
  }} -> {whole}
  {tail}
}}"""


def sort(
    shape: Shape,
    dtype: str,
    dim: int,
    *,
    descending: bool = False,
    body: str = "",
    keep: int | None = None,
    dialect: str = TORCH,
) -> str:
    """Returns sorted values and their indices, or only the first `keep` of them.

    A `body` sets `%r` to whether `%a` comes before `%b`.
    """
    types = [tensor(shape, each) for each in (dtype, "i64")]
    order = "ge" if descending else "le"
    compare = f"cmpf o{order}" if is_float(dtype) else f"cmpi s{order}"
    results, kept, slices = "%y#0, %y#1", types, ""
    if keep is not None:
        sizes = [*shape[:dim], keep, *shape[dim + 1 :]]
        results, kept = "%k0, %k1", [tensor(sizes, each) for each in (dtype, "i64")]
        spelled = ", ".join(str(size or f"%empty_{i}") for i, size in enumerate(sizes))
        slices = "\n".join(
            f"%k{i} = tensor.extract_slice %y#{i}{[0] * len(shape)} [{spelled}] "
            f"{[1] * len(shape)} : {types[i]} to {kept[i]}"
            for i in range(2)
        )
    return f"""
func.func @sort(%x: {types[0]}) -> ({", ".join(kept)}) {{
  {_empty("%empty", types[0], shape, "i64")}
  %iota = linalg.map outs(%empty : {types[1]}) (%old: i64) {{
    %index = linalg.index {dim} : index
    %wide = arith.index_cast %index : index to i64
    linalg.yield %wide : i64
  }}
  %y:2 = {dialect}.sort dimension({dim}) outs(%x, %iota : {", ".join(types)}) {{
  ^bb0(%a: {dtype}, %b: {dtype}, %i: i64, %j: i64):
    {body or f"%r = arith.{compare}, %a, %b : {dtype}"}
    {dialect}.yield %r : i1
  }} -> {", ".join(types)}
  {slices}
  return {results} : {", ".join(kept)}
}}"""
