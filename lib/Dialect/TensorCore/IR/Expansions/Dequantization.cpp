//===- Dequantization.cpp - Quantized weights, in linalg ------------------===//

#include "Builder/Linalg.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Hardware/Nibbles.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Indexes `array` by one loop for each dimension, with `index` applied to the
/// last loop.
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
  Int k = getLoopIndex(b, kLoop);
  return (Int(b, word) >> nibbles::findShift(k.cast(32)) & 15).cast(8);
}

SmallVector<ElementInput>
tensorcore::getPrologueInputs(const Prologue &prologue) {
  Value stored = ContractionOp(prologue.op).getB();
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

static void expand(PackOp op) {
  ImplicitLocOpBuilder outer(op.getLoc(), op);
  // `kFirst` lists the codes in the first word of a run of 32. Each later word
  // holds the codes two further along K.
  constexpr int64_t kFirst[] = {0, 1, 8, 9, 16, 17, 24, 25};
  auto codes = llvm::map_to_vector(kFirst, [&](int64_t k) {
    return indexRows(op.getInput(), [&](AffineExpr word) {
      return word.floorDiv(4) * nibbles::kRun + word % 4 * 2 + k;
    });
  });
  auto join = [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
    Int word(b, 0), bits(b, 0, /*bits=*/8);
    for (auto [k, code] : llvm::zip_first(kFirst, elements)) {
      word = word | (Int(b, code).cast(32) & 15) << nibbles::findShift(k);
      bits = bits | Int(b, code);
    }
    cf::AssertOp::create(
        b, bits <= 15,
        "codes must be from 0 to 15; signed ones need a zero point of 8");
    return word;
  };
  replaceWithOutputs(op, getOutput(buildGeneric(
                             outer, codes, indexAll(op.getOutput()), join)));
}

static void expand(UnpackOp op) {
  ImplicitLocOpBuilder outer(op.getLoc(), op);
  ElementInput codes = indexAll(op.getOutput());
  auto extract = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    return getCode(b, elements[0], codes.second.getNumDims() - 1);
  };
  replaceWithOutputs(op,
                     getOutput(buildGeneric(outer, indexWords(op.getInput()),
                                            codes, extract)));
}

void PackOp::expandToLinalg() { expand(*this); }

void UnpackOp::expandToLinalg() { expand(*this); }
