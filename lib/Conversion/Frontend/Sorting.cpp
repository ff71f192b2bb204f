//===- Sorting.cpp - Sorts and top-k of the rows of matrices --------------===//

#include "Conversion/Frontend/Sorting.h"
#include "Conversion/Frontend/Import.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::frontend;

SmallVector<Value> frontend::buildSort(ImplicitLocOpBuilder &b,
                                       ValueRange matrices,
                                       const Ordering &order, Type indexType) {
  SmallVector<Value> outputs;
  SmallVector<Type> arguments;
  for (Value matrix : matrices) {
    arguments.push_back(getElementTypeOrSelf(matrix));
    outputs.push_back(makeEmptyLike(b, matrix, arguments.back()));
  }
  outputs.push_back(makeEmptyLike(b, matrices[0], indexType));
  if (!order.isKey)
    arguments.append(SmallVector<Type>(arguments));
  auto sort = simt::SortOp::create(b, ValueRange(outputs).getTypes(), matrices,
                                   outputs);
  simt::buildBody(sort, arguments,
                  [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                    return SmallVector<Value>{order.emit(b, elements)};
                  });
  return sort.getResults();
}

Value frontend::buildTakeAlongRows(ImplicitLocOpBuilder &b, Value matrix,
                                   Value columns) {
  return getOutput(buildMap(
      b, columns, makeEmptyLike(b, columns, getElementTypeOrSelf(matrix)),
      [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        return readElement(
            b, matrix,
            {getLoopIndices(b, 1)[0], Int(b, elements[0]).toIndex()});
      }));
}

/// The length of the groups that `buildThroughGroups` should form, or 0 if its
/// five more kernels would cost more than they save.
static int64_t chooseGroupLength(Value matrix, int64_t count) {
  constexpr int64_t kMinLength = 4, kMinColumns = 256, kLongRow = 8192,
                    kManyElements = 1 << 20;
  int64_t rows = getShape(matrix)[0], columns = getShape(matrix)[1];
  if (count < 1 || columns < kMinColumns ||
      (columns <= kLongRow && ShapedType::isStatic(rows) &&
       rows < kManyElements / columns))
    return 0;
  // The two sorts are then equally long.
  auto length = int64_t(llvm::bit_floor(uint64_t(std::sqrt(columns / count))));
  return length < kMinLength ? 0 : length;
}

/// Returns the min key of each group of `length` columns. Columns after the
/// last whole group are left out.
static Value buildGroupKeys(ImplicitLocOpBuilder &b, Value matrix,
                            const Ordering &order, int64_t length) {
  int64_t groups = getShape(matrix)[1] / length;
  Value whole = sliceAlong(b, matrix, 1, b.getIndexAttr(0),
                           b.getIndexAttr(groups * length));
  whole = reshape(
      b, whole, {{0}, {1, 2}},
      {getSizes(b, matrix)[0], b.getIndexAttr(groups), b.getIndexAttr(length)});

  Block scratch;
  ImplicitLocOpBuilder trial(b.getLoc(), b.getContext());
  trial.setInsertionPointToEnd(&scratch);
  Value element = scratch.addArgument(getElementTypeOrSelf(matrix), b.getLoc());
  Type key = order.emit(trial, element).getType();
  AffineMap all = b.getMultiDimIdentityMap(3), rest = all.dropResult(2);
  return getOutput(buildGeneric(
      b, {{whole, all}},
      {buildFilled(b, whole, rest, b.getIntegerAttr(key, -1)), rest},
      [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
        return Int(b, order.emit(b, elements[0])).min(Int(b, elements[1]));
      }));
}

/// The first `count` elements of a row lie in the `count` groups whose own
/// first elements come first. So a reduction reads the matrix once, and only
/// those groups are sorted.
static SmallVector<Value>
buildThroughGroups(ImplicitLocOpBuilder &b, Value matrix, const Ordering &order,
                   Type indexType, int64_t count, int64_t length) {
  int64_t columns = getShape(matrix)[1], rest = columns % length;
  Type i32 = b.getI32Type();
  Value keys = buildGroupKeys(b, matrix, order, length);
  Value chosen = buildTopK(
      b, keys,
      Ordering::ascending(getElementTypeOrSelf(keys).getIntOrFloatBitWidth()),
      i32, b.getIndexAttr(count))[1];
  // Candidates keep the order of their columns, which breaks ties.
  chosen = buildSort(b, chosen,
                     Ordering::ascending(llvm::Log2_64_Ceil(columns)), i32)[0];

  // The columns after the last whole group are always candidates.
  auto locate = [&](ImplicitLocOpBuilder &b, Int candidate) {
    Value at = (candidate / length).min(count - 1).toIndex();
    Int group(b, readElement(b, chosen, {getLoopIndices(b, 1)[0], at}));
    return (candidate < count * length)
        .select(group * length + candidate % length,
                candidate + (columns - rest - count * length));
  };
  Value candidates = buildTensor(
      b, {getSizes(b, matrix)[0], b.getIndexAttr(count * length + rest)},
      getElementTypeOrSelf(matrix),
      [&](ImplicitLocOpBuilder &b, ValueRange at) {
        Int column = locate(b, Int::fromIndex(b, at[1]).cast(32));
        return readElement(b, matrix, {at[0], column.toIndex()});
      });
  SmallVector<Value> first =
      buildTopK(b, candidates, order, i32, b.getIndexAttr(count));
  first[1] = getOutput(
      buildMap(b, first[1], makeEmptyLike(b, first[1], indexType),
               [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
                 return locate(b, {b, elements[0]})
                     .cast(indexType.getIntOrFloatBitWidth());
               }));
  return first;
}

SmallVector<Value> frontend::buildTopK(ImplicitLocOpBuilder &b,
                                       ValueRange matrices,
                                       const Ordering &order, Type indexType,
                                       OpFoldResult count) {
  std::optional<int64_t> known = getConstantIntValue(count);
  bool canSelect =
      order.isKey && known && ShapedType::isStatic(getShape(matrices[0])[1]);
  if (int64_t length = canSelect ? chooseGroupLength(matrices[0], *known) : 0)
    return buildThroughGroups(b, matrices[0], order, indexType, *known, length);
  if (!canSelect)
    emitRemark(b.getLoc())
        << "a top-k sorts whole rows, which is slower for long ones, as "
        << (order.isKey ? "k or their length is dynamic"
                        : "its order is not that of one key");
  return llvm::map_to_vector(
      buildSort(b, matrices, order, indexType), [&](Value sorted) {
        return sliceAlong(b, sorted, 1, b.getIndexAttr(0), count);
      });
}
