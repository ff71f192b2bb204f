//===- TileToNVVM.cpp - From blocks to threads ----------------------------===//
//
// Each kernel is rewritten into a new function, op by op and in order. The old
// function stays intact meanwhile, so an op can still find the role that runs
// it.
//
//===----------------------------------------------------------------------===//

#include "Builder/Math.h"
#include "Conversion/Passes.h"
#include "Conversion/TileToNVVM/Lowerings.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_TILETONVVMPASS
#include "Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static LogicalResult lowerBlock(Thread &t, Block &block);

/// Copies an `arith`, `math` or `scf` op, with the types of its lowered
/// operands.
static LogicalResult lowerForeign(Thread &t, Operation *op) {
  if (!(isa<arith::ArithDialect, math::MathDialect, scf::SCFDialect>(
            op->getDialect()) ||
        isa<UnrealizedConversionCastOp>(op)) ||
      (op->getNumRegions() > 0 &&
       !isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op)))
    return op->emitOpError("cannot be lowered to NVVM");
  auto isTileType = [](Type type) {
    return isa<TileDialect>(type.getDialect());
  };
  if (!isa<scf::SCFDialect>(op->getDialect()) &&
      (llvm::any_of(op->getOperandTypes(), isTileType) ||
       llvm::any_of(op->getResultTypes(), isTileType)))
    return op->emitOpError("cannot carry a tile; only the ops of scf can");
  Operation *copy = t.b.cloneWithoutRegions(*op, t.values);
  for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions())) {
    if (from.empty())
      continue;
    OpBuilder::InsertionGuard guard(t.b);
    Block *body = t.b.createBlock(&to);
    if (auto loop = dyn_cast<scf::ForOp>(copy)) {
      body->addArgument(loop.getStep().getType(), op->getLoc());
      for (Value init : loop.getInitArgs())
        body->addArgument(init.getType(), op->getLoc());
    } else if (auto loop = dyn_cast<scf::WhileOp>(copy)) {
      for (Value given : &to == &loop.getBefore()
                             ? loop.getInits()
                             : loop.getConditionOp().getArgs())
        body->addArgument(given.getType(), op->getLoc());
    }
    t.values.map(from.getArguments(), body->getArguments());
    if (failed(lowerBlock(t, from.front())))
      return failure();
  }
  if (copy->getNumRegions() > 0)
    for (auto [result, yielded] : llvm::zip_equal(
             copy->getResults(),
             copy->getRegion(0).front().back().getOperands().take_back(
                 copy->getNumResults())))
      result.setType(yielded.getType());
  return success();
}

static LogicalResult lowerOp(Thread &t, Operation *op) {
  t.b.setLoc(op->getLoc());
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
#define CASE(Op) .Case([&](tile::Op typed) { return lower(t, typed); })
      TENSORCORE_OPS_WITHOUT_BODY(CASE)
#undef CASE
          .Case<ReadOp, WarpSpecializeOp, StoreOp, TabulateOp>([&](auto typed) {
            return lower(t, typed,
                         [&](Block &body) { return lowerBlock(t, body); });
          })
          .Case([](tile::YieldOp) { return success(); })
          .Case([](PipelineOp left) {
            return left.emitOpError(
                "remains; run tensorcore-lower-rings first");
          })
          .Case([&](math::TanhOp tanh) {
            // `tanh.approx` arrived in sm_75, together with `ldmatrix`.
            if (t.chip.has(Feature::MmaSync)) {
              t.ptxVersion = std::max(t.ptxVersion, 70);
              return lowerForeign(t, tanh);
            }
            OwningOpRef<math::TanhOp> slow = tanh.clone();
            slow->setFastmath(arith::FastMathFlags::afn);
            t.set(tanh, emitMath(t.b, *slow, t.get(tanh.getOperand()))[0]);
            return success();
          })
          .Case([&](gpu::ReturnOp) {
            LLVM::ReturnOp::create(t.b, ValueRange());
            return success();
          })
          .Default([&](Operation *) { return lowerForeign(t, op); });
}

static LogicalResult lowerBlock(Thread &t, Block &block) {
  for (Operation &op : block)
    if (failed(lowerOp(t, &op)))
      return failure();
  if (!isa<ReadOp>(block.getParentOp()) && !t.pending.empty() &&
      t.pending.back().data.getParentBlock() == t.b.getBlock())
    return block.getParentOp()->emitOpError("has a copy that is not committed");
  return success();
}

/// The kernel parameters for one argument, in the order that `tc_host.launch`
/// passes them.
static SmallVector<Type> getParameterTypes(Type type) {
  MLIRContext *context = type.getContext();
  Type i64 = IntegerType::get(context, 64);
  if (isa<TensorMapType>(type))
    return {LLVM::LLVMPointerType::get(context)};
  if (isByteFloat(type))
    return {IntegerType::get(context, 8)};
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref)
    return {type.isIndex() ? i64 : type};
  SmallVector<Type> types{LLVM::LLVMPointerType::get(
      context, unsigned(NVVM::NVVMMemorySpace::Global))};
  types.append(getPassedFields(memref).size(), i64);
  return types;
}

static void bindParameters(Thread &t, ValueRange arguments,
                           ValueRange parameters) {
  auto next = parameters.begin();
  auto complete = [&](ArrayRef<int64_t> known) {
    SmallVector<Int> all;
    for (int64_t value : known)
      all.push_back(ShapedType::isDynamic(value) ? Int(t.b, *next++)
                                                 : Int(t.b, value, 64));
    return all;
  };
  for (Value argument : arguments) {
    Value first = *next++;
    if (isByteFloat(argument.getType()))
      first = t.fromStored(first, argument.getType());
    t.set(argument,
          argument.getType().isIndex() ? Int(t.b, first).toIndex() : first);
    if (auto memref = dyn_cast<MemRefType>(argument.getType()))
      t.views.insert({argument,
                      {first, complete(memref.getShape()),
                       complete(memref.getStridesAndOffset().first),
                       getStoredBytes(memref)}});
  }
}

