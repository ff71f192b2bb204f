//===- Weights.cpp - Quantised weights, in linalg -------------------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/Weights.h"
#include "Matrices.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Explain.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Schedule.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Structured.h"
#include "tensorcore/Hardware/Nibbles.h"
#include "tensorcore/Support/Int.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// `array`, at what `index` makes of the last of as many loops as it has.
static ElementInput indexRows(Value array,
                              function_ref<AffineExpr(AffineExpr)> index) {
  int64_t rank = cast<ShapedType>(array.getType()).getRank();
  MutableAffineMap map(
      AffineMap::getMultiDimIdentityMap(rank, array.getContext()));
  map.setResult(rank - 1, index(map.getResult(rank - 1)));
  return {array, map.getAffineMap()};
}

static ElementInput indexAll(Value array) {
  return indexRows(array, [](AffineExpr k) { return k; });
}

static ElementInput indexWords(Value words) {
  return indexRows(words, [](AffineExpr k) {
    return nibbles::findWord(
        k, [](AffineExpr x, int64_t by) { return x.floorDiv(by); });
  });
}

static Value getCode(ImplicitLocOpBuilder &b, Value word, unsigned kLoop) {
  Int k = Int::fromIndex(b, linalg::IndexOp::create(b, kLoop).getResult());
  return (Int(b, word) >> nibbles::findShift(k.cast(32)) & 15).cast(8);
}

SmallVector<ElementInput>
tensorcore::getPrologueInputs(const Prologue &prologue) {
  Value stored = GemmOp(prologue.op).getB();
  SmallVector<ElementInput> inputs{prologue.packed ? indexWords(stored)
                                                   : indexAll(stored)};
  inputs.append(prologue.extras);
  return inputs;
}

Value tensorcore::buildPrologue(ImplicitLocOpBuilder &b,
                                const Prologue &prologue, ValueRange elements,
                                unsigned kLoop) {
  SmallVector<Value> arguments(elements);
  if (prologue.packed)
    arguments[0] = getCode(b, elements[0], kLoop);
  return prologue.build(b, arguments);
}

bool tensorcore::runsInRegisters(const Prologue &prologue) {
  GemmOp op = prologue.op;
  MemRefType stored = getBufferType(op.getB());
  Type factor = getElementTypeOrSelf(op.getA());
  auto product = cast<ContractionOp>(*op);
  return (prologue.packed || stored.getElementType().isInteger(8)) &&
         stored.getRank() == 2 && op.getTransposeB() &&
         stored.getStridesAndOffset().first.back() == 1 &&
         getByteWidth(factor) == 2 &&
         product.getFactorType(op.getA()) == factor &&
         Pins(product).instruction != InstructionKind::Fma &&
         (!op.getPrecision() || !op.getPrecision()->getFold()) &&
         llvm::any_of(getInstructions(*getTarget(op).chip),
                      [&](const Instruction *row) {
                        return row->family == Family::MmaSync &&
                               row->multiply == getHardwareType(factor);
                      });
}

void tensorcore::expandPrologue(const Prologue &prologue) {
  GemmOp op = prologue.op;
  ImplicitLocOpBuilder outer(op.getLoc(), op);
  SmallVector<int64_t> shape = prologue.getShape();
  Value factors = allocateLike(outer, op.getB(),
                               getAsIndexOpFoldResult(op.getContext(), shape),
                               getElementTypeOrSelf(op.getA()));
  linalg::GenericOp made =
      buildGeneric(outer, getPrologueInputs(prologue), indexAll(factors),
                   [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                     return buildPrologue(b, prologue, elements.drop_back(),
                                          shape.size() - 1);
                   });
  setTopic(made, "prologue");
  op.getBMutable().set(getOutput(made));
  op.getPrologueExtrasMutable().clear();
  op.removePrologueMapsAttr();
  op.setPackedB(false);
  op.getPrologue().getBlocks().clear();
}

static void replaceByLinalg(Operation *op, linalg::GenericOp made) {
  op->replaceAllUsesWith(made);
  op->erase();
}

void tensorcore::expandPack(PackOp op) {
  ImplicitLocOpBuilder outer(op.getLoc(), op);
  // The codes of a run's first word. Each later word's are two further on.
  constexpr int64_t kFirst[] = {0, 1, 8, 9, 16, 17, 24, 25};
  auto codes = llvm::map_to_vector(kFirst, [&](int64_t k) {
    return indexRows(op.getInput(), [&](AffineExpr word) {
      return word.floorDiv(4) * nibbles::kRun + word % 4 * 2 + k;
    });
  });
  auto join = [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
    Int word(b, 0);
    for (auto [k, code] : llvm::zip_first(kFirst, elements))
      word = word | (Int(b, code).cast(32) & 15) << nibbles::findShift(k);
    return word;
  };
  replaceByLinalg(op,
                  buildGeneric(outer, codes, indexAll(op.getOutput()), join));
}

void tensorcore::expandUnpack(UnpackOp op) {
  ImplicitLocOpBuilder outer(op.getLoc(), op);
  ElementInput codes = indexAll(op.getOutput());
  replaceByLinalg(
      op, buildGeneric(outer, indexWords(op.getInput()), codes,
                       [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                         return getCode(b, elements[0],
                                        codes.second.getNumDims() - 1);
                       }));
}
