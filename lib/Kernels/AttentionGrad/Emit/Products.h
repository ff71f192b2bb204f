//===- Products.h - The five GEMMs of a step ------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTIONGRAD_EMIT_PRODUCTS_H
#define TENSORCORE_KERNELS_ATTENTIONGRAD_EMIT_PRODUCTS_H

#include "Codegen/MmaEmitter.h"
#include "Kernels/AttentionGrad/Emit/Weights.h"

namespace mlir::tensorcore::attention_grad {

/// Issues the GEMMs with either instruction, and stores dK and dV. Only `wgmma`
/// leaves its results in flight.
class Products {
public:
  /// Allocates the buffers of the weights and of the epilogue.
  explicit Products(const Launch &launch);

  /// S^T from K and Q, or dP^T from V and dO. `input` is the second of those.
  Value issueScores(Input input, Value keys, Value queries) const;

  /// Writes the weights that other warps multiply.
  void share(const Weights &weights) const;

  /// Whether `issueGradient` needs the weights that other warps have shared.
  bool readsShared() const { return config.warps.column > 1; }

  /// Zeros for dK, if `input` is `Q`, or for dV, if it is `DO`.
  Value clearGradient(Input input) const;
  /// The weights as the A operand of dK or of dV.
  SmallVector<Value, 1> getOperand(Input input, const Weights &weights) const;
  Value issueGradient(ArrayRef<Value> operand, Value queries,
                      Value gradient) const;

  /// dQ^T, from the weights that all warps have shared.
  Value issueSums(Value keys) const;

  Value wait(Value accumulator, int pending) const {
    return ofKeys.wait(accumulator, pending);
  }

  void store(const KeyTile &tile, Value dK, Value dV) const;
  void finish() const { epilogue.finish(); }

private:
  Value multiply(const MmaEmitter &mma, MmaOperands operands, int64_t depth,
                 tile::FragmentType type, Value accumulator) const;

  const Launch &launch;
  ImplicitLocOpBuilder &b;
  const Config &config;
  Schedule keyGemm, queryGemm;
  MmaEmitter ofKeys, ofQueries;
  /// The buffers of dS^T and of P^T, or twice the first.
  std::array<Value, 2> shared;
  Epilogue epilogue;
};

} // namespace mlir::tensorcore::attention_grad

#endif // TENSORCORE_KERNELS_ATTENTIONGRAD_EMIT_PRODUCTS_H
