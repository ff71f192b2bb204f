//===- Frontend.h - Ops of front ends' own dialects -----------------------===//
//
// torch-mlir and IREE leave what linalg cannot express in dialects of their
// own, `tm_tensor` and `iree_linalg_ext`. The two spell their ops alike. Their
// ops are recognized by name, so this project links neither.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_FRONTEND_FRONTEND_H
#define TENSORCORE_DIALECT_FRONTEND_FRONTEND_H

#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/Operation.h"

namespace mlir::tensorcore {

/// Registers stand-ins for `tm_tensor` and `iree_linalg_ext`, which parse the
/// ops that can be imported. Only the tools call this, as an embedder may have
/// the real dialects under the same names.
void registerFrontendDialects(DialectRegistry &registry);

/// A view of an op on tensors of either dialect, real or stand-in. Nothing
/// about a stand-in has been verified.
struct FrontendOp {
  enum Kind : uint8_t {
    ArgCompare,
    Attention,
    Gather,
    Scan,
    Scatter,
    Sort,
    TopK,
    TopKV2
  };

  static std::optional<FrontendOp> match(Operation *op);

  /// An integer or a boolean attribute, or `otherwise` if the op has none.
  int64_t getInteger(StringRef name, int64_t otherwise) const;
  ArrayRef<int64_t> getDimensionMap() const;

  /// What an attention's region sees for a score of 1. IREE gives it scores in
  /// base 2, unless the op's `decomposition_config` turns `use_exp2` off.
  double getScoreUnit() const;

  Operation *op;
  Kind kind;
  /// The tensors of `ins` and of `outs`, and the operands that are no tensors.
  SmallVector<Value> inputs = {}, outputs = {}, scalars = {};
  /// The block of the op's region, or null.
  Block *body = nullptr;
};

/// The loop whose index `op` gives, if it is an `iree_linalg_ext.index`.
std::optional<int64_t> getFrontendIndex(Operation *op);

/// Whether `op` is of `tm_tensor`.
bool isFromTorch(Operation *op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_FRONTEND_FRONTEND_H
