//===- Product.cpp - One launch's operands, ready for its kernels ---------===//

#include "Product.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Checks.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Explain.h"
#include "tensorcore/Dialect/Tile/IR/Tile.h"
#include "tensorcore/Support/Scalars.h"
#include "tensorcore/Support/Views.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Copies `view` into a temporary whose rows are padded to 16 bytes. With
/// `toLines`, long ones are padded to whole lines.
static Value repack(ImplicitLocOpBuilder &b, Value view, bool toLines) {
  auto type = cast<MemRefType>(view.getType());
  int64_t bytes = type.getElementTypeBitWidth() / 8;
  Int columns = getSize(b, view, -1);
  Int unit = columns.like(kVectorBytes / bytes);
  if (toLines)
    unit = (columns * bytes < kLongRowBytes)
               .select(unit, unit.like(kLineBytes / bytes));

  Value packed =
      allocateRows(b, type, memref::getMixedSizes(b, b.getLoc(), view), unit);
  setTopic(linalg::CopyOp::create(b, view, packed), "repack");
  return packed;
}

/// A type for either view, which keeps the strides that they have in common.
static MemRefType getCommonType(MemRefType view, int64_t paddedColumns) {
  SmallVector<int64_t> strides = view.getStridesAndOffset().first;
  auto packed = SaturatedInteger::wrap(1);
  for (int64_t dim : llvm::reverse(llvm::seq(view.getRank()))) {
    if (strides[dim] != packed.asInteger())
      strides[dim] = ShapedType::kDynamic;
    packed = packed * SaturatedInteger::wrap(dim + 1 == view.getRank()
                                                 ? paddedColumns
                                                 : view.getDimSize(dim));
  }
  return MemRefType::get(
      view.getShape(), view.getElementType(),
      StridedLayoutAttr::get(view.getContext(), ShapedType::kDynamic, strides),
      view.getMemorySpace());
}

/// `view` if its rows turn out aligned, and otherwise a copy whose rows are.
/// Either way the same kernel serves.
static Value ensureAligned(ImplicitLocOpBuilder &b, Value view,
                           const Matrix &matrix) {
  if (!matrix.aligned)
    return repack(b, view, /*toLines=*/true);
  Int aligned = hasAlignedRows(b, view);
  if (aligned.getConstant() == 1)
    return view;

  auto type = cast<MemRefType>(view.getType());
  int64_t columns = type.getShape().back();
  bool dynamic = ShapedType::isDynamic(columns);
  MemRefType common = getCommonType(
      type, dynamic ? columns
                    : int64_t(llvm::alignTo(
                          columns, kVectorBytes / getByteWidth(matrix.type))));
  auto unify = [&](Value chosen) {
    return SmallVector<Value>{b.createOrFold<memref::CastOp>(common, chosen)};
  };
  return emitIfElse(
      b, aligned, [&] { return unify(view); },
      [&] { return unify(repack(b, view, /*toLines=*/dynamic)); })[0];
}

FailureOr<Operands> Operands::prepare(ImplicitLocOpBuilder &b, ContractionOp op,
                                      const Problem &problem,
                                      const Schedule &schedule) {
  std::array<Value, 3> views;
  for (Operand operand : {Operand::A, Operand::B, Operand::C}) {
    Value &view = views[int(operand)] = getRowView(b, op, problem, operand);
    if (operand == Operand::C || schedule.load == CopyKind::Gather)
      continue;
    if (schedule.mayRepack(operand))
      view = ensureAligned(b, view, problem[operand]);
    else if (failed(emitRequire(b, hasAlignedRows(b, view),
                                "an operand's rows are not contiguous and "
                                "16-byte aligned, and it may not be repacked")))
      return failure();
  }

  Value c = views[int(Operand::C)];
  Int aligned(b, 0, /*bits=*/1);
  if (const Matrix &result = problem[Operand::C]; result.aligned)
    aligned =
        hasAlignedRows(b, c) &
        (getSize(b, c, -1) * getByteWidth(result.type) % kVectorBytes == 0);
  return Operands{b, op, problem, schedule, views, aligned};
}

