"""One class for each kind of workload, with its MLIR, inputs, reference and peers."""
