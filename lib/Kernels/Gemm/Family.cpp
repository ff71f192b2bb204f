//===- Family.cpp - The family of gemm and grouped_gemm -------------------===//

#include "Analysis/Alignment.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Kernels/Families.h"
#include "Kernels/Gemm/Cost/Constants.h"
#include "Kernels/Gemm/Emit/Launch.h"
#include <deque>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// The reassociation that makes rows of all the dimensions but the last.
static SmallVector<ReassociationIndices> joinRows(int64_t rank) {
  return {llvm::to_vector<2>(llvm::seq(rank - 1)), {rank - 1}};
}

/// Whether divisions by constants take a row of the merged batch back to its
/// indices.
static bool canSplitRows(ContractionOp op) {
  ArrayRef<int64_t> inner =
      getBufferType(op.getC()).getShape().drop_front().drop_back();
  return llvm::all_of(
      inner, [](int64_t size) { return 0 < size && size <= kMaxSide; });
}

/// Whether the epilogue needs any index of an element but its column.
static bool readsRowIndices(ContractionOp op) {
  SmallVector<Value> staged = getStagedInputs(op);
  auto isOfRows = [&](tensorcore::IndexOp index) {
    return int64_t(index.getDim()) + 1 < getBufferType(op.getC()).getRank();
  };
  return llvm::any_of(op.getEpilogue().getOps<tensorcore::IndexOp>(),
                      isOfRows) ||
         !op.getEpilogue().getOps<ReduceOp>().empty() ||
         llvm::any_of(op.getElementInputs(), [&](ElementInput input) {
           AffineMap map = input.second;
           return !(map.isIdentity() &&
                    llvm::is_contained(staged, input.first)) &&
                  llvm::any_of(
                      llvm::seq(map.getNumDims() - 1),
                      [&](unsigned dim) { return map.isFunctionOfDim(dim); });
         });
}

/// A layer applied to a batch of sequences is one tall GEMM, whose tiles are
/// full however short the sequences are.
static bool canMergeBatch(ContractionOp op, const InputMatrix &b) {
  MemRefType a = getBufferType(op.getA()), c = getBufferType(op.getC());
  int64_t rank = c.getRank();
  if (rank == 2 || a.getRank() != rank || !b.broadcast || op.getTransposeA() ||
      op.getBlockScales(0).first)
    return false;
  for (int64_t dim : llvm::seq(rank - 2))
    if (a.getDimSize(dim) == 1 && c.getDimSize(dim) != 1)
      return false;

  if (!canSplitRows(op) && readsRowIndices(op))
    return false;
  // A block of rows must not straddle two matrices.
  for (ReduceOp reduce : op.getEpilogue().getOps<ReduceOp>())
    if (c.getDimSize(rank - 2) % reduce.getBlock().row != 0)
      return false;

  auto isCollapsible = [&](Value array) {
    return memref::CollapseShapeOp::isGuaranteedCollapsible(
        getBufferType(array), joinRows(rank));
  };
  return isCollapsible(op.getA()) &&
         llvm::all_of(selectFullOutputs(op, op.getDestinations()),
                      isCollapsible);
}

namespace {
class MatrixLaunch final : public Launch {
public:
  MatrixLaunch(const Operands &operands, const KernelFamily &family)
      : Launch(operands, [&](Extent extent) {
          return extent == &Sizes::n
                     ? getLoopSize(operands.b, operands.op.getLoops().end()[-2])
                     : family.emitExtent(operands.b, extent);
        }) {
    if ((shape.groupSizes = op.getGroups()))
      shape.groups = getSize(b, shape.groupSizes, 0).cast(32);
    SharedSizes loops = op.getLoops();
    if (!problem.mergesBatch)
      for (ArrayRef<OperandDim> loop : llvm::drop_end(loops, 3))
        shape.batch.push_back(getLoopSize(b, loop).cast(32));
    buildLoaders();
  }

  SmallVector<Value> getIndices(Operand operand, ArrayRef<Int> batch,
                                BasicCoord<Int> at) const override {
    ArrayRef<int64_t> sizes =
        cast<MemRefType>(views[int(operand)].getType()).getShape().drop_back(2);
    SmallVector<Value> indices;
    for (auto [dim, size] : llvm::enumerate(sizes))
      indices.push_back(size == 1 ? Int(b, 0)
                                  : batch[batch.size() - sizes.size() + dim]);
    indices.append({at.row, at.column});
    return indices;
  }

  WeightCoord findWeights(ArrayRef<Int>, Int n, Int k) const override {
    return {{n, k}, 1, problem.max.k};
  }

