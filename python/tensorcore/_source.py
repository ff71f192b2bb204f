"""The MLIR of single ops, for the benchmarks and the tests."""

from dataclasses import dataclass

# From MLIR's names for element types to those of array libraries.
DTYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32"}


@dataclass(frozen=True)
class Matrix:
    """A matrix as it is stored: a memref if it has a row stride, else a tensor."""

    rows: int
    columns: int
    dtype: str
    stride: int | None = None

    def __str__(self) -> str:
        shape = f"{self.rows}x{self.columns}x{self.dtype}"
        if self.stride is None:
            return f"tensor<{shape}>"
        return f"memref<{shape}, strided<[{self.stride}, 1]>>"


def stored_shapes(m: int, n: int, k: int, layout: str) -> list[tuple[int, int]]:
    """The shapes of A, B and C. `layout` has N or T (transposed) for A and for B."""
    a = (k, m) if layout[0] == "T" else (m, k)
    b = (n, k) if layout[1] == "T" else (k, n)
    return [a, b, (m, n)]


def gemm_source(
    a: Matrix, b: Matrix, c: Matrix, layout: str, schedule: str = ""
) -> str:
    """A function of one GEMM. `schedule` is the fields to pin: "stages = 4"."""
    attributes = [
        f"transpose_{name}"
        for name, letter in zip("ab", layout, strict=True)
        if letter == "T"
    ]
    if schedule:
        attributes.append(f"schedule = #tensorcore.schedule<{schedule}>")
    op = f"""tensorcore.gemm {{{", ".join(attributes)}}}
    ins(%a, %b : {a}, {b}) outs(%c : {c})"""
    if c.stride is not None:
        return f"""func.func @gemm(%a: {a}, %b: {b}, %c: {c}) {{
  {op}
  return
}}
"""
    return f"""func.func @gemm(%a: {a}, %b: {b}) -> {c} {{
  %c = tensor.empty() : {c}
  %result = {op} -> {c}
  return %result : {c}
}}
"""
