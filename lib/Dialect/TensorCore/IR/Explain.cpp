//===- Explain.cpp - The reasons for decisions ----------------------------===//

#include "Dialect/TensorCore/IR/Explain.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Describes the op's bounds, as in "M 1 to 16". The text is empty if it has
/// none.
static std::string describeVariant(ScheduledOp op) {
  std::string text;
  if (BoundsAttr bounds = op.getBoundsAttr())
    for (auto [name, ends] :
         llvm::zip_equal(op.getExtentNames(), bounds.getExtents()))
      if (ends && (ends[0] > 0 || ends[1] < kMaxSide))
        text += llvm::formatv(
            "{0}{1} {2} {3}", text.empty() ? "" : ", ", name, ends[0],
            ends[1] < kMaxSide ? "to " + std::to_string(ends[1]) : "and up");
  return text;
}

void tensorcore::emitExplanation(Operation *op, StringRef topic,
                                 const std::string &text) {
  if (auto own = op->getAttrOfType<StringAttr>(kTopicName))
    topic = own;
  auto scheduled = dyn_cast<ScheduledOp>(op);
  std::string variant = scheduled ? describeVariant(scheduled) : "";
  remark::analysis(op->getLoc(), remark::RemarkOpts::name(topic)
                                     .category(kRemarkCategory)
                                     .function(variant))
      << text;
}
