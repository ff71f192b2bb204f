//===- Explain.cpp - The reasons for decisions ----------------------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/Explain.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Problem.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// "M 1 to 16" for an op that has bounds, and otherwise nothing.
static std::string describeVariant(ContractionOp op) {
  std::string text;
  if (BoundsAttr bounds = op.getBoundsAttr())
    for (auto [name, ends] :
         {std::pair("batch", bounds.getBatch()), std::pair("M", bounds.getM()),
          std::pair("N", bounds.getN()), std::pair("K", bounds.getK())})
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
  auto product = dyn_cast<ContractionOp>(op);
  std::string variant = product ? describeVariant(product) : "";
  remark::analysis(op->getLoc(), remark::RemarkOpts::name(topic)
                                     .category(kRemarkCategory)
                                     .function(variant))
      << text;
}
