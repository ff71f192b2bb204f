//===- Reference.cpp - One element of a product, in float64 ---------------===//

#include "Reference.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "tensorcore/Conversion/Passes.h"
#include "tensorcore/Support/Int.h"

using namespace mlir;
using namespace mlir::tensorcore;

static constexpr llvm::StringLiteral kProbeName = "probe";

static Value emitAddress(ImplicitLocOpBuilder &b, Value base, Type element,
                         Value offset) {
  return LLVM::GEPOp::create(b, base.getType(), element, base, offset);
}

/// Emits the body of `generic` at one point of its iteration space, and
/// returns `sum` with that point's term added.
static Value emitTerm(ImplicitLocOpBuilder &b, linalg::GenericOp generic,
                      ValueRange bases, ArrayRef<Int> point, Value sum) {
  IRMapping mapping;
  for (auto [input, base] :
       llvm::zip_equal(generic.getDpsInputOperands(), bases)) {
    auto type = cast<MemRefType>(input->get().getType());
    AffineMap map = generic.getMatchingIndexingMap(input);
    Int offset(b, 0, 64);
    for (auto [dimension, stride] :
         llvm::enumerate(type.getStridesAndOffset().first))
      offset = offset + point[map.getDimPosition(dimension)] * stride;
    Type element = type.getElementType();
    Value loaded =
        LLVM::LoadOp::create(b, element, emitAddress(b, base, element, offset));
    mapping.map(generic.getMatchingBlockArgument(input), loaded);
  }
  Block *body = generic.getBody();
  mapping.map(body->getArguments().back(), sum);
  for (Operation &op : body->without_terminator())
    b.clone(op, mapping);
  return mapping.lookup(body->getTerminator()->getOperand(0));
}

static void emitProbe(ImplicitLocOpBuilder &b, GemmOp op) {
  Type f64 = b.getF64Type(), i64 = b.getI64Type();
  Block scratch;
  Value sum = scratch.addArgument(
      MemRefType::get({ContractionOp(op).getM(), ContractionOp(op).getN()},
                      f64),
      op.getLoc());
  OpBuilder detached(op.getContext());
  OwningOpRef<linalg::GenericOp> generic =
      buildContraction(detached, op, {op.getA(), op.getB()}, sum);

  Type pointer = b.getType<LLVM::LLVMPointerType>();
  auto function = LLVM::LLVMFuncOp::create(
      b, kProbeName,
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                  {pointer, pointer, i64, i64, pointer}));
  b.setInsertionPointToStart(function.addEntryBlock(b));
  ValueRange arguments = function.getArguments();

  auto addMagnitude = [&](Value total, Value value) -> Value {
    return arith::AddFOp::create(b, total, LLVM::FAbsOp::create(b, value));
  };
  auto step = [&](Int k, ValueRange state) -> SmallVector<Value> {
    Value next =
        emitTerm(b, *generic, arguments.take_front(2),
                 {Int(b, arguments[2]), Int(b, arguments[3]), k}, state[0]);
    Value term = arith::SubFOp::create(b, next, state[0]);
    return {next, addMagnitude(state[1], term), addMagnitude(state[2], next)};
  };
  Value zero = arith::ConstantOp::create(b, b.getF64FloatAttr(0));
  SmallVector<Value> fields =
      emitLoop(b, Int(b, 0, 64), Int(b, ContractionOp(op).getK(), 64), 1,
               {zero, zero, zero}, step);
  for (auto [index, field] : llvm::enumerate(fields))
    LLVM::StoreOp::create(b, field,
                          emitAddress(b, arguments[4], f64, Int(b, index, 64)));
  LLVM::ReturnOp::create(b, ValueRange());
}

llvm::Expected<Reference> Reference::compile(GemmOp op) {
  MLIRContext *context = op.getContext();
  context->loadDialect<arith::ArithDialect, linalg::LinalgDialect,
                       LLVM::LLVMDialect, scf::SCFDialect>();
  registerBuiltinDialectTranslation(*context);
  registerLLVMDialectTranslation(*context);

  OwningOpRef<ModuleOp> module = ModuleOp::create(op.getLoc());
  auto builder =
      ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), module->getBody());
  emitProbe(builder, op);

  PassManager passes(context);
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  if (failed(passes.run(*module)))
    return llvm::createStringError("cannot lower the reference");

  auto jit = HostJIT::create(*module, {}, /*optLevel=*/1);
  if (!jit)
    return jit.takeError();
  llvm::Expected<Probe *> probe = (*jit)->lookup<Probe>(kProbeName);
  if (!probe)
    return probe.takeError();
  return Reference(std::move(*jit), *probe);
}
