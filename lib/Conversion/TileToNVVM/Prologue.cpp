//===- Prologue.cpp - Dequantization of weights into operands -------------===//
//
// At full memory bandwidth there is time for about four instructions per
// weight. Integer-to-float conversions are slow, so they use the magic-number
// trick: the integer goes into the mantissa of a constant whose ulp is 1, and
// the constant is then subtracted. 16-bit arithmetic works on packed pairs.
//
//===----------------------------------------------------------------------===//

#include "Builder/Real.h"
#include "Builder/Scalars.h"
#include "Conversion/TileToNVVM/Lowerings.h"
#include "Hardware/Nibbles.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// Whether an integer is a short sum of 16-bit values, and so far below 2^22.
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

/// If `real` is the integer `code` converted to a float, returns whether the
/// conversion reads it as signed.
static std::optional<bool> matchConversion(Value real, Value code) {
  Operation *op = real.getDefiningOp();
  if (!isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(op))
    return std::nullopt;
  Value whole = op->getOperand(0);
  bool isSigned = isa<arith::SIToFPOp>(op);
  if (whole == code)
    return isSigned;
  if (matchPattern(whole, m_Op<arith::ExtUIOp>(matchers::m_Val(code))))
    return false;
  if (isSigned &&
      matchPattern(whole, m_Op<arith::ExtSIOp>(matchers::m_Val(code))))
    return true;
  return std::nullopt;
}

/// The magic number of `type`: its smallest float whose ulp is 1.
static int64_t getMagic(FloatType type) {
  return int64_t(1) << (type.getFPMantissaWidth() - 1);
}

namespace {

/// Vectorizes the scalar code of two neighbors along K into code on one packed
/// register.
class PairBuilder {
public:
  /// `halves` holds one code in the low bits of each 16-bit half.
  PairBuilder(Thread &t, ArrayRef<Value> codes, Int halves, bool packed)
      : t(t), codes(codes), halves(halves), packed(packed) {}

  /// Returns `x` and `y` as a vector of two 16-bit floats.
  Value pair(Value x, Value y) {
    if (Value known = pairs.lookup({x, y}))
      return known;
    Value made = build(x, y);
    return pairs[{x, y}] = made;
  }

private:
  /// The 16-bit float of `type` that `wide` is an exact extension of, or null.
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

  /// Pairs two ops that `emitScalarOp` computed in f32 and then rounded.
  Value pairArithmetic(Operation *x, Operation *y, Type type) {
    if (!isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp>(x) ||
        !y || x->getName() != y->getName())
      return nullptr;
    if (Value made = pairCenteredCodes(x, y, type))
      return made;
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

  Value splat(FloatType type, double value) {
    return arith::ConstantOp::create(
        t.b, DenseElementsAttr::get(VectorType::get(2, type),
                                    FloatAttr::get(type, value)));
  }

  /// The magic number, ORed with the bits of each code that `mask` selects.
  Value insert(FloatType type, int64_t mask) {
    APFloat magic = FloatAttr::get(type, double(getMagic(type))).getValue();
    auto bits = int64_t(magic.bitcastToAPInt().getZExtValue());
    return LLVM::BitcastOp::create(t.b, VectorType::get(2, type),
                                   (halves & mask * 0x10001) | bits * 0x10001);
  }

  /// The pair of codes minus `zero`, or null if the codes do not fit in the
  /// magic number's mantissa.
  Value pairCodes(Value x, Value y, int64_t zero = 0) {
    auto type = cast<FloatType>(x.getType());
    std::optional<bool> isSigned = matchConversion(x, codes[0]);
    if (!isSigned || isSigned != matchConversion(y, codes[1]))
      return nullptr;
    // A byte's sign bit is worth -128. ORed into the magic number of f16 or
    // bf16 it adds 128, so subtracting that number applies the sign.
    if (*isSigned && !packed)
      return zero ? Value()
                  : arith::SubFOp::create(t.b, insert(type, 0x7f),
                                          insert(type, 0x80));
    int64_t largest = packed ? 0xf : 0xff, magic = getMagic(type);
    if (largest >= magic || std::abs(zero) > magic)
      return nullptr;
    return arith::SubFOp::create(t.b, insert(type, largest),
                                 splat(type, double(magic + zero)));
  }

  /// Removes the magic number and an integer zero point in one subtraction.
  Value pairCenteredCodes(Operation *x, Operation *y, Type type) {
    APFloat zero(0.0F), other(0.0F);
    if (!isa<arith::SubFOp>(x) ||
        !matchPattern(x->getOperand(1), m_ConstantFloat(&zero)) ||
        !matchPattern(y->getOperand(1), m_ConstantFloat(&other)) ||
        zero != other || !zero.isInteger() || ilogb(zero) > 16)
      return nullptr;
    Value first = findNarrow(x->getOperand(0), type);
    Value second = findNarrow(y->getOperand(0), type);
    return first && second
               ? pairCodes(first, second, int64_t(zero.convertToDouble()))
               : Value();
  }

  Value build(Value x, Value y) {
    if (Value made = pairCodes(x, y))
      return made;
    Type type = x.getType();
    Operation *first = x.getDefiningOp(), *second = y.getDefiningOp();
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
  Int halves;
  bool packed;
  DenseMap<std::pair<Value, Value>, Value> pairs;
};

} // namespace

/// Rewrites the conversions of small integers, from `first` to the end of its
/// block, to use the magic number of f32.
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
    Real magic(b, arith::ConstantOp::create(b, b.getF32FloatAttr(0x1.8p23F)));
    Value result = op->getResult(0);
    result.replaceAllUsesWith(convertFloat(
        b, magic.fromBits(Int(b, whole).cast(32) + magic.getBits()) - magic,
        result.getType()));
  }
}

