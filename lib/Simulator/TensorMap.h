//===- TensorMap.h - The simulator's tensor maps --------------------------===//

#ifndef TENSORCORE_SIMULATOR_TENSORMAP_H
#define TENSORCORE_SIMULATOR_TENSORMAP_H

#include "Runtime/Device.h"

#include <optional>

namespace mlir::tensorcore::sim {

/// Refuses what the driver is documented to refuse.
runtime::Status packTensorMap(const runtime::TensorMapSpec &spec,
                              runtime::TensorMap &map);

/// Returns nothing unless `packTensorMap` wrote the bytes at `map`.
std::optional<runtime::TensorMapSpec> unpackTensorMap(const void *map);

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_TENSORMAP_H