  SmallVector<Value> getPoint(ArrayRef<Int> batch,
                              BasicCoord<Int> at) const override {
    SmallVector<Value> point =
        getIndices(Operand::C, batch, config.swap ? at.transpose() : at);
    if (!problem.mergesBatch || !canSplitRows(op))
      return point;
    for (int64_t size : llvm::reverse(
             getBufferType(op.getC()).getShape().drop_front().drop_back())) {
      Int rows(b, point.front());
      point.front() = rows % size;
      point.insert(point.begin(), rows / size);
    }
    return point;
  }
};

/// The matrices are the last two dimensions of the op's arrays.
class GemmFamily final : public ContractionFamily {
public:
  explicit GemmFamily(ContractionOp op)
      : ContractionFamily(op), loops(op.getLoops()) {}

  SmallVector<int64_t> getInnermostDims(OpOperand &operand) override {
    // Choosing the instruction reports a failure later.
    ScopedDiagnosticHandler silence(op.getContext(), [](Diagnostic &) {});
    unsigned number = operand.getOperandNumber();
    if (number > unsigned(Operand::B) || failed(analyze()))
      return {};
    // As the MMA's B, an operand never goes through registers.
    return {getBufferType(operand.get()).getRank() - 1 -
            orient(number == unsigned(Operand::A))[Operand::B].transposed};
  }

  /// A sparse GEMM counts as the dense one that it stands for.
  Int emitMultiplyAdds(ImplicitLocOpBuilder &b) const override {
    Int count(b, int64_t(contraction.getRhsOperands().size()), 64);
    for (ArrayRef<OperandDim> loop : loops)
      count = count * getLoopSize(b, loop);
    return count;
  }

  SizeBounds getTypicalSizes() const override { return kTypicalSizes; }

  Int emitExtent(ImplicitLocOpBuilder &b, Extent extent) const override {
    if (extent == &Sizes::n && !siblings.empty())
      return {b, sizes.max.n, 64};
    Int size(b, 1, 64);
    if (extent == (own.mergesBatch ? &Sizes::m : &Sizes::batch))
      for (ArrayRef<OperandDim> loop : llvm::drop_end(loops, 3))
        size = size * getLoopSize(b, loop);
    if (int64_t index = llvm::find(kExtents, extent) - kExtents)
      size = size * getLoopSize(b, loops.end()[index - 4]);
    return size;
  }

  void chooseShapes(Sizes call, Shapes &shapes) const override {
    // The last open dimension takes what the static ones leave of the batch.
    auto outer = ArrayRef(loops).drop_back(own.mergesBatch ? 2 : 3);
    int64_t rest = own.mergesBatch ? call.m : call.batch;
    for (ArrayRef<OperandDim> loop : outer)
      rest /= std::max<int64_t>(1, shapes.find(loop).value_or(1));
    for (ArrayRef<OperandDim> loop : llvm::reverse(outer))
      shapes.settle(loop, shapes.find(loop) ? 0 : std::exchange(rest, 1));

    std::array<int64_t, 3> sides{call.m, call.n, call.k};
    for (auto [loop, side] :
         llvm::zip_equal(ArrayRef(loops).take_back(3), sides))
      side = shapes.settle(loop, side);
    for (unsigned operand : {0, 1})
      if (auto [scales, extent] = contraction.getBlockScales(operand); scales) {
        shapes.settle({{scales, 0}},
                      llvm::divideCeilSigned(sides[operand], extent));
        shapes.settle({{scales, 1}},
                      llvm::divideCeilSigned(sides[2], kScaleBlockK));
      }
    if (Value groups = contraction.getGroups())
      shapes.settle({{contraction.getB(), 0}, {groups, 0}}, own.groups);
  }

  LogicalResult checkSizes(ImplicitLocOpBuilder &b) const override {
    Value groups = contraction.getGroups();
    SmallVector<StringRef> names(loops.size() - 3, "a batch size");
    names.append({"M", "N", "K"});
    if (groups)
      names.push_back("the number of groups");
    bool ok = succeeded(checkSharedSizes(b, names));

    for (unsigned operand : {0, 1}) {
      auto [scales, extent] = contraction.getBlockScales(operand);
      if (!scales)
        continue;
      Int rows =
          getLoopSize(b, loops.end()[int(operand) - 3]).divideCeil(extent);
      Int blocks = getLoopSize(b, loops.back()).divideCeil(kScaleBlockK);
      Int has[] = {getSize(b, scales, 0), getSize(b, scales, 1)};
      ok &= succeeded(emitRequire(b, (has[0] == rows) & (has[1] == blocks),
                                  "scale_" + kStreamNames[operand] +
                                      " is {}x{}, but there are {}x{} blocks",
                                  {has[0], has[1], rows, blocks}));
    }
    if (groups) {
      Int count = getSize(b, groups, 0);
      ok &= succeeded(emitRequire(b, count <= kMaxSide,
                                  "there are {} groups, and the limit is 2^30",
                                  count));
    }
    for (const auto &sibling : siblings)
      ok &= succeeded(sibling->checkSizes(b));
    return success(succeeded(checkBounds(b, kExtentNames)) && ok);
  }

private:
  void describeMatrices(Problem &p) const override {
    // A group starts at any row, which a row of A or of C cannot.
    bool grouped = contraction.getGroups() != nullptr;
    Value a = contraction.getA(), b = contraction.getB(),
          c = contraction.getC();
    p.inputs[p.swapped] = describeOperand(
        contraction, p.arithmetic, Operand::A, getBufferType(a),
        !contraction.getTransposeA(), !grouped, /*mayUseRegisters=*/!p.swapped);
    p.inputs[!p.swapped] = describeOperand(
        contraction, p.arithmetic, Operand::B, getBufferType(b),
        contraction.getTransposeB(), true, /*mayUseRegisters=*/p.swapped);
    p.result = describeResult(c, getBufferType(c), p.swapped);
    if (p.swapped && grouped)
      std::tie(p.result.aligned, p.result.denseRow) = std::pair(false, 0);
  }

