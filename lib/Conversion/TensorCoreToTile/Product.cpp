//===- Product.cpp - One op's operands, ready for its kernels -------------===//

#include "Product.h"

#include "Checks.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"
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
  Type element = type.getElementType();
  int64_t bytes = element.getIntOrFloatBitWidth() / 8;
  Int columns = getSize(b, view, -1);
  Int unit = columns.like(kVectorBytes / bytes);
  if (toLines)
    unit = (columns * bytes < 4 * kLineBytes)
               .select(unit, unit.like(kLineBytes / bytes));

  SmallVector<OpFoldResult> sizes = memref::getMixedSizes(b, b.getLoc(), view);
  SmallVector<OpFoldResult> padded = sizes;
  padded.back() =
      getAsOpFoldResult((columns.divideCeil(unit) * unit).toIndex());
  Value packed = memref::SubViewOp::create(
      b, memref::AllocOp::create(b, padded, element, type.getMemorySpace()),
      SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(0)), sizes,
      SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(1)));
  linalg::CopyOp::create(b, view, packed)
      ->setDiscardableAttr(kTopicName, b.getStringAttr("repack"));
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

static Value buildTensorMap(const Product &product, Operand operand) {
  ImplicitLocOpBuilder &b = product.b;
  Value view = product.views[int(operand)], usable;
  SharedTile box = getSharedTile(product.problem, product.schedule, operand);
  if (operand == Operand::C)
    usable = product.alignedResult;
  else
    box.shape = box.splitIntoBoxes(product.schedule.getSharers(operand))->box;
  auto type = tile::BufferType::get(box, getElementTypeOrSelf(view));
  return tile::TensorMapOp::create(
      b, tile::TensorMapType::get(b.getContext(), type), view, usable);
}

FailureOr<Product> Product::prepare(ImplicitLocOpBuilder &b, ContractionOp op,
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

  auto get = [&](Extent extent) {
    return getExtent(b, op, problem, extent).cast(32);
  };
  BasicCoord<Int> shape{get(&Sizes::m), get(&Sizes::n)};
  Product product{b,
                  op,
                  problem,
                  schedule,
                  {},
                  schedule.swap ? shape.transpose() : shape,
                  get(&Sizes::k),
                  op.getGroups() ? getSize(b, op.getGroups(), 0).cast(32)
                                 : Int(b, 0),
                  views,
                  {},
                  aligned};
  SmallVector<SmallVector<OperandDim>> loops = op.getLoops();
  if (!problem.foldsBatch)
    for (ArrayRef<OperandDim> loop : llvm::drop_end(loops, 3))
      product.batch.push_back(getLoopSize(b, loop).cast(32));

  if (schedule.load == CopyKind::TMA)
    for (Operand operand : {Operand::A, Operand::B})
      product.maps[int(operand)] = buildTensorMap(product, operand);
  if (schedule.store == CopyKind::TMA && schedule.splitK == 1)
    product.maps[int(Operand::C)] = buildTensorMap(product, Operand::C);
  return product;
}

SmallVector<Value> Product::getIndices(Operand operand, ArrayRef<Int> entry,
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

Value Product::buildElement(Value sum, ArrayRef<Int> entry,
                            BasicCoord<Int> at) const {
  ContractionOp own = op;
  auto read = [&](Value array, AffineMap map) -> Value {
    SmallVector<Value> indices;
    if (array == own.getC()) {
      indices = getIndices(Operand::C, entry, at);
      array = views[int(Operand::C)];
    } else {
      SmallVector<Value> point =
          getIndices(Operand::C, entry, schedule.swap ? at.transpose() : at);
      // From the right, since a folded batch has no indices.
      for (unsigned dim : llvm::seq(map.getNumResults()))
        indices.push_back(
            point[point.size() - map.getNumDims() + map.getDimPosition(dim)]);
    }
    for (Value &index : indices)
      index = Int(b, index).cast(64);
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
