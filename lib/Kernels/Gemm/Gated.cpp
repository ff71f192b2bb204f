//===- Gated.cpp - Two products of one left factor ------------------------===//

#include "Kernels/Gemm/Gated.h"

#include "Analysis/Constants.h"
#include "Builder/Linalg.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Conv/ImplicitGemm.h"
#include "Kernels/Gemm/Config.h"
#include "Kernels/Gemm/Matrices.h"

using namespace mlir;
using namespace mlir::tensorcore;

bool tensorcore::runsPaired(GemmOp gemm, Value paired) {
  auto op = cast<ContractionOp>(*gemm);
  Pins pins(op);
  if (!op.hasPureBufferSemantics() || !multipliesIn16Bits(op) ||
      !getTarget(op).chip->has(Feature::Wgmma) ||
      pins.instruction.value_or(InstructionKind::Wgmma) !=
          InstructionKind::Wgmma ||
      pins.load.value_or(CopyKind::TMA) != CopyKind::TMA)
    return false;
  // Each fills half of the rows of one tile.
  MemRefType b = getBufferType(op.getB());
  SmallVector<int64_t> strides = b.getStridesAndOffset().first;
  auto isUsable = [&](Value factor) {
    Matrix matrix = describeFactor(factor, getBufferType(factor),
                                   op.getTransposeB(), /*mayTranspose=*/true,
                                   /*needsKMajor=*/false);
    return matrix.kMajor && matrix.aligned;
  };
  return strides == getBufferType(paired).getStridesAndOffset().first &&
         isUsable(op.getB()) && isUsable(paired);
}

bool tensorcore::affordsPair(Problem problem, int64_t workspaceLimit) {
  problem.matrices[int(Operand::B)].halves = 2;
  return problem.getRepackBytes(Operand::A) +
             problem.getRepackBytes(Operand::B) <=
         workspaceLimit;
}

/// Whether the stored weights can be copied as they are, in rows along K.
static bool liesAlongK(ContractionOp op) {
  MemRefType stored = getBufferType(op.getB());
  SmallVector<int64_t> strides = stored.getStridesAndOffset().first;
  std::optional<Convolution> conv = Convolution::get(op);
  if (!conv)
    return stored.getRank() == 2 && op.getTransposeB() && strides.back() == 1;
  // Narrow channels are merged or folded, into a filter with zeros in it.
  int64_t inputs = conv->getGroupChannels(Convolution::Image);
  int64_t outputs = conv->getGroupChannels(Convolution::Output);
  bool isWide =
      inputs > kShortestStep &&
      (conv->groups == 1 || std::gcd(inputs, outputs) % kShortestStep == 0);
  // A constant is reordered when compiling.
  return isWide && (strides[conv->getOrder(Convolution::Filter).back()] == 1 ||
                    ConstantArray::get(op.getB()));
}

bool tensorcore::runsInRegisters(const Prologue &prologue) {
  ContractionOp op = prologue.op;
  Type factor = getElementTypeOrSelf(op.getA());
  return (prologue.packed || getElementTypeOrSelf(op.getB()).isInteger(8)) &&
         liesAlongK(op) && multipliesIn16Bits(op) &&
         Pins(op).instruction != InstructionKind::Fma &&
         llvm::any_of(getInstructions(*getTarget(op).chip),
                      [&](const Mma *row) {
                        return row->kind == MmaKind::MmaSync &&
                               row->multiply == getHardwareType(factor);
                      });
}

/// Gives a convolution the order of filter that its kernel wants. Returns the
/// map from the indices of its old `b` to those of such a one.
static AffineMap reorderFactors(ContractionOp op, int64_t rank) {
  auto order = llvm::to_vector(llvm::seq(rank));
  if (std::optional<ImplicitGemm> conv = ImplicitGemm::get(op)) {
    order = conv->getOrder(Convolution::Filter);
    conv->filterOrder =
        conv->runsPlain() ? FilterOrder::HWIO : FilterOrder::OHWI;
    order = conv->toOwnOrder<int64_t>(Convolution::Filter, order);
    op.setGeometryAttr(conv->getAttr());
  }
  return AffineMap::getPermutationMap(order, op.getContext());
}

void tensorcore::expandPrologue(const Prologue &prologue) {
  ContractionOp op = prologue.op;
  ImplicitLocOpBuilder outer(op.getLoc(), op);
  SmallVector<int64_t> shape = prologue.getShape();
  AffineMap order = reorderFactors(op, int64_t(shape.size()));
  Value factors = allocateLike(
      outer, op.getB(),
      getAsIndexOpFoldResult(op.getContext(), order.compose(shape)),
      getElementTypeOrSelf(op.getA()));
  linalg::GenericOp made =
      buildGeneric(outer, getPrologueInputs(prologue), {factors, order},
                   [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                     return buildPrologue(b, prologue, elements.drop_back(),
                                          shape.size() - 1);
                   });
  setTopic(made, "prologue");
  auto holder = cast<PrologueOp>(*op);
  holder.getBMutable().set(getOutput(made));
  holder.setPrologueExtras({});
  holder.setPackedB(false);
  holder.getPrologue().getBlocks().clear();
}
