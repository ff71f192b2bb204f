"""Builds the MLIR of functions that call one function several times."""

import re

EPSILON = 1e-5

_SIGNATURE = re.compile(r"func\.func (@\w+)\((.*?)\) -> \(?(tensor<[^>]*>)", re.DOTALL)


def _norm_source(rows: str) -> str:
    """Returns an RMS norm of the tensor type `rows`, with Llama's two roundings.

    It passes on any NaN in a column of an earlier result, and so must follow that.
    """
    m, k, dtype = rows.removeprefix("tensor<").removesuffix(">").split("x")
    sums, weights = f"tensor<{m}xf32>", f"tensor<{k}x{dtype}>"
    earlier = f"tensor<{m}x{dtype}>"
    both, row, column = (f"affine_map<(m, k) -> ({to})>" for to in ("m, k", "m", "k"))
    return f"""func.func private @norm(%x: {rows}, %w: {weights}, %e: {earlier})
    -> {rows} {{
  %zero = arith.constant 0.0 : f32
  %count = arith.constant {k}.0 : f32
  %epsilon = arith.constant {EPSILON:.1e} : f32
  %0 = tensor.empty() : {sums}
  %1 = linalg.fill ins(%zero : f32) outs(%0 : {sums}) -> {sums}
  %2 = linalg.generic {{indexing_maps = [{both}, {row}],
                        iterator_types = ["parallel", "reduction"]}}
      ins(%x : {rows}) outs(%1 : {sums}) {{
    ^bb0(%in: {dtype}, %sum: f32):
      %wide = arith.extf %in : {dtype} to f32
      %square = arith.mulf %wide, %wide : f32
      %next = arith.addf %square, %sum : f32
      linalg.yield %next : f32
  }} -> {sums}
  %3 = tensor.empty() : {rows}
  %4 = linalg.generic {{indexing_maps = [{both}, {row}, {column}, {row}, {both}],
                        iterator_types = ["parallel", "parallel"]}}
      ins(%x, %2, %w, %e : {rows}, {sums}, {weights}, {earlier})
      outs(%3 : {rows}) {{
    ^bb0(%in: {dtype}, %sum: f32, %weight: {dtype}, %last: {dtype}, %old: {dtype}):
      %wide = arith.extf %in : {dtype} to f32
      %mean = arith.divf %sum, %count fastmath<afn> : f32
      %nan = arith.extf %last : {dtype} to f32
      %isNaN = arith.cmpf uno, %nan, %nan : f32
      %floor = arith.select %isNaN, %nan, %epsilon : f32
      %safe = arith.addf %mean, %floor : f32
      %scale = math.rsqrt %safe fastmath<afn> : f32
      %scaled = arith.mulf %wide, %scale : f32
      %unit = arith.truncf %scaled : f32 to {dtype}
      %result = arith.mulf %unit, %weight : {dtype}
      linalg.yield %result : {dtype}
  }} -> {rows}
  return %4 : {rows}
}}
"""


def chain_source(link: str, count: int, *, normed: bool = False) -> str:
    """Returns a function that calls `link`, a function of tensors, `count` times.

    It takes each call's arguments in turn, and returns all their results. If `normed`,
    each call's first argument goes through an RMS norm, whose weights come last.
    """
    signature = _SIGNATURE.search(link)
    assert signature
    name, result = signature[1], signature[3]
    types = re.findall(r"tensor<[^>]*>", signature[2])
    weights = re.sub(r"<\d+x", "<", types[0], count=1)
    rows = int(types[0].removeprefix("tensor<").partition("x")[0])
    column = re.sub(r"x\d+x", "x", types[0], count=1)
    parameters: list[str] = []
    lines: list[str] = []
    for call in range(count):
        names = [f"%in{call}_{index}" for index in range(len(types))]
        parameters += map(": ".join, zip(names, types, strict=True))
        if normed:
            parameters.append(f"%w{call}: {weights}")
            last, kind = (f"%out{call - 1}", result) if call else (names[0], types[0])
            lines += [
                f"%e{call} = tensor.extract_slice {last}[0, 0] [{rows}, 1] [1, 1]"
                f" : {kind} to {column}",
                f"%a{call} = call @norm({names[0]}, %w{call}, %e{call})"
                f" : ({types[0]}, {weights}, {column}) -> {types[0]}",
            ]
            names[0] = f"%a{call}"
        lines.append(
            f"%out{call} = call {name}({', '.join(names)})"
            f" : ({', '.join(types)}) -> {result}"
        )
    results = ", ".join([result] * count)
    lines.append(f"return {', '.join(f'%out{n}' for n in range(count))} : {results}")
    body = "".join(f"  {line}\n" for line in lines)
    return (
        link.replace("func.func @", "func.func private @")
        + (_norm_source(types[0]) if normed else "")
        + f"func.func @chain({', '.join(parameters)}) -> ({results}) {{\n{body}}}\n"
    )
