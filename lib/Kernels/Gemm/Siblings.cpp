//===- Siblings.cpp - GEMMs that share their A and one launch -------------===//
//
// The siblings' results lie side by side along N, as if their weights were
// stacked. A work tile belongs to one sibling, whose tensor map the producer
// takes, and whose epilogue the consumer runs. So no weights are copied.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Siblings.h"
#include "Kernels/Gemm/Contraction.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

bool gemm::isSameView(Value x, Value y) {
  Operation *first = x.getDefiningOp(), *second = y.getDefiningOp();
  return x == y ||
         (isa_and_present<ViewLikeOpInterface>(first) && second &&
          OperationEquivalence::isEquivalentTo(
              first, second,
              [](Value a, Value b) { return success(isSameView(a, b)); },
              /*markEquivalent=*/nullptr,
              OperationEquivalence::IgnoreLocations));
}

bool ContractionFamily::needsSchedule() const { return leadsLaunch(op); }

/// Whether the op's mainloop reads only `a` and one matrix of static size.
static bool mayHaveSiblings(const ContractionFamily &family) {
  ContractionOp op = family.contraction;
  const Problem &p = family.own;
  return isa<GemmOp>(op) && !op.isSparse() && !op.hasBlockScales() &&
         !op.getPairedB() && !p.hasPrologue() && p[Operand::B].broadcast &&
         llvm::all_of(
             ArrayRef(op.getLoops()).take_back(2),
             [](ArrayRef<OperandDim> loop) { return getStaticSize(loop) > 0; });
}

static bool loadsAlike(const Problem &x, const Problem &y) {
  auto describe = [](const InputMatrix &matrix) {
    return std::tie(matrix.source, matrix.transposed, matrix.kMajor,
                    matrix.aligned, matrix.viaRegisters);
  };
  return llvm::all_of(kInputs, [&](Operand operand) {
    return describe(x[operand]) == describe(y[operand]);
  });
}

bool ContractionFamily::canJoin(const ContractionFamily &other) const {
  auto getRows = [](ContractionOp op) {
    return cast<ShapedType>(op.getC().getType()).getShape().drop_back();
  };
  ContractionOp second = other.contraction;
  return mayHaveSiblings(*this) && mayHaveSiblings(other) &&
         isSameView(contraction.getA(), second.getA()) &&
         contraction.getTransposeA() == second.getTransposeA() &&
         contraction.getPrecisionAttr() == second.getPrecisionAttr() &&
         getRows(contraction) == getRows(second) &&
         own.result.type == other.own.result.type &&
         own.mergesBatch == other.own.mergesBatch &&
         own.arithmetic.exactK == other.own.arithmetic.exactK &&
         own.max.n + other.own.max.n <= kMaxSide / 2 &&
         loadsAlike(own, other.own) && loadsAlike(swapped, other.swapped);
}

void ContractionFamily::join(std::unique_ptr<ContractionFamily> other) {
  int64_t first = own.max.n, width = other->own.max.n;
  for (Problem *p : {&own, &swapped}) {
    const Problem &added = other->orient(p->swapped);
    Operand weights = p->getOwn(Operand::B);
    InputMatrix &matrix = p->inputs[int(weights)];
    matrix.repackBytes =
        p->getRepackBytes(weights) + added.getRepackBytes(weights);
    matrix.rowAlignment =
        std::min(matrix.rowAlignment, added[weights].rowAlignment);
    p->result.aligned &= added.result.aligned;
    p->result.contiguous &= added.result.contiguous;
    p->result.denseRow = 0;
    p->hasAlignedResult &= added.hasAlignedResult;
    p->epilogue.cover(added.epilogue);

    if (p->siblingWidths.empty())
      p->siblingWidths.push_back(first);
    p->siblingWidths.push_back(width);
    Extent n = p->swapped ? &Sizes::m : &Sizes::n;
    p->min.*n = p->max.*n = first + width;
  }
  sizes = own;
  siblings.push_back(std::move(other));
}

LogicalResult ContractionFamily::joinSiblings() {
  if (!leadsLaunch(op))
    return success();
  SmallVector<ScheduledOp> ops = getLaunchedOps(getLaunchRoot(op));
  for (ScheduledOp each : llvm::drop_begin(ops)) {
    auto other = isa<GemmOp>(each) ? describeContraction(each) : nullptr;
    if (!other || !canJoin(*other))
      return emitError(each.getLoc(),
                       "no kernel computes this op beside the one before it");
    join(std::move(other));
  }
  return success();
}
