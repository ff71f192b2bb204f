//===- Prologue.cpp - From quantised weights to factors -------------------===//
//
// A weight that is read from memory at full speed leaves time for some four
// instructions. So conversions, which are slow, become sums with a constant
// whose last place is 1, and 16-bit arithmetic works on pairs.
//
//===----------------------------------------------------------------------===//

#include "Thread.h"
#include "tensorcore/Dialect/Tile/IR/Registers.h"
#include "tensorcore/Hardware/Nibbles.h"
#include "tensorcore/Support/Real.h"
#include "tensorcore/Support/Scalars.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// Whether an integer is made of a few bytes, and so far below 2^22.
static bool isSmall(Value whole, int depth = 3) {
  Operation *op = whole.getDefiningOp();
  if (whole.getType().getIntOrFloatBitWidth() <= 16)
    return true;
  if (isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op))
    return op->getOperand(0).getType().getIntOrFloatBitWidth() <= 16;
  APInt constant;
  if (matchPattern(whole, m_ConstantInt(&constant)))
    return constant.isSignedIntN(16);
  return depth > 0 && isa_and_present<arith::AddIOp, arith::SubIOp>(op) &&
         isSmall(op->getOperand(0), depth - 1) &&
         isSmall(op->getOperand(1), depth - 1);
}

static Value skipExtension(Value whole) {
  Operation *op = whole.getDefiningOp();
  return isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op) ? op->getOperand(0)
                                                             : whole;
}

namespace {

/// Turns the scalar code of two neighbours along K into that of one register.
class PairBuilder {
public:
  /// `nibbles` has the two codes in the low bits of its halves, if they are
  /// packed.
  PairBuilder(Thread &t, ArrayRef<Value> codes, std::optional<Int> nibbles)
      : t(t), codes(codes), nibbles(nibbles) {}

  /// A vector of two 16-bit floats.
  Value pair(Value x, Value y) {
    if (Value known = pairs.lookup({x, y}))
      return known;
    Value made = build(x, y);
    return pairs[{x, y}] = made;
  }

private:
  static bool isConversion(Operation *op) {
    return isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(op);
  }

  /// The 16-bit float of `type` that an f32 is the extension of, or else null.
  Value findNarrow(Value wide, Type type) {
    if (auto extension = wide.getDefiningOp<arith::ExtFOp>())
      return extension.getIn().getType() == type ? extension.getIn() : nullptr;
    APFloat constant(0.0F);
    bool inexact = true;
    if (matchPattern(wide, m_ConstantFloat(&constant)))
      constant.convert(cast<FloatType>(type).getFloatSemantics(),
                       APFloat::rmNearestTiesToEven, &inexact);
    return inexact
               ? Value()
               : arith::ConstantOp::create(t.b, FloatAttr::get(type, constant));
  }

  /// For an op that `emitScalarOp` did in f32 and then rounded.
  Value pairArithmetic(Operation *x, Operation *y, Type type) {
    if (!isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp>(x) ||
        !y || x->getName() != y->getName())
      return nullptr;
    SmallVector<Value> operands;
    for (unsigned index : {0, 1}) {
      Value first = findNarrow(x->getOperand(index), type);
      Value second = findNarrow(y->getOperand(index), type);
      if (!first || !second)
        return nullptr;
      operands.push_back(pair(first, second));
    }
    return t.b
        .create(OperationState(t.b.getLoc(), x->getName(), operands,
                               operands[0].getType()))
        ->getResult(0);
  }

  Value build(Value x, Value y) {
    auto type = cast<FloatType>(x.getType());
    auto vector = VectorType::get(2, type);
    Operation *first = x.getDefiningOp(), *second = y.getDefiningOp();
    if (nibbles && isConversion(first) && isConversion(second) &&
        skipExtension(first->getOperand(0)) == codes[0] &&
        skipExtension(second->getOperand(0)) == codes[1]) {
      FloatAttr unit =
          FloatAttr::get(type, 1 << (type.getFPMantissaWidth() - 1));
      auto bits = int64_t(unit.getValue().bitcastToAPInt().getZExtValue());
      return arith::SubFOp::create(
          t.b,
          LLVM::BitcastOp::create(t.b, vector,
                                  (*nibbles & 0x000f000f) | bits * 0x10001),
          arith::ConstantOp::create(t.b, DenseElementsAttr::get(vector, unit)));
    }
    if (isa_and_present<arith::TruncFOp>(first) &&
        isa_and_present<arith::TruncFOp>(second))
      if (Value made =
              pairArithmetic(first->getOperand(0).getDefiningOp(),
                             second->getOperand(0).getDefiningOp(), type))
        return made;
    return t.pack({x, y});
  }

