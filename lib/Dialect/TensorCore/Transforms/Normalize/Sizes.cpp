//===- Sizes.cpp - The sizes of tensors, and what ops assume of them ------===//

#include "ABI/Limits.h"
#include "Analysis/CarriedValues.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Builder/SourceOps.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/Transforms/Bufferization/Bufferize.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tensorcore;

using MixedSizes = SmallVector<OpFoldResult>;

namespace {
/// Visits the ops in order, so that each size is worked out once.
class SizeResolver {
public:
  explicit SizeResolver(func::FuncOp function)
      : b(function.getLoc(), function.getContext()) {}

  void visit(Operation *op) {
    auto isUnranked = llvm::IsaPred<UnrankedTensorType>;
    if (llvm::any_of(op->getOperandTypes(), isUnranked) ||
        llvm::any_of(op->getResultTypes(), isUnranked))
      return;
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    llvm::TypeSwitch<Operation *>(op)
        .Case<tensor::DimOp, tensor::EmptyOp, tensor::CastOp,
              tensor::ExtractSliceOp, tensor::InsertSliceOp,
              tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::PadOp,
              tensor::ConcatOp, linalg::SoftmaxOp, linalg::LinalgOp>(
            [&](auto typed) { resolve(typed); });
    if (auto passing = dyn_cast<DestinationStyleOpInterface>(op))
      for (OpResult result : op->getResults())
        if (isa<RankedTensorType>(result.getType()))
          define(result, get(passing.getTiedOpOperand(result)->get()));
  }

  /// Called after the ops in the regions of `op`. If a branch or a loop cannot
  /// change the size of a tensor, that size is known without running it.
  void finish(Operation *op) {
    SmallVector<CarriedValue> all = getCarriedValues(op);
    for (const CarriedValue &carried : all) {
      Value result = carried.receivers.back();
      auto type = dyn_cast<RankedTensorType>(result.getType());
      if (!isa<OpResult>(result) || !type || type.hasStaticShape())
        continue;
      MixedSizes sizes;
      for (int64_t dim : llvm::seq(type.getRank()))
        sizes.push_back(findInvariantSize(op, carried, all, dim));
      if (llvm::is_contained(sizes, OpFoldResult()))
        continue;
      // The slice shows the sizes to the passes that follow.
      b.setLoc(op->getLoc());
      b.setInsertionPointAfter(op);
      auto whole = tensor::ExtractSliceOp::create(
          b, result, MixedSizes(sizes.size(), b.getIndexAttr(0)), sizes,
          MixedSizes(sizes.size(), b.getIndexAttr(1)));
      Value sized = b.createOrFold<tensor::CastOp>(type, whole);
      result.replaceAllUsesExcept(sized, whole);
      define(sized, sizes);
    }
  }

private:
  /// The one size from outside `op` that `carried` always has along `dim`, or
  /// null.
  OpFoldResult findInvariantSize(Operation *op, const CarriedValue &carried,
                                 ArrayRef<CarriedValue> all, int64_t dim) {
    SetVector<std::pair<const CarriedValue *, int64_t>> reached;
    reached.insert({&carried, dim});
    OpFoldResult only;
    for (size_t next = 0; next < reached.size(); ++next) {
      auto [each, along] = reached[next];
      for (OpOperand *source : each->sources) {
        OpFoldResult size = get(source->get())[along];
        auto value = dyn_cast<Value>(size);
        if (!value || !op->isAncestor(value.getParentBlock()->getParentOp())) {
          if (only && !isEqualConstantIntOrValue(only, size))
            return nullptr;
          only = size;
          continue;
        }
        auto read = value.getDefiningOp<tensor::DimOp>();
        const auto *earlier =
            llvm::find_if(all, [&](const CarriedValue &other) {
              return read &&
                     llvm::is_contained(other.receivers, read.getSource());
            });
        if (earlier == all.end() || !read.getConstantIndex())
          return nullptr;
        reached.insert({earlier, *read.getConstantIndex()});
      }
    }
    return only;
  }

