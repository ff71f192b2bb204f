//===- Outline.cpp - Outlining ops from an embedder's functions -----------===//

#include "Builder/Linalg.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_OUTLINEPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

static bool isOurs(DestinationStyleOpInterface op) {
  return isa<TensorCoreDialect>(op->getDialect()) ||
         (isa<linalg::LinalgOp>(*op) && isSelected(op, /*selectedOnly=*/true));
}

static void outline(Operation *op, SymbolTable &symbols, ModuleOp functions) {
  SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  // Static empty tensors and scalar constants are cloned instead of passed.
  auto isLocal = [](Value value) {
    auto empty = value.getDefiningOp<tensor::EmptyOp>();
    return empty ? empty.getType().hasStaticShape()
                 : !isa<ShapedType>(value.getType()) &&
                       matchPattern(value, m_Constant());
  };
  auto arguments = llvm::filter_to_vector(used, std::not_fn(isLocal));

  ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
  FunctionType type =
      b.getFunctionType(ValueRange(arguments), op->getResultTypes());
  auto declaration = func::FuncOp::create(
      b, ("tensorcore_" + op->getName().stripDialect()).str(), type);
  declaration.setPrivate();
  symbols.insert(declaration, functions->getIterator());

  b.setInsertionPointToEnd(functions.getBody());
  auto function = func::FuncOp::create(b, declaration.getName(), type);
  b.setInsertionPointToStart(function.addEntryBlock());
  IRMapping values;
  values.map(arguments, function.getArguments());
  for (Value value : llvm::make_filter_range(used, isLocal))
    b.clone(*value.getDefiningOp(), values);
  func::ReturnOp::create(b, b.clone(*op, values)->getResults());

  b.setInsertionPoint(op);
  op->replaceAllUsesWith(func::CallOp::create(b, declaration, arguments));
  eraseAll(op);
}

namespace {
struct Outline : tensorcore::impl::OutlinePassBase<Outline> {
  void runOnOperation() override {
    auto ops =
        collectHostOps<DestinationStyleOpInterface>(getOperation(), isOurs);
    if (ops.empty())
      return;
    SymbolTable symbols(getOperation());
    auto functions = ModuleOp::create(getOperation().getLoc(), "tensorcore");
    functions->setAttr(TensorCoreDialect::kSelectName,
                       UnitAttr::get(&getContext()));
    symbols.insert(functions);
    for (Operation *op : ops)
      outline(op, symbols, functions);
  }
};
} // namespace
