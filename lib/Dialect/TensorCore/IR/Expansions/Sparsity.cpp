//===- Sparsity.cpp - Making 2:4 matrices with linalg ops -----------------===//

#include "Dialect/TensorCore/IR/Expansions.h"

#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Hardware/Sparsity.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sparsity;

/// The four elements of a group of `dense`, as inputs of loops that take
/// `perGroup` iterations for each group.
static SmallVector<ElementInput> readGroup(Value dense, int64_t perGroup) {
  AffineExpr row, column;
  bindDims(dense.getContext(), row, column);
  return llvm::map_to_vector(llvm::seq(kGroup), [&](int64_t place) {
    return ElementInput(
        dense,
        AffineMap::get(2, 0, {row, column.floorDiv(perGroup) * kGroup + place},
                       dense.getContext()));
  });
}

static Int toBits(ImplicitLocOpBuilder &b, Value element) {
  return {b, emitBitcast(
                 b, element,
                 b.getIntegerType(element.getType().getIntOrFloatBitWidth()))};
}

/// An unsigned integer that orders elements by magnitude, and is 0 for a zero
/// of either sign.
static Int getMagnitude(ImplicitLocOpBuilder &b, Value element) {
  Type type = element.getType();
  Int bits = toBits(b, element);
  if (isa<FloatType>(type))
    return bits & llvm::maxIntN(type.getIntOrFloatBitWidth());
  return type.isUnsignedInteger() ? bits : bits.min(bits.like(0) - bits);
}

/// The nibble of `kChoices` that says which two elements of `group` are kept,
/// as an i64.
static Int chooseKept(ImplicitLocOpBuilder &b, ValueRange group) {
  Int mask(b, 0, 64);
  for (auto [place, element] : llvm::enumerate(group.take_front(kGroup)))
    mask = mask | (getMagnitude(b, element) != 0).cast(64) << int64_t(place);
  return mask.like(kChoices) >> mask * 4 & 15;
}

static Value pick(ImplicitLocOpBuilder &b, ValueRange group, Int place) {
  Int bits = toBits(b, group[0]);
  for (int64_t other : llvm::seq<int64_t>(1, kGroup))
    bits = (place == other).select(toBits(b, group[other]), bits);
  return emitBitcast(b, bits, group[0].getType());
}

static void expand(PruneOp op) {
  ImplicitLocOpBuilder outer(op.getLoc(), op);
  auto body = [](ImplicitLocOpBuilder &b, ValueRange group) {
    Int place = getLoopIndex(b, 1) % kGroup, beaten(b, 0);
    Value own = pick(b, group, place);
    Int magnitude = getMagnitude(b, own);
    for (int64_t index : llvm::seq(kGroup)) {
      Int other = getMagnitude(b, group[index]);
      beaten = beaten + ((magnitude < other) |
                         ((magnitude == other) & (place.like(index) < place)))
                            .cast(32);
    }
    return emitBitcast(b,
                       (beaten < 2).select(toBits(b, own), magnitude.like(0)),
                       own.getType());
  };
  replaceWithOutputs(
      op, getOutput(buildGeneric(
              outer, readGroup(op.getInput(), kGroup),
              {op.getOutput(), outer.getMultiDimIdentityMap(2)}, body)));
}

/// The row and the group that nibble `index` of a metadata word describes. This
/// is the inverse of `findNibble`.
template <typename T, typename Divide>
static std::pair<T, T> locateNibble(std::array<T, 3> word, int64_t index,
                                    int64_t elementBytes, Divide divide) {
  T row = word[1] * kBlockRows + divide(word[2], 4);
  T group = word[0] * kBlockGroups;
  if (elementBytes == 2)
    return {row + index / 4 * 8, group + word[2] % 4 * 4 + index % 4};
  return {row + word[2] % 2 * 8, group + divide(word[2] % 4, 2) * 8 + index};
}

