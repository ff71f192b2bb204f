//===- Ranking.h - The schedules of the op in a source --------------------===//

#ifndef TENSORCORE_TOOLS_TC_CALIBRATE_RANKING_H
#define TENSORCORE_TOOLS_TC_CALIBRATE_RANKING_H

#include "Pipeline/Options.h"
#include "Schedule/KernelFamily.h"

namespace mlir::tensorcore {

struct RankedOp {
  OwningOpRef<ModuleOp> module;
  std::unique_ptr<KernelFamily> family;
  /// The schedules that agree with the op's pinned fields, the fastest first.
  SmallVector<Schedule> schedules;
  /// How many such ops the source runs, one after another.
  int64_t links = 1;
};

/// Takes the last op in `source` as far as the choice of tiles.
llvm::Expected<RankedOp> rankOp(MLIRContext &context,
                                std::unique_ptr<llvm::MemoryBuffer> source,
                                const PipelineOptions &options,
                                const Calibration &calibration);

/// Picks up to `count` schedules to time: the best, then the best of each kind,
/// and then a thinning sample of the rest. Returns the fields that pin each.
SmallVector<std::string> pickCandidates(const RankedOp &op, size_t count);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_CALIBRATE_RANKING_H