  Thread &t;
  ArrayRef<Value> codes;
  std::optional<Int> nibbles;
  DenseMap<std::pair<Value, Value>, Value> pairs;
};

} // namespace

/// Rewrites the conversions of small integers from `first` on.
static void avoidConversions(Operation *first) {
  SmallVector<Operation *> conversions;
  for (Operation *op = first; op; op = op->getNextNode())
    if (isa<arith::SIToFPOp, arith::UIToFPOp>(op) &&
        !op->getResult(0).getType().isF64() &&
        !op->getOperand(0).getType().isInteger(1) && isSmall(op->getOperand(0)))
      conversions.push_back(op);
  for (Operation *op : conversions) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Value whole = op->getOperand(0);
    bool isSigned = isa<arith::SIToFPOp>(op);
    if (whole.getType().getIntOrFloatBitWidth() < 32)
      whole = isSigned ? arith::ExtSIOp::create(b, b.getI32Type(), whole)
                       : Value(Int(b, whole).cast(32));
    else if (!isSigned && !whole.getDefiningOp<arith::ExtUIOp>())
      continue;
    Real unit(b, arith::ConstantOp::create(b, b.getF32FloatAttr(0x1.8p23F)));
    Value result = op->getResult(0);
    result.replaceAllUsesWith(convertFloat(
        b, unit.fromBits(Int(b, whole).cast(32) + unit.getBits()) - unit,
        result.getType()));
  }
}

LogicalResult
tile::readThroughRegion(Thread &t, ReadOp op,
                        function_ref<LogicalResult(Block &)> lowerBody) {
  SharedTile tile = op.getBuffer().getType().getTile();
  bool packed = tile.elementBytes == kWordBytes;
  Layout layout = op.getType().getLayout();
  BasicCoord<Int> origin = layout.apply(Index::Warp, t.getTeamWarp(op)) +
                           layout.apply(Index::Lane, t.lane);
  SharedAddresses addresses(t, tile,
                            {origin.row, origin.column / (packed ? 2 : 1)});
  Block &body = op.getBody().front();
  Operation *start = Value(Int(t.b, 0)).getDefiningOp();

  SmallVector<Value> words;
  for (int64_t index = 0; index < layout.getSize(Index::Register); index += 2) {
    Coord at = layout.apply(Index::Register, index);
    int64_t k = op.getK() + at.column, bytes = packed ? kWordBytes : 2;
    Int stored(
        t.b,
        LLVM::LoadOp::create(
            t.b, t.getVectorType(bytes),
            addresses.get(
                t.get(op.getBuffer()),
                {at.row, packed ? nibbles::findWord(k, std::divides()) : k}),
            bytes));
    if (packed)
      stored = stored >> nibbles::findShift(k);

    SmallVector<Value> codes, factors;
    for (int64_t half : {0, 1}) {
      codes.push_back(t.fromStored(
          (packed ? stored >> half * 16 & 15 : stored >> half * 8).cast(8),
          body.getArgument(0).getType()));
      t.values.map(body.getArguments(),
                   ArrayRef<Value>{codes.back(), origin.row + at.row,
                                   origin.column + (at.column + half)});
      if (failed(lowerBody(body)))
        return failure();
      factors.push_back(t.get(body.getTerminator()->getOperand(0)));
    }
    words.push_back(
        PairBuilder(t, codes, packed ? std::optional(stored) : std::nullopt)
            .pair(factors[0], factors[1]));
    words.back() = LLVM::BitcastOp::create(t.b, t.b.getI32Type(), words.back());
  }
  avoidConversions(start);
  t.set(op, packRegisters(t.b, words));
  return success();
}
