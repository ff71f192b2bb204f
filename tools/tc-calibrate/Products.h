//===- Products.h - The product in a source ---------------------*- C++ -*-===//

#ifndef TENSORCORE_TOOLS_TC_CALIBRATE_PRODUCTS_H
#define TENSORCORE_TOOLS_TC_CALIBRATE_PRODUCTS_H

#include "Pipeline/Options.h"
#include "Schedule/Search.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tensorcore {

struct RankedProduct {
  Problem problem;
  /// Those that agree with the op's pinned fields, the fastest first.
  SmallVector<Schedule> schedules;
};

/// Takes the one product in `source` as far as the choice of tiles.
llvm::Expected<RankedProduct>
rankProduct(MLIRContext &context, std::unique_ptr<llvm::MemoryBuffer> source,
            const PipelineOptions &options, const Calibration &calibration);

/// Up to `count` schedules to time: the best, then the best of each kind, and
/// then a thinning sample of the rest. Each is the fields that pin it.
SmallVector<std::string>
pickCandidates(MLIRContext &context, ArrayRef<Schedule> ranked, size_t count);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_CALIBRATE_PRODUCTS_H