/// Packs the nibbles in `choices`, which holds one in each byte, into the words
/// of the sparsity `metadata`.
static Value packMetadata(ImplicitLocOpBuilder &outer, Value choices,
                          Value metadata, int64_t elementBytes) {
  constexpr int64_t kPerWord = 8;
  ArrayRef<int64_t> shape = cast<ShapedType>(choices.getType()).getShape();
  AffineMap identity = outer.getMultiDimIdentityMap(3);
  // An index in the padding wraps around, and the value that it reads is not
  // used.
  SmallVector<ElementInput> inputs;
  for (int64_t index : llvm::seq(kPerWord)) {
    auto [row, group] = locateNibble<AffineExpr>(
        {identity.getResult(0), identity.getResult(1), identity.getResult(2)},
        index, elementBytes,
        [](AffineExpr x, int64_t by) { return x.floorDiv(by); });
    inputs.emplace_back(choices,
                        AffineMap::get(3, 0,
                                       {row % std::max<int64_t>(1, shape[0]),
                                        group % std::max<int64_t>(1, shape[1])},
                                       outer.getContext()));
  }
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange nibbles) -> Value {
    Int word(b, 0);
    for (int64_t index : llvm::seq(kPerWord)) {
      auto [row, group] = locateNibble<Int>(
          {getLoopIndex(b, 0), getLoopIndex(b, 1), getLoopIndex(b, 2)}, index,
          elementBytes, [](Int x, int64_t by) { return x / by; });
      word = word | ((row < shape[0]) & (group < shape[1]))
                        .select(Int(b, nibbles[index]).cast(32) << 4 * index,
                                word.like(0));
    }
    return word;
  };
  return getOutput(buildGeneric(outer, inputs, {metadata, identity}, body));
}

void tensorcore::expandCompress(
    CompressOp op, function_ref<void(ImplicitLocOpBuilder &, Value)> check) {
  ImplicitLocOpBuilder outer(op.getLoc(), op);
  Value dense = op.getInput();
  auto type = cast<ShapedType>(dense.getType());
  int64_t rows = type.getDimSize(0), groups = type.getDimSize(1) / kGroup;
  AffineMap identity = outer.getMultiDimIdentityMap(2);

  Value choices = allocateLike(
      outer, dense, {outer.getIndexAttr(rows), outer.getIndexAttr(groups)},
      outer.getI8Type());
  choices = getOutput(
      buildGeneric(outer, readGroup(dense, 1), {choices, identity},
                   [](ImplicitLocOpBuilder &b, ValueRange group) -> Value {
                     return (chooseKept(b, group) ^ kFirstTwo).cast(8);
                   }));
  if (check) {
    Value rest = getOutput(
        buildZeros(outer, allocateLike(outer, dense, {}, outer.getI64Type())));
    rest = getOutput(buildGeneric(
        outer, {{choices, identity}}, {rest, identity.getSliceMap(0, 0)},
        [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
          Int index = getLoopIndex(b, 0) * groups + getLoopIndex(b, 1);
          return Int(b, elements[1])
              .max((Int(b, elements[0]) == kFirstTwo)
                       .select(index.like(rows * groups) - index,
                               index.like(0)));
        }));
    check(outer, rest);
    deallocate(outer, rest);
  }

  Value outputs[] = {
      getOutput(buildGeneric(
          outer, readGroup(dense, 2), {op.getValues(), identity},
          [](ImplicitLocOpBuilder &b, ValueRange group) {
            return pick(b, group,
                        chooseKept(b, group) >> getLoopIndex(b, 1) % 2 * 2 & 3);
          })),
      packMetadata(outer, choices, op.getPositions(),
                   type.getElementTypeBitWidth() / 8)};
  deallocate(outer, choices);
  replaceWithOutputs(op, outputs);
}

void CompressOp::expandToLinalg() {
  expandCompress(*this, [](ImplicitLocOpBuilder &b, Value rest) {
    cf::AssertOp::create(b, Int(b, readElement(b, rest, {})) == 0,
                         "the matrix is not 2:4 sparse");
  });
}

void PruneOp::expandToLinalg() { expand(*this); }
