//===- Ranking.cpp - The schedules of the op in a source ===//

#include "Ranking.h"
#include "Driver.h"
#include "Kernels/Passes.h"
#include "Pipeline/Stages.h"
#include <cmath>
#include <set>

using namespace mlir;
using namespace mlir::tensorcore;

static FailureOr<RankedOp> rank(ModuleOp module, const PipelineOptions &options,
                                const Calibration &calibration) {
  PassManager passes(module.getContext());
  buildBufferizationStage(passes, options);
  passes.addPass(createRecomputeRowsPass(
      {options.workspaceLimit, options.batchInvariant, options.calibration}));
  if (failed(passes.run(module)))
    return failure();
  RankedOp result{module.clone(), nullptr, {}};
  SmallVector<ScheduledOp> ops;
  result.module->walk([&](ScheduledOp op) { ops.push_back(op); });
  auto isLikeLast = [&](ScheduledOp op) {
    return op->getName() == ops.back()->getName() &&
           llvm::equal(op->getOperandTypes(), ops.back()->getOperandTypes());
  };
  if (ops.empty() || !llvm::all_of(ops, isLikeLast))
    return emitError(module.getLoc(), "expected one op to schedule, or a chain "
                                      "of equal ones, but there are ")
           << ops.size();
  result.links = llvm::size(ops);
  result.family = KernelFamily::describe(ops.back());
  if (!result.family)
    return failure();
  auto ranked = rankSchedules(*result.family, options.getPolicy(calibration));
  if (failed(ranked))
    return failure();
  result.schedules = std::move(*ranked);
  return result;
}

llvm::Expected<RankedOp> tensorcore::rankOp(
    MLIRContext &context, std::unique_ptr<llvm::MemoryBuffer> source,
    const PipelineOptions &options, const Calibration &calibration) {
  FailureOr<RankedOp> ranked;
  if (llvm::Error error =
          withModule(context, std::move(source), [&](ModuleOp module) {
            ranked = rank(module, options, calibration);
            return success(succeeded(ranked));
          }))
    return error;
  return std::move(*ranked);
}

SmallVector<std::string> tensorcore::pickCandidates(const RankedOp &op,
                                                    size_t count) {
  ArrayRef<Schedule> ranked = op.schedules;
  count = std::min(count, ranked.size());
  SetVector<size_t> picked;
  picked.insert_range(llvm::seq((count + 4) / 5));

  // A wrong constant misjudges a whole kind of schedule, or a whole tile.
  auto pickFirstOfEach = [&](size_t max, auto describe) {
    std::set<decltype(describe(ranked[0]))> seen;
    for (auto [index, schedule] : llvm::enumerate(ranked))
      if (seen.insert(describe(schedule)).second && picked.size() < max)
        picked.insert(index);
  };
  pickFirstOfEach(count / 2, [](const Schedule &s) {
    return std::tuple(s.swap, s.splitK > 1, s.streamK > 0, s.roles,
                      s.getClusterSize(), s.tileK, s.reducer);
  });
  pickFirstOfEach(count * 7 / 8, [](const Schedule &s) {
    return std::pair(s.tile.row, s.tile.column);
  });
  for (size_t left = count - picked.size(), at = picked.size(); left > 0;
       --left) {
    at = size_t(double(at) * std::pow(double(ranked.size()) / double(at),
                                      1 / double(left + 2)));
    while (!picked.insert(at % ranked.size()))
      ++at;
  }

  return llvm::map_to_vector(picked, [&](size_t index) {
    std::string text;
    llvm::raw_string_ostream(text)
        << op.family->record({}, ranked[index], Decision::Tiles)
               .getAttr(op.family->op.getContext());
    return StringRef(text).split('<').second.drop_back().str();
  });
}
