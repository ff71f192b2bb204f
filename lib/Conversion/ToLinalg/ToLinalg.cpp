//===- ToLinalg.cpp - Replaces each op with its definition ----------------===//

#include "Conversion/Passes.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_TENSORCORETOLINALGPASS
#include "Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
struct TensorCoreToLinalg
    : tensorcore::impl::TensorCoreToLinalgPassBase<TensorCoreToLinalg> {
  void runOnOperation() override {
    getOperation().walk([](ExpandableOp op) { op.expandToLinalg(); });
  }
};
} // namespace
