//===- Elements.cpp - The epilogue of one element -------------------------===//

#include "Builder/Scalars.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Kernels/Gemm/Emit/Launch.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// The element's indices in the op's `c`. Those that nothing reads may be zero.
static SmallVector<Int> findPoint(const Launch &launch, ArrayRef<Int> batch,
                                  BasicCoord<Int> at) {
  SmallVector<Value> known = launch.getPoint(batch, at);
  int64_t rank = cast<ShapedType>(launch.op.getC().getType()).getRank();
  SmallVector<Int> point(rank - known.size(), Int(launch.b, 0));
  for (Value index : known)
    point.emplace_back(launch.b, index);
  return point;
}

static void emitCheckedOp(ImplicitLocOpBuilder &b, Operation &op,
                          IRMapping &values, const Launch::Element &element) {
  auto check = dyn_cast<cf::AssertOp>(op);
  if (!check)
    return emitScalarOp(b, op, values);
  Int holds(b, values.lookupOrDefault(check.getArg()));
  host::RequireOp::create(b, op.getLoc(), holds | (element.isInside() == 0),
                          check.getMsg(), ValueRange());
}

SmallVector<Value> Launch::buildElements(const Element &element,
                                         Value wanted) const {
  auto read = [&](Value array, AffineMap map) -> Value {
    // An element outside the result is not stored, but it is computed. It reads
    // the nearest one, unless another warp may be writing that.
    bool isChecked = host::mayWrite(op, array);
    SmallVector<Value> indices;
    const Aux *aux = llvm::find_if(
        auxInputs, [&](const Aux &input) { return input.array == array; });
    if (aux != auxInputs.end() && map.isIdentity()) {
      if (Value staged = element.given.lookup(array))
        return staged;
      indices = getIndices(Operand::C, element.batch, element.at);
      array = aux->view;
    } else {
      SmallVector<Int> point = findPoint(*this, element.batch, element.at);
      for (AffineExpr index : map.getResults())
        indices.push_back(evaluateIndex(index, point));
    }
    for (auto [dim, index] : llvm::enumerate(indices)) {
      index = Int(b, index).cast(64);
      if (problem.result.im2col && !isChecked)
        index = Int(b, index).min(lastIndices.at(array)[dim]);
    }
    if (isChecked && !indices.empty()) {
      Int first(b, indices[0]);
      indices[0] = element.isInside().select(first, first.like(-1));
    }
    auto get =
        tile::GetOp::create(b, getElementTypeOrSelf(array), array, indices);
    get.setChecked(isChecked);
    return get.getResult(0);
  };
  auto getIndex = [&](unsigned dim) {
    return findPoint(*this, element.batch, element.at)[dim].cast(64).toIndex();
  };
  auto getExchanged = [&](Operation *exchange) {
    return element.given.at(exchange->getResult(0));
  };
  auto emitOp = [&](ImplicitLocOpBuilder &b, Operation &op, IRMapping &values) {
    emitCheckedOp(b, op, values, element);
  };
  ElementEmitter emit{getIndex, getExchanged, emitOp};
  if (!wanted)
    return op.buildElements(b, element.accumulators, read, emit);
  return {buildEpilogueValue(
      b, op, buildEpilogueArguments(b, op, element.accumulators, read), wanted,
      emit)};
}

void Launch::storeTotal(size_t output, Value total, ArrayRef<Int> batch,
                        BasicCoord<Int> at) const {
  Coord block = getBlockReduce(op, output).getBlock();
  SmallVector<Int> point = findPoint(*this, batch, at);
  size_t rowDims = getRowSizes(op).size();
  if (rowDims > 1) {
    std::fill_n(point.begin(), rowDims, Int(b, 0));
    point.end()[-2] = at.row;
  }
  point.end()[-2] = point.end()[-2] / block.row;
  point.back() = point.back() / block.column;
  storeElements(b, total, op.getAlso()[output - 1], point);
}

void Launch::storeScattered(const Element &element, ValueRange yielded) const {
  Value scattered = getScattered(op);
  if (!scattered)
    return;
  size_t number = op.getAlso().size();
  Int inside = element.isInside();
  SmallVector<Int> indices;
  for (auto [index, last] : llvm::zip_equal(yielded.drop_front(number + 1),
                                            lastIndices.at(scattered))) {
    indices.push_back(Int::fromIndex(b, index));
    inside = inside & (indices.back() < last + 1);
  }
  emitIf(b, inside,
         [&] { storeElements(b, yielded[number], scattered, indices); });
}