/// A word with one of the two `bytes` in the low bits of each half.
static Int spreadBytes(Thread &t, Int bytes) {
  Value word = LLVM::BitcastOp::create(
      t.b, VectorType::get(kWordBytes, t.b.getI8Type()), bytes.cast(32));
  word = LLVM::ShuffleVectorOp::create(t.b, word, word,
                                       ArrayRef<int32_t>{0, 0, 1, 1});
  return {t.b, LLVM::BitcastOp::create(t.b, t.b.getI32Type(), word)};
}

LogicalResult
tile::readThroughRegion(Thread &t, ReadOp op,
                        function_ref<LogicalResult(Block &)> lowerBody) {
  SharedTile tile = op.getBuffer().getType().getTile();
  bool packed = tile.getElementBytes() == kWordBytes;
  Layout layout = op.getType().getLayout();
  BasicCoord<Int> origin = layout.apply(Index::Warp, t.getGroupWarp(op)) +
                           layout.apply(Index::Lane, t.lane);
  SharedAddresses addresses(t, tile,
                            {origin.row, origin.column / (packed ? 2 : 1)});
  Block &body = op.getBody().front();
  Operation *start = Value(Int(t.b, 0)).getDefiningOp();

  SmallVector<Value> words;
  for (int64_t index = 0; index < layout.getSize(Index::Register); index += 2) {
    Coord at = layout.apply(Index::Register, index);
    int64_t k = op.getK() + at.column;
    int64_t column = packed ? nibbles::findWord(k, std::divides()) : k;
    Value address = addresses.get(t.get(op.getBuffer()), {at.row, column});
    Int stored(t.b, t.load(address, packed ? kWordBytes : 2));
    if (packed)
      stored = stored >> nibbles::findShift(k);

    SmallVector<Value> codes, elements;
    for (int64_t half : {0, 1}) {
      codes.push_back(t.fromStored(
          (packed ? stored >> half * 16 & 15 : stored >> half * 8).cast(8),
          body.getArgument(0).getType()));
      t.values.map(body.getArguments(),
                   ArrayRef<Value>{codes.back(), origin.row + at.row,
                                   origin.column + (at.column + half)});
      if (failed(lowerBody(body)))
        return failure();
      elements.push_back(t.get(body.getTerminator()->getOperand(0)));
    }
    Int halves = packed ? stored : spreadBytes(t, stored);
    words.push_back(
        PairBuilder(t, codes, halves, packed).pair(elements[0], elements[1]));
    words.back() = LLVM::BitcastOp::create(t.b, t.b.getI32Type(), words.back());
  }
  avoidConversions(start);
  t.setRegisters(op, words);
  return success();
}