  FailureOr<std::array<SizeRange, 4>> findExtents() override {
    if (Value groups = contraction.getGroups()) {
      constexpr int64_t kLikelyGroups = 8;
      OperandDim matrices{contraction.getB(), 0};
      int64_t count = getStaticSize({matrices, {groups, 0}});
      own.groups = count > 0 ? count : kLikelyGroups;
      own.maxGroups = std::min(getRange(matrices).max, kMaxSide);
    }
    own.mergesBatch = canMergeBatch(contraction, own[Operand::B]);

    auto ranges = llvm::map_to_vector(loops, getCommonRange);
    if (llvm::any_of(ranges,
                     [](SizeRange range) { return range.min > range.max; }))
      return emitError(op.getLoc(), "no size is in all the declared ranges");
    std::array<SizeRange, 4> extents{
        {{1, 1}, ranges.end()[-3], ranges.end()[-2], ranges.back()}};
    for (SizeRange batch : llvm::drop_end(ranges, 3))
      extents[own.mergesBatch] = extents[own.mergesBatch] * batch;
    return extents;
  }

  SmallVector<int64_t> getSides() const override {
    return llvm::map_to_vector(ArrayRef(loops).take_back(3), getStaticSize);
  }

  Value getView(ImplicitLocOpBuilder &b, Operand, Value array) const override {
    if (!own.mergesBatch)
      return array;
    auto type = cast<MemRefType>(array.getType());
    Value merged = b.createOrFold<memref::CollapseShapeOp>(
        array, joinRows(type.getRank()));

    // MLIR forgets the stride of a dynamic number of rows, but the schedule may
    // rely on it.
    auto inferred = cast<MemRefType>(merged.getType());
    auto [strides, offset] = inferred.getStridesAndOffset();
    if (inferred.getLayout().isIdentity() || ShapedType::isStatic(strides[0]))
      return merged;
    strides[0] = type.getStridesAndOffset().first.end()[-2];
    return b.createOrFold<memref::CastOp>(
        MemRefType::get(inferred.getShape(), type.getElementType(),
                        StridedLayoutAttr::get(b.getContext(), offset, strides),
                        type.getMemorySpace()),
        merged);
  }

  bool storesWeightsAlongK() const override {
    MemRefType stored = getBufferType(contraction.getB());
    return stored.getRank() == 2 && contraction.getTransposeB() &&
           stored.getStridesAndOffset().first.back() == 1;
  }

  std::pair<Int, Int> emitNonEmpty(ImplicitLocOpBuilder &b) const override {
    // A declared range can settle what the types leave open.
    auto isPositive = [&](Extent extent) {
      return sizes.min.*extent > 0 ? Int(b, 1, /*bits=*/1)
                                   : emitExtent(b, extent) != 0;
    };
    Int hasResult = isPositive(&Sizes::batch) & isPositive(&Sizes::m) &
                    isPositive(&Sizes::n);
    Int hasTerms = isPositive(&Sizes::k);
    if (Value groups = contraction.getGroups())
      hasTerms = hasTerms & hasElements(b, groups);
    return {hasResult, hasTerms};
  }

  LogicalResult launch(ImplicitLocOpBuilder &b,
                       const Operands *operands) const override {
    std::deque<MatrixLaunch> launches;
    launches.emplace_back(*operands, *this);
    for (const auto &sibling : siblings) {
      FailureOr<Operands> own =
          Operands::prepare(b, *sibling, operands->config, operands);
      if (failed(own))
        return failure();
      Launch &last = launches.back();
      last.next = &launches.emplace_back(*own, *sibling);
    }
    return launches.front().emit();
  }

  SharedSizes loops;
};
} // namespace

static std::unique_ptr<KernelFamily> matchGemm(ScheduledOp op) {
  return isa<GemmOp, GroupedGemmOp>(op)
             ? std::make_unique<GemmFamily>(cast<ContractionOp>(*op))
             : nullptr;
}

const FamilyInfo tensorcore::kGemmFamily{matchGemm, Constants::kBuiltIn};