  MixedSizes get(Value tensor) {
    auto [entry, isNew] = known.try_emplace(tensor);
    if (isNew) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointAfterValue(tensor);
      entry->second = getSizes(b, tensor);
    }
    return entry->second;
  }

  /// Records the sizes of `tensor`. Static sizes in its type override `sizes`.
  void define(Value tensor, MixedSizes sizes) {
    for (auto [size, fixed] :
         llvm::zip_equal(sizes, cast<ShapedType>(tensor.getType()).getShape()))
      size = ShapedType::isStatic(fixed) ? b.getIndexAttr(fixed)
                                         : getAsOpFoldResult(toValue(size));
    known[tensor] = std::move(sizes);
  }

  Value toValue(OpFoldResult size) {
    return getValueOrCreateConstantIndexOp(b, b.getLoc(), size);
  }
  Int toInt(OpFoldResult size) { return Int::fromIndex(b, size); }

  template <typename Op>
  OpFoldResult combine(OpFoldResult x, OpFoldResult y) {
    return getAsOpFoldResult(b.createOrFold<Op>(toValue(x), toValue(y)));
  }

  void requireEqual(OpFoldResult x, OpFoldResult y, const Twine &message) {
    if (isEqualConstantIntOrValue(x, y))
      return;
    Int left = toInt(x), right = toInt(y);
    host::RequireOp::create(b, left == right, message.str(),
                            ValueRange{left, right});
  }

  /// Records the sizes of the result of `op`, and requires that they equal the
  /// static sizes in its type.
  void defineChecked(Operation *op, const MixedSizes &sizes,
                     StringRef message) {
    Value result = op->getResult(0);
    define(result, sizes);
    for (auto [size, claimed] : llvm::zip_equal(sizes, get(result)))
      requireEqual(size, claimed, message);
  }

  void resolve(tensor::DimOp op) {
    std::optional<int64_t> dim = op.getConstantIndex();
    if (!known.contains(op.getSource()) && !op.getSource().getDefiningOp())
      get(op.getSource());
    auto found = known.find(op.getSource());
    if (dim && found != known.end() && size_t(*dim) < found->second.size())
      op.replaceAllUsesWith(toValue(found->second[*dim]));
  }

  void resolve(tensor::EmptyOp op) { define(op, op.getMixedSizes()); }

  void resolve(tensor::CastOp op) {
    defineChecked(op, get(op.getSource()), "cannot cast a size of {} to {}");
  }

  void resolve(tensor::ExtractSliceOp op) {
    guardSlice(op, op.getSource());
    define(op, op.getMixedSizes());
  }

  void resolve(tensor::InsertSliceOp op) {
    guardSlice(op, op.getDest());
    for (auto [size, room] :
         llvm::zip_equal(get(op.getSource()), op.getMixedSizes()))
      requireEqual(size, room, "cannot insert {} elements into a slice of {}");
  }

  void guardSlice(OffsetSizeAndStrideOpInterface op, Value whole) {
    for (auto [range, size] :
         llvm::zip_equal(getOrCreateRanges(op, b, b.getLoc()), get(whole)))
      requireSliceFits(b, range, toInt(size));
  }

  void resolve(tensor::ExpandShapeOp op) {
    MixedSizes parts = op.getMixedOutputShape();
    for (auto [group, size] :
         llvm::zip(op.getReassociationIndices(), get(op.getSrc())))
      requireProduct(b, ArrayRef(parts).slice(group[0], group.size()), size);
    define(op, parts);
  }

  void resolve(tensor::CollapseShapeOp op) {
    MixedSizes parts = get(op.getSrc()), sizes;
    for (ArrayRef<int64_t> group : op.getReassociationIndices()) {
      sizes.push_back(b.getIndexAttr(1));
      for (int64_t dim : group)
        sizes.back() = combine<arith::MulIOp>(sizes.back(), parts[dim]);
    }
    define(op, sizes);
  }

