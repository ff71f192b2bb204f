"""The MLIR of a region: one op on memrefs, with its epilogue."""

from collections.abc import Sequence
from itertools import compress

from tensorcore._ir.builder import affine_map
from tensorcore._ir.types import Array
from tensorcore._torch.contraction.region import Region


def operand_list(arrays: dict[str, Array]) -> str:
    return f"{', '.join(arrays)} : {', '.join(map(str, arrays.values()))}"


def _epilogue(region: Region, extras: dict[str, Array]) -> list[str]:
    lines = []
    if extras:
        axes = [f"d{axis}" for axis in range(len(region.contraction.placement))]
        maps = [affine_map(axes, [*compress(axes, own)]) for _, own in region.extras]
        lines.append(f"extras({operand_list(extras)}) maps [{', '.join(maps)}]")
    arguments = [
        f"{x.name}: {x.element}" for x in (region.sum, *region.extras.values())
    ]
    names = ", ".join(x.name for x in region.yielded)
    elements = ", ".join(x.element for x in region.yielded)
    return [
        *lines,
        "epilogue {",
        f"^bb0({', '.join(arguments)}, %old: {region.yielded[0].element}):",
        *(f"  {line}" for line in region.body.lines),
        f"  tensorcore.yield {names} : {elements}",
        "}",
    ]


def _only_rounds(region: Region) -> bool:
    """Whether the op does all that the epilogue would."""
    return region.results == [region.contraction.node] and (
        region.contraction.alpha == 1 and not region.contraction.addend
    )


def source(region: Region, inputs: Sequence[Array], results: Sequence[Array]) -> str:
    """The function takes the region's `reads`, and then a buffer for each result."""
    contraction, rest = region.contraction, iter(inputs)
    operands = {f"%operand{i}": next(rest) for i in range(len(contraction.operands))}
    scales = {f"%{name}": next(rest) for name in contraction.scales}
    extras = {f"%input{index}": array for index, array in enumerate(rest)}
    also = {f"%also{index}": array for index, array in enumerate(results[1:])}
    outs = {"%result": results[0]}

    clauses = [f"ins({operand_list(operands)})", f"outs({operand_list(outs)})"]
    if also:
        clauses.append(f"also({operand_list(also)})")
    clauses += [f"{name[1:]}({name} : {array})" for name, array in scales.items()]
    if not _only_rounds(region):
        clauses += _epilogue(region, extras)
    arguments = operands | scales | extras | outs | also
    signature = ", ".join(f"{name}: {array}" for name, array in arguments.items())
    lines = [
        f"func.func @{contraction.op}({signature}) {{",
        f"  tensorcore.{contraction.op} {{{', '.join(contraction.attributes)}}}",
        *(f"    {clause}" for clause in clauses),
        "  return",
        "}",
    ]
    return "\n".join(lines)
