"""Graph rewrites that shorten epilogues, or let more ops fuse into them."""

import operator

from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import has_free_symbols

from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import FMA, aten, call, fake_value, is_pointwise


def _only_user(node: Node, *targets: object) -> Node | None:
    user = next(iter(node.users)) if len(node.users) == 1 else None
    return user if user and user.target in targets and user.args[0] is node else None


def _next_norm_op(node: Node, target: object) -> Node | None:
    """The next op of an inference batch norm, if it is `target`."""
    user = _only_user(node, target)
    if user and nodes.origin(user) == "batch_norm" and nodes.is_tensor(user.args[1]):
        return None if nodes.ops_from_inputs(user.args[1]) is None else user
    return None


def fold_batch_norm(graph: Graph, contraction: Node) -> None:
    """Rewrites `(x - mean) * inv_std * weight + bias` as `fma(x, scale, shift)`."""
    # The new form can suffer cancellation, which only rounding to 16 bits hides.
    if fake_value(contraction).dtype.itemsize != 2:
        return
    ops = [contraction]
    for kind in (aten.sub, aten.mul, aten.mul, aten.add):
        if (op := _next_norm_op(ops[-1], kind.Tensor)) is None:
            return
        ops.append(op)
    mean, inv_std, weight, bias = (op.args[1] for op in ops[1:])
    with graph.inserting_before(ops[-1]):
        scale = call(graph, aten.mul.Tensor, inv_std, weight)
        scaled_mean = call(graph, aten.mul.Tensor, mean, scale)
        shift = call(graph, aten.sub.Tensor, bias, scaled_mean)
        folded = call(graph, FMA, contraction, scale, shift)
    folded.meta["original_aten"] = ops[-1].meta["original_aten"]
    ops[-1].replace_all_uses_with(folded)
    nodes.erase_unused(ops[-1])


def _pointwise_followers(node: Node) -> set[Node]:
    found: set[Node] = set()
    pending = [node]
    while pending:
        fresh = set(filter(is_pointwise, pending.pop().users)) - found
        found |= fresh
        pending += fresh
    return found


def split_gate(graph: Graph, gemm: Node) -> None:
    """Splits a gated GEMM with stacked weights into one GEMM for each half.

    In a single GEMM, no thread holds matching elements of both halves. After the split,
    the epilogue of one GEMM can read the result of the other.
    """
    if gemm.target not in (aten.mm.default, aten.addmm.default):
        return
    whole = _only_user(gemm, aten.reshape.default) or gemm
    split = _only_user(whole, aten.split.Tensor)
    if split is None or len(split.args) < 3 or not isinstance(split.args[1], int):
        return
    half, shape, halves = split.args[1], fake_value(whole).shape, list(split.users)
    *bias, a, b = gemm.args
    sliced = *bias, b
    columns = [fake_value(x).shape[-1:] for x in (whole, *sliced)]
    if (
        split.args[2] % len(shape) != len(shape) - 1
        or not all(n and isinstance(n[0], int) for n in columns)
        or any(n[0] != 2 * half for n in columns)
        or [node.target for node in halves] != [operator.getitem] * 2
        or not all(is_pointwise(user) for node in halves for user in node.users)
        or _pointwise_followers(halves[0]).isdisjoint(_pointwise_followers(halves[1]))
    ):
        return
    for node in halves:
        cut = (-1, node.args[1] * half, (node.args[1] + 1) * half)
        with graph.inserting_before(split):
            *addend, b_half = (call(graph, aten.slice.Tensor, x, *cut) for x in sliced)
            part = call(graph, gemm.target, *addend, a, b_half, **gemm.kwargs)
            if whole is not gemm:
                sizes = [*whole.args[1][:-1], half]
                part = call(graph, aten.reshape.default, part, sizes)
        node.replace_all_uses_with(part)
        nodes.erase_unused(node)


def gather_vectors(graph: Graph, launches: list[Node]) -> None:
    """Computes the vectors that epilogues read in one kernel instead of many."""
    barrier = next(n for n in graph.nodes if nodes.mutates(n) or n.op == "output")
    launches = sorted(node for node in launches if not node._erased and node < barrier)
    # Maps each vector to the ops that compute it.
    vectors: dict[Node, list[Node]] = {}
    for node in launches:
        region = node.target.launch.region
        extras = node.args[len(node.args) - len(region.extras) :]
        for extra, (_, placement) in zip(extras, region.extras, strict=True):
            if (
                sum(map(bool, placement)) == 1
                and is_pointwise(extra)
                and fake_value(extra).is_floating_point()
                and not has_free_symbols(fake_value(extra))
                and (producers := nodes.ops_from_inputs(extra))
            ):
                vectors[extra] = producers
    if len(vectors) < 2:
        return
    for op in sorted({op for producers in vectors.values() for op in producers}):
        if op > launches[0]:
            launches[0].prepend(op)
    with graph.inserting_before(launches[0]):
        # Inductor compiles a foreach op and its producers into a single kernel.
        together = call(graph, aten._foreach_mul.Scalar, list(vectors), 1)
        for index, extra in enumerate(vectors):
            item = call(graph, operator.getitem, together, index)
            extra.replace_all_uses_with(item, launches.__contains__)
