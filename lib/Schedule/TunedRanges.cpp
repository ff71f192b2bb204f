//===- TunedRanges.cpp - The variants that have been tuned ----------------===//

#include "Schedule/TunedRanges.h"
#include "Schedule/Tuning.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Removes the ranges from a problem, and also the schedule, whose instruction
/// is chosen only after the variants.
static std::string removeRanges(std::string problem) {
  static const llvm::Regex kField(
      "; ([a-zA-Z ]+ [0-9]+ to [0-9]+|schedule #tensorcore.schedule<[^>]*>)");
  while (kField.match(problem))
    problem = kField.sub("", problem);
  return problem;
}

static std::optional<SizeBounds> readRanges(StringRef problem,
                                            const KernelFamily &family) {
  SizeBounds box = family.sizes;
  for (auto [extent, name] :
       llvm::zip_equal(kExtents, family.op.getExtentNames())) {
    if (family.sizes.isStatic(extent))
      continue;
    StringRef rest = problem.split(("; " + name + " ").str()).second;
    if (rest.consumeInteger(10, box.min.*extent) ||
        !rest.consume_front(" to ") ||
        rest.consumeInteger(10, box.max.*extent) ||
        box.min.*extent < family.sizes.min.*extent ||
        box.max.*extent > family.sizes.max.*extent)
      return std::nullopt;
  }
  return box;
}

SmallVector<SizeBounds> TunedRanges::find(const KernelFamily &family,
                                          const Policy &policy) {
  if (database.empty() || gpu.empty())
    return {};
  if (!problems) {
    problems.emplace();
    // `tensorcore-apply-tuning` warns of a damaged file that concerns an op.
    llvm::consumeError(
        TuningDatabase(database).walk([&](const TuningResult &result) {
          if (result.key.gpu == gpu)
            (*problems)[removeRanges(result.key.problem)].insert(
                result.key.problem);
        }));
  }
  SmallVector<SizeBounds> boxes;
  for (StringRef problem :
       problems->lookup(removeRanges(describeProblem(family, policy)))) {
    std::optional<SizeBounds> box = readRanges(problem, family);
    auto overlaps = [&](const SizeBounds &other) {
      return llvm::all_of(kExtents, [&](Extent e) {
        return box->min.*e <= other.max.*e && other.min.*e <= box->max.*e;
      });
    };
    // A result for the undivided op serves any variants.
    bool isWhole = box && !family.op.getBoundsAttr() &&
                   llvm::all_of(kExtents, [&](Extent e) {
                     return box->min.*e == family.sizes.min.*e &&
                            box->max.*e == family.sizes.max.*e;
                   });
    if (box && !isWhole && llvm::none_of(boxes, overlaps))
      boxes.push_back(*box);
  }
  return boxes;
}
