//===- Tosa.cpp - TOSA, by MLIR's own passes ------------------------------===//

#include "Analysis/CarriedValues.h"
#include "Builder/SourceOps.h"
#include "Conversion/Passes.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToMLProgram/TosaToMLProgram.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_LOWERTOSAPASS
#include "Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

static bool isTosa(Operation *op) {
  return op->getName().getDialectNamespace() == "tosa";
}

/// MLIR's `tosa-to-linalg-pipeline` also canonicalizes, which is not safe this
/// early, and refuses whatever exceeds the limits of TOSA's own profiles.
static OpPassManager buildLowering() {
  OpPassManager passes(ModuleOp::getOperationName());
  passes.addPass(createTosaToMLProgram());
  OpPassManager &each = passes.nest<func::FuncOp>();
  each.addPass(tosa::createTosaOptionalDecompositionsPass());
  each.addPass(tosa::createTosaInferShapesPass());
  each.addPass(tosa::createTosaMakeBroadcastablePass());
  each.addPass(createTosaToSCFPass());
  each.addPass(tosa::createTosaToLinalgNamed());
  each.addPass(tosa::createTosaToLinalg());
  each.addPass(createTosaToTensorPass());
  each.addPass(createTosaToArithPass({/*includeApplyRescale=*/true}));
  return passes;
}

namespace {
struct LowerTosa : tensorcore::impl::LowerTosaPassBase<LowerTosa> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (auto function : module.getOps<func::FuncOp>())
      llvm::for_each(listHostOps(function), recordSourceName);
    bool hasTosa = false;
    module.walk([&](Operation *op) {
      if (isTosa(op)) {
        hasTosa = true;
        recordSourceName(op);
      }
    });
    if (!hasTosa)
      return;
    OpPassManager lowering = buildLowering();
    if (failed(runPipeline(lowering, module)))
      return signalPassFailure();
    // The passes leave the shapes that the lowered ops took.
    module.walk([](Operation *op) {
      if (isTosa(op) && isOpTriviallyDead(op))
        op->erase();
    });
  }
};
} // namespace