  void resolve(tensor::PadOp op) {
    MixedSizes sizes = get(op.getSource());
    for (auto [size, low, high] :
         llvm::zip_equal(sizes, op.getMixedLowPad(), op.getMixedHighPad())) {
      if (isZeroInteger(low) && isZeroInteger(high))
        continue;
      size = combine<arith::AddIOp>(size, combine<arith::AddIOp>(low, high));
      Int total = toInt(size);
      host::RequireOp::create(b, total < runtime::kMaxElements,
                              "padding cannot give a size of {}", Value(total));
    }
    defineChecked(op, sizes, "padding gives a size of {}, not {}");
  }

  void resolve(tensor::ConcatOp op) {
    MixedSizes sizes = get(op.getInputs().front());
    for (Value input : op.getInputs().drop_front())
      for (auto [dim, size, own] : llvm::enumerate(sizes, get(input))) {
        if (dim == op.getDim())
          size = combine<arith::AddIOp>(size, own);
        else
          requireEqual(size, own,
                       "cannot concatenate tensors whose dimension " +
                           Twine(dim) + " has sizes {} and {}");
      }
    defineChecked(op, sizes, "concatenating gives a size of {}, not {}");
  }

  void resolve(linalg::SoftmaxOp op) {
    if (op.hasPureTensorSemantics())
      joinLoops(op, SmallVector<AffineMap>(
                        2, b.getMultiDimIdentityMap(op.getInputOperandRank())));
  }

  void resolve(linalg::LinalgOp op) {
    if (op.hasPureTensorSemantics())
      joinLoops(op, op.getIndexingMapsArray());
  }

  /// Requires that all dimensions that a loop indexes have the same size.
  void joinLoops(Operation *op, ArrayRef<AffineMap> maps) {
    MixedSizes loops(maps.empty() ? 0 : maps.front().getNumDims());
    auto visitDims = [&](auto callback) {
      for (auto [operand, map] : llvm::enumerate(maps))
        for (auto [dim, index] : llvm::enumerate(map.getResults()))
          if (auto loop = dyn_cast<AffineDimExpr>(index))
            callback(operand, dim, get(op->getOperand(operand))[dim],
                     loops[loop.getPosition()]);
    };
    visitDims([](size_t, size_t, OpFoldResult size, OpFoldResult &loop) {
      if (!loop || (isa<Attribute>(size) && !isa<Attribute>(loop)))
        loop = size;
    });
    visitDims(
        [&](size_t operand, size_t dim, OpFoldResult size, OpFoldResult &loop) {
          requireEqual(size, loop,
                       llvm::formatv("dimension {0} of operand {1} of {2} has ",
                                     dim, operand, getSourceName(op)) +
                           "size {}, but another operand makes it {}");
        });
  }

  ImplicitLocOpBuilder b;
  DenseMap<Value, MixedSizes> known;
};
} // namespace

/// Moves the checks, and the arithmetic that they need, ahead of the ops on
/// arrays. Folding carries a static size back to earlier ops, whose own checks
/// would otherwise fail first, and name an op that is not at fault.
static void hoistChecks(Block &body) {
  Operation *first = nullptr;
  DenseSet<Operation *> hoisted;
  for (Operation &op : llvm::make_early_inc_range(body)) {
    if ((isHostArithmetic(&op) || isa<affine::AffineApplyOp, cf::AssertOp,
                                      host::RequireOp, tensor::DimOp>(op)) &&
        llvm::all_of(op.getOperands(), [&](Value operand) {
          return isa<BlockArgument>(operand) ||
                 hoisted.contains(operand.getDefiningOp());
        })) {
      hoisted.insert(&op);
      if (first)
        op.moveBefore(first);
    } else if (!first) {
      first = &op;
    }
  }
}

void tensorcore::resolveSizes(func::FuncOp function) {
  SmallVector<std::pair<Operation *, WalkStage>> steps;
  function->walk([&](Operation *op, const WalkStage &stage) {
    steps.emplace_back(op, stage);
  });
  SizeResolver resolver(function);
  for (auto [op, stage] : steps)
    if (stage.isBeforeAllRegions())
      resolver.visit(op);
    else if (stage.isAfterAllRegions())
      resolver.finish(op);
  hoistChecks(function.front());
}
