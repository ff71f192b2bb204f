//===- MixPrecision.cpp - Automatic mixed precision -----------------------===//
//
// The operands of an f32 contraction become 16-bit. A tensor that is used only
// as such an operand is computed in 16 bits to begin with, and so is one that
// lies between two contractions with only elementwise ops on either side.
//
//===----------------------------------------------------------------------===//

#include "Builder/ArrayTypes.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/IR/Prologue.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_MIXPRECISIONPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

static bool isMixed(Operation *operation) {
  auto op = dyn_cast_if_present<ContractionOp>(operation);
  return op && getElementTypeOrSelf(op.getA()).isF32() &&
         !op.getPrecisionAttr() && !Prologue::get(op) && !op.getPairedB();
}

/// Whether the op that gives the tensor `value` can give it in 16 bits.
static bool canNarrow(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumResults() != 1 || !isa<TensorType>(value.getType()) ||
      !getElementTypeOrSelf(value).isF32())
    return false;
  return isMixed(op) ? !cast<ContractionOp>(op).readsDestination()
                     : isElementwise(op) || fusion::isReshape(op);
}

namespace {
class Mixer {
public:
  Mixer(ModuleOp module, Type half) : module(module), half(half) {}

  void run() {
    plan();
    SmallVector<Operation *> ops;
    module.walk([&](Operation *op) {
      if (isMixed(op) ||
          (op->getNumResults() == 1 && narrow.contains(op->getResult(0))))
        ops.push_back(op);
    });
    for (Operation *op : ops) {
      ImplicitLocOpBuilder b(op->getLoc(), op);
      if (auto contraction = dyn_cast<ContractionOp>(op))
        rewrite(b, contraction);
      else if (auto structured = dyn_cast<linalg::LinalgOp>(op))
        rewrite(b, structured);
      else
        rewriteReshape(b, op);
    }
  }

private:
  void plan() {
    DenseSet<Value> fromContractions;
    module.walk([&](Operation *op) {
      if (op->getNumResults() == 1 && canNarrow(op->getResult(0)) &&
          (isMixed(op) || llvm::any_of(op->getOperands(), [&](Value input) {
             return fromContractions.contains(input);
           })))
        fromContractions.insert(op->getResult(0));
    });
    module.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      Value value = op->getNumResults() == 1 ? op->getResult(0) : Value();
      if (!value || value.use_empty() || !canNarrow(value))
        return;
      auto allows = [&](OpOperand &use) {
        Operation *user = use.getOwner();
        if (isMixed(user))
          return use.getOperandNumber() < 2;
        return isa<tensor::DimOp>(user) ||
               (user->getNumResults() == 1 &&
                narrow.contains(user->getResult(0)) &&
                (fusion::isReshape(user) || fromContractions.contains(value)));
      };
      if (llvm::all_of(value.getUses(), allows))
        narrow.insert(value);
    });
  }

  Value allocate(ImplicitLocOpBuilder &b, Value like) const {
    return allocateLike(b, like, getSizes(b, like), half);
  }

  /// Converts `tensor` to 16 bits. A constant is rounded at compile time.
  Value convert(ImplicitLocOpBuilder &b, Value tensor) const {
    if (getElementTypeOrSelf(tensor) == half)
      return tensor;
    ElementsAttr constant;
    std::optional<std::string> bytes;
    if (matchPattern(tensor, m_Constant(&constant)))
      bytes = serializeConstant(constant);
    if (!bytes)
      return buildQuantize(b, tensor, /*scale=*/{}, allocate(b, tensor));
    return arith::ConstantOp::create(
        b, cast<DenseFPElementsAttr>(
               DenseElementsAttr::getFromRawBuffer(
                   constant.getShapedType(), {bytes->data(), bytes->size()}))
               .mapValues(half, [&](APFloat element) {
                 bool inexact = false;
                 element.convert(cast<FloatType>(half).getFloatSemantics(),
                                 APFloat::rmNearestTiesToEven, &inexact);
                 return element.bitcastToAPInt();
               }));
  }

  void rewrite(ImplicitLocOpBuilder &b, ContractionOp op) const {
    bool narrows = op->getNumResults() && narrow.contains(op->getResult(0));
    explain(op, "mixed", "the operands{0} become {1}",
            narrows ? " and the result" : "", half);
    // A buffer may have other users, so it is converted for this op alone.
    if (op.hasPureBufferSemantics())
      return op.setPrecisionAttr(PrecisionAttr::get(
          b.getContext(), std::nullopt, half, b.getF32Type(), 1, 0));
    for (OpOperand &operand : op->getOpOperands().take_front(2))
      operand.set(convert(b, operand.get()));
    if (!narrows)
      return;
    op.getDpsInitOperand(0)->set(allocate(b, op.getC()));
    op->getResult(0).setType(op.getC().getType());
    if (op.getEpilogue().empty())
      return;
    op.getEpilogue().getArguments().back().setType(half);
    Operation *yield = op.getEpilogue().front().getTerminator();
    b.setInsertionPoint(yield);
    if (!op.getScaleC())
      yield->setOperand(0, convertFloat(b, yield->getOperand(0), half));
  }

  /// Makes a linalg op store 16 bits. The arithmetic in its body stays in f32.
  void rewrite(ImplicitLocOpBuilder &b, linalg::LinalgOp named) const {
    SmallVector<ElementInput> inputs;
    for (OpOperand *input : named.getDpsInputOperands())
      inputs.emplace_back(input->get(), named.getMatchingIndexingMap(input));
    OpOperand *init = named.getDpsInitOperand(0);
    Block &block = *named.getBlock();
    linalg::GenericOp op = buildGeneric(
        b, inputs,
        {allocate(b, init->get()), named.getMatchingIndexingMap(init)},
        [&](ImplicitLocOpBuilder &b, ValueRange elements) {
          SmallVector<Value> wide;
          for (auto [argument, element] :
               llvm::zip(block.getArguments(), elements.drop_back()))
            wide.push_back(convertFloat(b, element, argument.getType()));
          return convertFloat(b, inlineScalars(b, block, wide)[0], half);
        });
    named->replaceAllUsesWith(op);
    named->erase();
  }

  void rewriteReshape(ImplicitLocOpBuilder &b, Operation *op) const {
    op->setOperand(0, convert(b, op->getOperand(0)));
    Value result = op->getResult(0);
    result.setType(cast<ShapedType>(result.getType()).clone(half));
  }

  ModuleOp module;
  Type half;
  /// The tensors that are computed in 16 bits.
  DenseSet<Value> narrow;
};

struct MixPrecision : tensorcore::impl::MixPrecisionPassBase<MixPrecision> {
  using Base::Base;

  void runOnOperation() override {
    convertElementwiseOps(getOperation());
    Mixer(getOperation(), getPreferredType(getOperation(), preferredType))
        .run();
  }
};
} // namespace
