tensorcore_library(TensorCoreHardware NO_MLIR
  Chip.cpp
  Instruction.cpp
  Layout.cpp
  SharedTile.cpp
)
