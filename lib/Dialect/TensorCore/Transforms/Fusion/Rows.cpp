//===- Rows.cpp - Groups of ops that work on the same rows ----------------===//

#include "Analysis/Combiner.h"
#include "Builder/Division.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_FUSEROWSPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// The max number of ops in a group. Each is unrolled over a thread's share of
/// a row.
static constexpr size_t kMaxMembers = 24;

/// Whether `map` gives the first `count` loops, in order.
static bool isPrefix(AffineMap map, unsigned count) {
  auto all =
      AffineMap::getMultiDimIdentityMap(map.getNumDims(), map.getContext());
  return count <= map.getNumDims() && map == all.getSliceMap(0, count);
}

static bool isRowReduction(linalg::LinalgOp op) {
  return op.getNumReductionLoops() == 1 && !matchCombiners(op).empty() &&
         op.getIteratorTypesArray().back() == utils::IteratorType::reduction;
}

namespace {

struct RowGroup {
  /// Whether `op` has the group's loops, or just those of its rows.
  bool fits(linalg::LinalgOp op) const {
    if (!op || !op.hasPureBufferSemantics() || op.getNumDpsInits() == 0 ||
        !llvm::all_of(op.getBlock()->without_terminator(),
                      [](Operation &inner) {
                        return isScalarOp(&inner) && !mayDivideByZero(&inner);
                      }) ||
        !llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) {
          return map.isProjectedPermutation();
        }))
      return false;
    bool reduces = op.getNumReductionLoops() > 0;
    if (op.getNumLoops() == rank
            ? reduces
            : op.getNumLoops() != rank + 1 ||
                  op.getStaticLoopRanges().back() != columns)
      return false;
    return (!reduces || isRowReduction(op)) &&
           llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
             return isPrefix(op.getMatchingIndexingMap(&init),
                             op.getNumLoops() - reduces) &&
                    (reduces || !op.payloadUsesValueFromOperand(&init));
           });
  }

  /// Whether `x` and `y` access a common array row by row, and so have the same
  /// rows.
  bool areJoined(linalg::LinalgOp x, linalg::LinalgOp y) const {
    auto followsRows = [&](linalg::LinalgOp op, OpOperand &use) {
      AffineMap map = op.getMatchingIndexingMap(&use);
      return isa<MemRefType>(use.get().getType()) &&
             (isPrefix(map, rank) || isPrefix(map, rank + 1));
    };
    for (OpOperand &own : x->getOpOperands())
      for (OpOperand &other : y->getOpOperands())
        if (own.get() == other.get() && followsRows(x, own) &&
            followsRows(y, other))
          return true;
    return false;
  }

  /// Whether everything that `reader` uses of `writer`'s results can come from
  /// registers.
  static bool readsInPlace(linalg::LinalgOp writer, linalg::LinalgOp reader) {
    for (OpOperand &init : writer.getDpsInitsMutable())
      for (OpOperand &use : reader->getOpOperands())
        if (&use != &init && host::mayOverlap(use.get(), init.get()) &&
            (use.get() != init.get() || !writer->isBeforeInBlock(reader) ||
             reader.isDpsInit(&use) ||
             !isPrefix(reader.getMatchingIndexingMap(&use),
                       writer.getRank(&init))))
          return false;
    return true;
  }

  bool add(Operation *candidate) {
    auto op = dyn_cast<linalg::LinalgOp>(candidate);
    auto joins = [&](linalg::LinalgOp other) { return areJoined(op, other); };
    if (members.size() == kMaxMembers || !fits(op) || !readsInPlace(op, op) ||
        (!members.empty() && llvm::none_of(members, joins)) ||
        !llvm::all_of(members, [&](linalg::LinalgOp other) {
          return readsInPlace(op, other) && readsInPlace(other, op);
        }))
      return false;
    members.push_back(op);
    return true;
  }

  /// The number of loops that enumerate the rows.
  unsigned rank;
  int64_t columns;
  SmallVector<linalg::LinalgOp> members = {};
};

} // namespace

/// Starts a group with `candidate`, if it reduces contiguous rows that fit in
/// registers.
static std::optional<RowGroup> startGroup(Operation *candidate) {
  auto op = dyn_cast<linalg::LinalgOp>(candidate);
  if (!op || !op.hasPureBufferSemantics() || !isRowReduction(op) ||
      llvm::none_of(op.getDpsInputOperands(), [&](OpOperand *input) {
        return op.getMatchingIndexingMap(input).isIdentity() &&
               cast<MemRefType>(input->get().getType()).isLastDimUnitStride();
      }))
    return std::nullopt;
  RowGroup group{op.getNumLoops() - 1, op.getStaticLoopRanges().back()};
  if (group.columns < 2 || group.columns > 16384 || !group.add(op))
    return std::nullopt;
  return group;
}

/// Lists the ops that access memory, in order. A fill of the next op's
/// destination counts as part of that op, since no other member of a group
/// accesses that destination.
static SmallVector<Operation *> listKernelOps(Block &block) {
  SmallVector<Operation *> ops;
  for (Operation &op : llvm::reverse(block)) {
    auto next = ops.empty() ? nullptr : dyn_cast<linalg::LinalgOp>(ops.back());
    if (!host::leavesArraysAlone(&op) &&
        !(next && isa<linalg::FillOp>(op) &&
          llvm::is_contained(next.getDpsInits(), getOutput(&op))))
      ops.push_back(&op);
  }
  std::reverse(ops.begin(), ops.end());
  return ops;
}

static void groupRows(Block &block) {
  SmallVector<Operation *> ops = listKernelOps(block);
  for (size_t free = 0, next = 0; next < ops.size();) {
    size_t first = next;
    std::optional<RowGroup> group = startGroup(ops[next++]);
    if (!group)
      continue;
    while (next < ops.size() && group->add(ops[next]))
      ++next;
    while (first > free && group->add(ops[first - 1]))
      --first;
    free = next;

    // A group of one reduction pays off only if it saves the kernel of a fill.
    Operation *last = ops[next - 1];
    if (first + 1 == next && llvm::none_of(getOutput(last).getUsers(),
                                           llvm::IsaPred<linalg::FillOp>))
      continue;
    OpBuilder b(last);
    Block *body = b.createBlock(&host::FusedOp::create(b, ops[first]->getLoc(),
                                                       ArrayRef<int64_t>(),
                                                       b.getArrayAttr({}))
                                     .getOps());
    for (size_t index : llvm::seq(first, next))
      ops[index]->moveBefore(body, body->end());
  }
}

namespace {
struct FuseRows : tensorcore::impl::FuseRowsPassBase<FuseRows> {
  void runOnOperation() override {
    for (Operation *op : collectHostOps<Operation *>(
             getOperation(),
             llvm::IsaPred<func::FuncOp, RegionBranchOpInterface>))
      for (Region &region : op->getRegions())
        llvm::for_each(region, groupRows);
  }
};
} // namespace
