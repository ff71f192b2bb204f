//===- Fragment.cpp - One thread's share of a tile ------------------------===//

#include "Codegen/Fragment.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static constexpr int64_t kLanesPerRow = 4;

Fragment Fragment::unpack(ImplicitLocOpBuilder &b, Value value) {
  auto type = cast<FragmentType>(value.getType());
  SmallVector<Type> types(type.getLayout().getSize(Index::Register),
                          type.getElementType());
  return {b, type, ElementsOp::create(b, types, value).getElements()};
}

Value Fragment::pack() const {
  auto packed = FragmentType::get(
      b->getContext(), type.getRows(), type.getColumns(), elements[0].getType(),
      type.getWarpRows(), type.getWarpColumns(), type.getTogether());
  return tile::FromElementsOp::create(*b, packed, elements);
}

SmallVector<size_t> Fragment::findRow(size_t row) const {
  return llvm::filter_to_vector(llvm::seq(elements.size()), [&](size_t index) {
    return getRow(index) == row;
  });
}

Fragment Fragment::map(function_ref<Value(Value, size_t)> function) const {
  Fragment result = *this;
  for (auto [index, element] : llvm::enumerate(result.elements))
    element = function(element, index);
  return result;
}

void Fragment::mapRow(size_t row, function_ref<Real(Real)> function) {
  for (size_t index : findRow(row))
    elements[index] = function({*b, elements[index]});
}

Real Fragment::reduceRow(size_t row, Combine combine) const {
  // With two chains, no instruction waits for the one before it.
  SmallVector<size_t> own = findRow(row);
  Real chains[] = {{*b, elements[own[0]]}, {*b, elements[own[1]]}};
  for (size_t next : llvm::seq<size_t>(2, own.size()))
    chains[next % 2] = combine(chains[next % 2], {*b, elements[own[next]]});
  return combine(chains[0], chains[1]);
}

/// What `values` are in the lane whose number differs by the bit `distance`.
static ValueRange readNeighbor(ImplicitLocOpBuilder &b, ValueRange values,
                               int64_t distance) {
  return ShuffleXorOp::create(b, values.getTypes(), values, distance)
      .getOthers();
}

Real Fragment::reduceLanes(Real value, Combine combine) {
  ImplicitLocOpBuilder &b = value.getBuilder();
  for (int64_t distance = 1; distance < kLanesPerRow; distance *= 2)
    value = combine(value, {b, readNeighbor(b, Value(value), distance)[0]});
  return value;
}

/// The eight elements of a row from `column` on, which four lanes hold.
SmallVector<Value> Fragment::gatherNeighbors(size_t row, int64_t column,
                                             Int firstColumn) const {
  SmallVector<Value> run;
  for (size_t index : findRow(row))
    if (getOffset(index).column / 8 == column / 8)
      run.push_back(elements[index]);
  for (int64_t distance = 1; distance < kLanesPerRow; distance *= 2) {
    ValueRange others = readNeighbor(*b, run, distance);
    Int isLater = (firstColumn & 2 * distance) != 0;
    SmallVector<Value> earlier, later;
    for (auto [own, other] : llvm::zip_equal(run, others)) {
      earlier.push_back(arith::SelectOp::create(*b, isLater, other, own));
      later.push_back(arith::SelectOp::create(*b, isLater, own, other));
    }
    run = earlier;
    run.append(later);
  }
  return run;
}

SmallVector<Value> Fragment::toOperand(OperandType operand,
                                       Int firstColumn) const {
  DenseMap<std::pair<size_t, int64_t>, Value> byCoord;
  if (operand.getMatrices())
    for (auto [index, element] : llvm::enumerate(elements))
      byCoord[{getRow(index), getOffset(index).column}] = element;
  else
    for (size_t row : llvm::seq(getRow(elements.size() - 1) + 1))
      for (int64_t first = 0; first < type.getColumns(); first += 8)
        for (auto [column, element] :
             llvm::enumerate(gatherNeighbors(row, first, firstColumn)))
          byCoord[{row, first + column}] = element;

  Layout own = operand.getLayout();
  SmallVector<Value> kBlocks;
  for (int64_t k = 0; k < type.getColumns(); k += operand.getDepth()) {
    SmallVector<Value> block;
    for (int64_t index : llvm::seq(own.getSize(Index::Register))) {
      Coord at = own.apply(Index::Register, index);
      block.push_back(byCoord.at({at.row / 8, k + at.column}));
    }
    kBlocks.push_back(tile::FromElementsOp::create(*b, operand, block));
  }
  return kBlocks;
}