Product::Product(const Operands &operands, Int m, Int n, Int k)
    : Operands(operands), shape{m.cast(32), n.cast(32)}, k(k.cast(32)),
      groups(b, 0) {
  if (schedule.swap)
    shape = shape.transpose();
  if (!problem[Operand::C].windowed)
    return;
  SmallVector<Value> arrays(op.getExtras());
  arrays.push_back(views[int(Operand::C)]);
  for (Value array : arrays)
    lastIndices[array] = llvm::map_to_vector(
        llvm::seq(cast<MemRefType>(array.getType()).getRank()),
        [&](int64_t dim) { return getSize(b, array, dim) - 1; });
}

void Product::buildTensorMaps(
    function_ref<SmallVector<Value>(Operand)> window) {
  for (Operand operand : {Operand::A, Operand::B, Operand::C}) {
    bool isResult = operand == Operand::C;
    if ((isResult ? schedule.store : schedule.load) != CopyKind::TMA ||
        (isResult && schedule.splitK > 1))
      continue;
    Value view = views[int(operand)];
    SharedTile box = getSharedTile(problem, schedule, operand);
    if (!isResult)
      box.shape = box.splitIntoBoxes(schedule.getSharers(operand))->box;
    auto type = tile::BufferType::get(box, getElementTypeOrSelf(view));
    maps[int(operand)] = tile::TensorMapOp::create(
        b, tile::TensorMapType::get(b.getContext(), type), view,
        isResult ? Value(alignedResult) : Value(),
        problem[operand].windowed ? window(operand) : SmallVector<Value>());
  }
}

Value Product::buildElement(Value sum, ArrayRef<Int> entry,
                            BasicCoord<Int> at) const {
  ContractionOp own = op;
  auto read = [&](Value array, AffineMap map) -> Value {
    SmallVector<Value> indices;
    if (array == own.getC()) {
      indices = getIndices(Operand::C, entry, at);
      array = views[int(Operand::C)];
    } else {
      SmallVector<Value> point = getPoint(entry, at);
      for (unsigned dim : llvm::seq(map.getNumResults()))
        indices.push_back(
            point[point.size() - map.getNumDims() + map.getDimPosition(dim)]);
    }
    for (auto [dim, index] : llvm::enumerate(indices)) {
      index = Int(b, index).cast(64);
      // A pixel outside the image is not stored, but it is computed.
      if (problem[Operand::C].windowed)
        index = Int(b, index).min(lastIndices.at(array)[dim]);
    }
    return tile::GetOp::create(b, getElementTypeOrSelf(array), array, indices)
        .getResult(0);
  };
  return own.buildElement(b, sum, read, emitScalarOp);
}

std::string Product::getName(StringRef kind) const {
  Problem own = problem.orient(/*swap=*/false);
  auto spell = [&](Extent extent, StringRef letter) {
    return own.isStatic(extent) ? std::to_string(own.most.*extent)
                                : letter.str();
  };
  return llvm::formatv("{0}_{1}x{2}x{3}_{4}_tile{5}x{6}x{7}", kind,
                       spell(&Sizes::m, "M"), spell(&Sizes::n, "N"),
                       spell(&Sizes::k, "K"),
                       tensorcore::getName(problem[Operand::A].type),
                       schedule.tile.row, schedule.tile.column, schedule.tileK);
}

MatrixProduct::MatrixProduct(const Operands &all)
    : Product(all, getExtent(all.b, all.op, all.problem, &Sizes::m),
              getExtent(all.b, all.op, all.problem, &Sizes::n),
              getExtent(all.b, all.op, all.problem, &Sizes::k)) {
  if (Value sizes = op.getGroups())
    groups = getSize(b, sizes, 0).cast(32);
  SmallVector<SmallVector<OperandDim>> loops = op.getLoops();
  if (!problem.foldsBatch)
    for (ArrayRef<OperandDim> loop : llvm::drop_end(loops, 3))
      batch.push_back(getLoopSize(b, loop).cast(32));
  buildTensorMaps();
}

SmallVector<Value> MatrixProduct::getIndices(Operand operand,
                                             ArrayRef<Int> entry,
                                             BasicCoord<Int> at) const {
  ArrayRef<int64_t> sizes =
      cast<MemRefType>(views[int(operand)].getType()).getShape().drop_back(2);
  SmallVector<Value> indices;
  for (auto [dim, size] : llvm::enumerate(sizes))
    indices.push_back(size == 1 ? Int(b, 0)
                                : entry[entry.size() - sizes.size() + dim]);
  indices.append({at.row, at.column});
  return indices;
}
