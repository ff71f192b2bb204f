//===- Scan.cpp - Importing scans -----------------------------------------===//

#include "Builder/Arrangement.h"
#include "Conversion/Frontend/Import.h"
#include "Dialect/TensorCore/IR/TensorCore.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// The op's second result is the last total. A scan of fewer than two elements
/// never runs its region, and leaves that result as it was.
static Value buildLastTotals(ImplicitLocOpBuilder &b, Value totals, int64_t dim,
                             Value before) {
  Value length = getDimSize(b, totals, dim);
  return getOutput(buildMap(
      b, before, makeEmptyLike(b, before, getElementTypeOrSelf(before)),
      [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
        SmallVector<Value> at = getLoopIndices(b, getRank(before));
        at.insert(at.begin() + dim, (Int(b, length) - 1).toIndex());
        return arith::SelectOp::create(b, Int(b, length) < 2, elements[0],
                                       readElement(b, totals, at));
      }));
}

LogicalResult frontend::importScan(ImplicitLocOpBuilder &b,
                                   const FrontendOp &op) {
  if (op.inputs.size() != 1 || op.outputs.size() != 2)
    return emitNeeds(op) << "one input and two outs";
  Value input = op.inputs[0], accumulator = op.outputs[1];
  Type type = getElementTypeOrSelf(input);
  FailureOr<int64_t> dim = getDimension(op, input);
  if (failed(dim) || failed(verifyBody(op, {type, type}, type)))
    return failure();
  if (!tensor::CastOp::areCastCompatible(input.getType(),
                                         op.outputs[0].getType()) ||
      getElementTypeOrSelf(accumulator) != type ||
      !hasShapeOf(accumulator, input, *dim, std::nullopt))
    return emitNeeds(op) << "outs like its input, the second of which lacks "
                            "the scanned dimension";

  auto rank = unsigned(getRank(input)), along = unsigned(*dim);
  Arrangement arrangement(b.getMultiDimIdentityMap(rank),
                          {llvm::to_vector<2>(llvm::seq(along)),
                           {along},
                           llvm::to_vector<2>(llvm::seq(along + 1, rank))});
  Value arranged = arrangement.apply(b, input);
  SmallVector<OpFoldResult> sizes = getSizes(b, arranged);
  SmallVector<Value> initial;
  if (!op.getInteger("inclusive", 1))
    initial.push_back(reshapeTo(b, accumulator, {sizes[0], sizes[2]}));
  Value empty = makeEmptyLike(b, arranged, type);
  auto scan =
      simt::ScanOp::create(b, empty.getType(), arranged, initial, empty);
  simt::buildBody(scan, {type, type},
                  [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                    return inlineScalars(b, *op.body, elements);
                  });
  Value totals = arrangement.undo(b, scan.getResult(0), getSizes(b, input));
  replaceWithCasts(b, op.op,
                   {totals, buildLastTotals(b, totals, *dim, accumulator)});
  return success();
}