static LLVM::LLVMFuncOp declareKernel(ImplicitLocOpBuilder &b,
                                      gpu::GPUFuncOp source) {
  MLIRContext *context = b.getContext();
  SmallVector<Type> parameters;
  SmallVector<unsigned> tensorMaps;
  for (Type type : source.getArgumentTypes()) {
    if (isa<TensorMapType>(type))
      tensorMaps.push_back(parameters.size());
    parameters.append(getParameterTypes(type));
  }
  auto kernel = LLVM::LLVMFuncOp::create(
      b, source.getName(),
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(context),
                                  parameters));

  for (unsigned index : tensorMaps) {
    kernel.setArgAttr(
        index, LLVM::LLVMDialect::getByValAttrName(),
        TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), 128)));
    kernel.setArgAttr(index, LLVM::LLVMDialect::getAlignAttrName(),
                      b.getI64IntegerAttr(64));
    kernel.setArgAttr(index, NVVM::NVVMDialect::getGridConstantAttrName(),
                      b.getUnitAttr());
  }

  using Dialect = NVVM::NVVMDialect;
  KernelAttr launch = getKernelAttr(source);
  auto extent = [&](int64_t x) {
    return b.getDenseI32ArrayAttr({int(x), 1, 1});
  };
  setKernelAttr(kernel, launch);
  kernel->setAttr(Dialect::getKernelFuncAttrName(), b.getUnitAttr());
  // `maxntid` and `minnctapersm` together fix the register count that
  // `setmaxnreg` starts from.
  kernel->setAttr(Dialect::getMaxntidAttrName(),
                  extent(launch.getWarps() * kWarpSize));
  kernel->setAttr(Dialect::getMinctasmAttrName(),
                  b.getI32IntegerAttr(launch.getBlocksPerSm()));
  if (launch.getCluster() > 1)
    kernel->setAttr(Dialect::getClusterDimAttrName(),
                    extent(launch.getCluster()));
  return kernel;
}

static LLVM::GlobalOp getSharedMemory(gpu::GPUModuleOp module) {
  constexpr StringLiteral kName = "shared_memory";
  if (auto global = module.lookupSymbol<LLVM::GlobalOp>(kName))
    return global;
  auto b = OpBuilder::atBlockBegin(module.getBody());
  return LLVM::GlobalOp::create(
      b, module.getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External, kName, Attribute(),
      /*alignment=*/kSwizzles[0] * kSwizzleRows,
      unsigned(NVVM::NVVMMemorySpace::Shared));
}

/// Folds the index arithmetic, then lowers it and the loops.
static LogicalResult lowerArithAndLoops(LLVM::LLVMFuncOp kernel) {
  MLIRContext *context = kernel.getContext();
  IRRewriter rewriter(context);
  DominanceInfo dominance;
  (void)applyPatternsGreedily(kernel, RewritePatternSet(context));
  expandByteFloats(kernel);
  eliminateCommonSubExpressions(rewriter, dominance, kernel);

  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalDialect<NVVM::NVVMDialect>();
  target.addLegalOp<BulkStoreOp, MmaSyncOp, StoreAsyncOp, WgmmaOp, WgmmaFenceOp,
                    WgmmaWaitOp>();
  if (failed(applyFullConversion(kernel, target, std::move(patterns))))
    return failure();
  // ui8 and the 8-bit floats all become i8, so the casts between them cancel.
  SmallVector<UnrealizedConversionCastOp> casts;
  kernel.walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
  reconcileUnrealizedCasts(casts);
  return success();
}

static LogicalResult lowerKernel(gpu::GPUFuncOp source) {
  auto module = cast<gpu::GPUModuleOp>(source->getParentOp());
  FailureOr<const Chip *> found = getChip(module);
  if (failed(found))
    return failure();
  const Chip &chip = **found;
  auto target = cast<NVVM::NVVMTargetAttr>(module.getTargetsAttr()[0]);
  if (!llvm::hasSingleElement(source.getBody()))
    return source.emitOpError("must have one block");

  ImplicitLocOpBuilder b(source.getLoc(), source);
  LLVM::LLVMFuncOp kernel = declareKernel(b, source);
  b.setInsertionPointToStart(kernel.addEntryBlock(b));
  Thread thread(b, chip, getKernelAttr(source), getSharedMemory(module));
  bindParameters(thread, source.getArguments(), kernel.getArguments());
  if (failed(lowerBlock(thread, source.front()))) {
    kernel.erase();
    return failure();
  }
  source.erase();
  // PTX versions have two digits, so they compare correctly as text.
  if (std::string needed = "+ptx" + std::to_string(thread.ptxVersion);
      target.getFeatures() < needed)
    module.setTargetsAttr(b.getArrayAttr(NVVM::NVVMTargetAttr::get(
        b.getContext(), target.getO(), target.getTriple(), chip.name, needed)));
  return lowerArithAndLoops(kernel);
}

namespace {
struct TileToNVVM : tensorcore::impl::TileToNVVMPassBase<TileToNVVM> {
  void runOnOperation() override {
    SmallVector<gpu::GPUFuncOp> kernels;
    getOperation().walk([&](gpu::GPUFuncOp function) {
      if (getKernelAttr(function))
        kernels.push_back(function);
    });
    for (gpu::GPUFuncOp kernel : kernels)
      if (failed(lowerKernel(kernel)))
        return signalPassFailure();
  }
};
} // namespace
