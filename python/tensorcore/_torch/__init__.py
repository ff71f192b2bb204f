"""The `torch.compile` back end, which imports a graph into MLIR from inside Inductor.

1. `attention` turns spelled-out attention that has a gradient into SDPA, and that into
   our own operators.
2. `planning` cuts the graph into regions, as few and as large as it can.
3. `importer` translates each region to one function on tensors. The pipeline then
   decides what fuses.
4. `partition` compiles the functions, and replaces each region with one call.
5. `layouts` hides our strides from the ops that could tell them from eager PyTorch's.

Inductor compiles the rest of the graph, and allocates the regions' results.

Imports run one way: the modules here use `attention` and `inductor`, which use
`importer`, and all of them use `graph`.
"""
