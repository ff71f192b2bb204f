"""The `torch.compile` back end, which runs as a pass inside Inductor.

1. `attention.raising` rewrites attention that a model spells out as a single op.
2. `partition` visits each GEMM, convolution and attention op. `contraction.fusion`
   picks the pointwise ops for its epilogue, and a launch of one compiled function
   replaces them all.
3. `layouts` hides our strides from the ops that could tell them from eager PyTorch's.

Inductor compiles the rest of the graph, and allocates every buffer.

Imports run one way: the modules here use `attention` and `contraction`, which use
`inductor`, and all of them use `graph`.
"""
