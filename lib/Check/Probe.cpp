//===- Probe.cpp - One element of a linalg op, on the CPU -----------------===//

#include "Check/Probe.h"
#include "Analysis/Combiner.h"
#include "Arrays/HostArray.h"
#include "Builder/ArrayTypes.h"
#include "Builder/Division.h"
#include "Builder/Math.h"
#include "Builder/Real.h"
#include "Builder/Scalars.h"
#include "Builder/Types.h"
#include "Check/HostMath.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

static constexpr StringLiteral kProbeName = "probe", kRoundName = "encode",
                               kWidenName = "decode", kMathName = "evaluate";

// Not every host has instructions or library calls that convert narrow floats.

static uint32_t encodeNarrow(double value, int32_t code) {
  return FloatFormat::get({uint8_t(code), 16, 1})->encode(value);
}

static double decodeNarrow(uint32_t bits, int32_t code) {
  return FloatFormat::get({uint8_t(code), 16, 1})->decode(bits);
}

SmallVector<Value> Probe::getOperands(Operation *op) {
  SetVector<Value> outside;
  // `getUsedValuesDefinedAbove` would miss the values that an op in a scratch
  // module takes from the checked function.
  for (Region &region : op->getRegions())
    region.walk([&](Operation *inner) {
      for (Value value : inner->getOperands())
        if (!region.isAncestor(value.getParentRegion()))
          outside.insert(value);
    });
  SmallVector<Value> all(op->getOperands());
  llvm::append_range(all, outside);
  return all;
}

bool Probe::mayKeep(OpOperand &operand) {
  auto op = dyn_cast<linalg::LinalgOp>(operand.getOwner());
  return op && op.isDpsInit(&operand) &&
         getUnusedDimsBitVector(op.getMatchingIndexingMap(&operand)).any();
}

namespace {
class ProbeBuilder {
public:
  ProbeBuilder(ImplicitLocOpBuilder &b, linalg::LinalgOp op, unsigned output)
      : b(b), op(op), output(op.getDpsInitOperand(output)), f64(b.getF64Type()),
        pointer(b.getType<LLVM::LLVMPointerType>()), at(op.getNumLoops()) {}

  void build() {
    auto declare = [&](StringRef name, Type result, ArrayRef<Type> inputs) {
      return LLVM::LLVMFuncOp::create(
          b, name, LLVM::LLVMFunctionType::get(result, inputs));
    };
    Type i32 = b.getI32Type();
    round = declare(kRoundName, i32, {f64, i32});
    decode = declare(kWidenName, f64, {i32, i32});
    evaluate = declare(kMathName, f64, {i32, f64, f64, f64});
    auto function = declare(kProbeName, b.getType<LLVM::LLVMVoidType>(),
                            {pointer, pointer, pointer, b.getI64Type(), f64});
    b.setInsertionPointToStart(function.addEntryBlock(b));
    operands = function.getArgument(0);
    nudgedOp = function.getArgument(3);
    nudge = function.getArgument(4);

    AffineMap map = op.getMatchingIndexingMap(output);
    for (auto [dim, expr] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        at[loop.getPosition()] =
            Int(b, load(b.getI64Type(), function.getArgument(1), int64_t(dim)))
                .toIndex();
    for (auto [index, value] : llvm::enumerate(Probe::getOperands(op)))
      if (!isa<MemRefType>(value.getType()))
        scalars.map(value, loadElement(value.getType(), getField(index, Data),
                                       Int(b, 0, 64)));

    if (map.getNumResults() < op.getNumLoops())
      combiners = matchCombiners(op);

    // The loops carry the fields of `Element`, and then every output that has
    // the same indexing map as the probed one.
    SmallVector<Value> state(kFields, getConstant(0));
    for (OpOperand &init : op.getDpsInitsMutable()) {
      if (op.getMatchingIndexingMap(&init) != map)
        continue;
      carried.push_back(&init);
      state.push_back(read(init));
      if (findWideCombiner(
              op.getMatchingYieldValue(&init)->get().getDefiningOp()))
        state.back() = toF32(state.back());
    }
    state[Result] = widen(getOwn(state));
    state = emitLoops(0, state);
    if (Value own = getOwn(state); own.getType().isInteger(64))
      state[LowBits] = widen(Int(b, own) & UINT32_MAX);
    for (int64_t field : llvm::seq<int64_t>(kFields))
      LLVM::StoreOp::create(
          b, state[field],
          locate(f64, function.getArgument(2), Int(b, field, 64)));
    LLVM::ReturnOp::create(b, ValueRange());
  }

  int64_t inexactOps = 0;

private:
  // These enumerators follow the members of `Probe::Operand` and of
  // `Probe::Element`.
  enum OperandField : uint8_t { Data, Shape, Strides };
  enum : uint8_t { Result, Terms, Sums, Count, Undefined, LowBits, kFields };

  Value getConstant(double value) {
    return arith::ConstantOp::create(b, b.getF64FloatAttr(value));
  }
  Value locate(Type type, Value base, Value index) {
    return LLVM::GEPOp::create(b, pointer, type, base, index);
  }
  Value load(Type type, Value base, int64_t index) {
    return LLVM::LoadOp::create(b, type, locate(type, base, Int(b, index, 64)));
  }
  Value getField(size_t operand, OperandField field) {
    return load(pointer, operands, 3 * int64_t(operand) + field);
  }
  Value getOwn(ValueRange state) const {
    return state[kFields + (llvm::find(carried, output) - carried.begin())];
  }

  Value loadElement(Type type, Value base, Int offset) {
    Type stored = type.isIndex() ? b.getI64Type() : type;
    if (stored.getIntOrFloatBitWidth() <= 8)
      stored = b.getI8Type();
    Int value(b, LLVM::LoadOp::create(b, stored, locate(stored, base, offset)));
    if (type.isInteger(1))
      return value != 0;
    return type.isIndex() ? value.toIndex() : emitBitcast(b, value, type);
  }

  Value read(OpOperand &operand) {
    Type type = getElementTypeOrSelf(operand.get());
    if (!op.payloadUsesValueFromOperand(&operand) && !Probe::mayKeep(operand))
      return emitZero(b, type);
    SmallVector<Value> indices;
    for (AffineExpr expr : op.getMatchingIndexingMap(&operand).getResults())
      indices.push_back(affine::expandAffineExpr(b, b.getLoc(), expr, at, {}));
    return readAt(operand.getOperandNumber(), type, indices);
  }

  Value readAt(size_t operand, Type type, ArrayRef<Value> indices) {
    Int offset(b, 0, 64);
    for (auto [dim, index] : llvm::enumerate(indices))
      offset =
          offset + Int::fromIndex(b, index) *
                       Int(b, load(b.getI64Type(), getField(operand, Strides),
                                   int64_t(dim)));
    return loadElement(type, getField(operand, Data), offset);
  }

  Int getSize(size_t operand, int64_t dim) {
    Value array = Probe::getOperands(op)[operand];
    int64_t size = cast<ShapedType>(array.getType()).getDimSize(dim);
    return ShapedType::isStatic(size)
               ? Int(b, size, 64)
               : Int(b, load(b.getI64Type(), getField(operand, Shape), dim));
  }

  /// Emits `original` if it is part of an indexed load: a `memref.dim`, a
  /// `memref.load` or an `scf.if`. Returns null for any other op.
  Value emitAccess(Operation &original, IRMapping &values, Value &undefined) {
    auto find = [&](Value array) {
      SmallVector<Value> all = Probe::getOperands(op);
      return llvm::find(all, array) - all.begin();
    };
    if (auto dim = dyn_cast<memref::DimOp>(original))
      return getSize(find(dim.getSource()), *dim.getConstantIndex()).toIndex();
    if (auto load = dyn_cast<memref::LoadOp>(original)) {
      size_t array = find(load.getMemRef());
      SmallVector<Value> indices;
      Int inside(b, 1, /*bits=*/1);
      for (auto [dim, index] : llvm::enumerate(load.getIndices())) {
        indices.push_back(values.lookup(index));
        inside = inside & (Int::fromIndex(b, indices.back()) <
                           getSize(array, int64_t(dim)));
      }
      Type type = load.getType();
      return emitIfElse(
          b, inside,
          [&] { return SmallVector<Value>{readAt(array, type, indices)}; },
          [&] { return SmallVector<Value>{emitZero(b, type)}; })[0];
    }
    auto branch = dyn_cast<scf::IfOp>(original);
    if (!branch)
      return {};
    auto emitSide = [&](Block *side) {
      for (Operation &inner : side->without_terminator())
        emitOp(inner, values, undefined);
      return SmallVector<Value>{values.lookup(side->back().getOperand(0))};
    };
    return emitIfElse(
        b, values.lookup(branch.getCondition()),
        [&] { return emitSide(branch.thenBlock()); },
        [&] { return emitSide(branch.elseBlock()); })[0];
  }

  Int getCode(Type type) { return {b, getArrayElementType(type)->code}; }

  Value widen(Value value) {
    Type type = value.getType();
    if (isByteFloat(type) || type.isUnsignedInteger()) {
      Int bits = Int(b, emitBitcast(b, value, b.getI8Type())).cast(32);
      if (type.isUnsignedInteger())
        return widen(bits);
      return LLVM::CallOp::create(b, decode, ValueRange{bits, getCode(type)})
          .getResult();
    }
    return convertScalarToDtype(
        b, b.getLoc(), value, f64,
        /*isUnsignedCast=*/value.getType().isInteger(1));
  }

  Value toF32(Value value) {
    return convertFloat(b, widen(value), b.getF32Type());
  }

  /// Returns the combiner of `original` if it reduces narrow floats, which
  /// kernels accumulate in f32.
  const Combiner *findWideCombiner(Operation *original) const {
    for (const Combiner &combiner : combiners)
      if (combiner.op == original && combiner.type != combiner.term.getType())
        return &combiner;
    return nullptr;
  }

  Value callHostMath(OpResult result, SmallVector<Value> given) {
    Operation *owner = result.getOwner();
    if (isa<math::IsNormalOp>(owner))
      given.push_back(
          getConstant(APFloat::getSmallestNormalized(
                          cast<FloatType>(owner->getOperand(0).getType())
                              .getFloatSemantics())
                          .convertToDouble()));
    SmallVector<Value> arguments{Int(b, findHostMath(result))};
    for (Value value : given)
      arguments.push_back(widen(value));
    arguments.resize(4, arguments.back());
    return LLVM::CallOp::create(b, evaluate, arguments).getResult();
  }

  /// Perturbs the exact result of an inexact op, if the call selects that op.
  Value addError(Operation &original, Real exact) {
    bool isDouble = original.getResult(0).getType().isF64();
    Real error = exact.abs().max(isDouble ? 0x1p-1022 : 0x1p-126) *
                     getRelativeError(&original) +
                 getAbsoluteError(&original);
    return exact.unless((Int(b, nudgedOp) == inexactOps++) & (exact != 0) &
                            (exact.abs() < HUGE_VAL),
                        exact + error * Real(b, nudge));
  }

  /// Computes an op in f64, which has more than twice the precision of f32, so
  /// rounding the result again equals a single rounding.
  Value emitWide(OpResult own, IRMapping &values) {
    Operation &original = *own.getOwner();
    SmallVector<Value> wide;
    for (Value operand : original.getOperands()) {
      Value value = values.lookup(operand);
      wide.push_back(isa<FloatType>(value.getType()) ? widen(value) : value);
    }
    Value result = wide[0];
    if (isa<math::MathDialect>(original.getDialect())) {
      result = callHostMath(own, wide);
    } else if (!isa<arith::TruncFOp, arith::ExtFOp>(original)) {
      Operation *copy = b.clone(original);
      copy->setOperands(wide);
      result = copy->getResult(0);
      result.setType(f64);
    }
    if (isInexact(&original))
      result = addError(original, {b, result});
    Type type = own.getType();
    if (type.isInteger(1))
      return Real(b, result) != 0;
    if (type.getIntOrFloatBitWidth() > 16)
      return convertFloat(b, result, type);
    Int bits(b,
             LLVM::CallOp::create(b, round, ValueRange{result, getCode(type)})
                 .getResult());
    return arith::BitcastOp::create(b, type,
                                    bits.cast(type.getIntOrFloatBitWidth()));
  }

  void emitOp(Operation &original, IRMapping &values, Value &undefined) {
    using namespace arith;
    if (isa<cf::AssertOp>(original))
      return;
    if (isa<math::MathDialect>(original.getDialect()) || isInexact(&original)) {
      if (!isa<FloatType>(original.getOperand(0).getType()))
        return emitScalarOp(b, original, values);
      for (OpResult result : original.getResults())
        values.map(Value(result), emitWide(result, values));
      return;
    }
    Value result = original.getResult(0);
    if (const Combiner *combiner = findWideCombiner(&original)) {
      Value left = toF32(values.lookup(original.getOperand(0)));
      Value right = toF32(values.lookup(original.getOperand(1)));
      return values.map(result, combiner->combine(b, left, right));
    }
    if (auto index = dyn_cast<linalg::IndexOp>(original))
      return values.map(result, at[index.getDim()]);
    if (Value found = emitAccess(original, values, undefined))
      return values.map(result, found);
    if (auto type = dyn_cast<FloatType>(result.getType());
        type && type.getWidth() <= 16 &&
        !isa<arith::ConstantOp, SelectOp, BitcastOp>(original))
      return values.map(result, emitWide(original.getResult(0), values));
    if (isa<ExtFOp>(original) && isByteFloat(original.getOperand(0).getType()))
      return values.map(
          result, convertFloat(b, widen(values.lookup(original.getOperand(0))),
                               result.getType()));
    Operation *copy = b.clone(original, values);
    if (isa<CmpFOp>(copy)) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPoint(copy);
      for (OpOperand &operand : copy->getOpOperands())
        operand.set(widen(operand.get()));
    }
    if (isIntegerDivision(copy))
      undefined = AddFOp::create(b, undefined,
                                 widen(Int(b, guardDivision(b, copy)) == 0));
  }

  SmallVector<Value> emitIteration(SmallVector<Value> state) {
    IRMapping values = scalars;
    for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
      auto *found = llvm::find(carried, operand);
      values.map(op.getMatchingBlockArgument(operand),
                 found == carried.end()
                     ? read(*operand)
                     : state[kFields + (found - carried.begin())]);
    }
    for (Operation &original : op.getBlock()->without_terminator())
      emitOp(original, values, state[Undefined]);
    for (auto [index, init] : llvm::enumerate(carried))
      state[kFields + index] =
          values.lookup(op.getMatchingYieldValue(init)->get());

    auto addMagnitude = [&](Value &total, Value value) {
      value = LLVM::FAbsOp::create(b, value);
      Value finite = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, value,
                                           getConstant(HUGE_VAL));
      total = arith::AddFOp::create(
          b, total, arith::SelectOp::create(b, finite, value, getConstant(0)));
    };
    Value next = widen(getOwn(state));
    addMagnitude(state[Terms], arith::SubFOp::create(b, next, state[Result]));
    addMagnitude(state[Sums], next);
    state[Count] = arith::AddFOp::create(b, state[Count], getConstant(1));
    state[Result] = next;
    return state;
  }

  /// Returns a loop's trip count. linalg's own query skips an operand whose map
  /// holds a constant.
  Int getLoopSize(unsigned loop) {
    for (auto [operand, map] : llvm::enumerate(op.getIndexingMapsArray()))
      if (auto dim = map.getResultPosition(b.getAffineDimExpr(loop)))
        return getSize(operand, *dim);
    llvm_unreachable("linalg verifies that some operand gives each loop");
  }

  /// Emits the reduction loops, starting at `loop`. The output element fixes
  /// the indices of the other loops.
  SmallVector<Value> emitLoops(unsigned loop, const SmallVector<Value> &state) {
    if (loop == at.size())
      return emitIteration(state);
    if (at[loop])
      return emitLoops(loop + 1, state);
    Int size = getLoopSize(loop);
    return emitLoop(b, size.like(0), size, 1, state,
                    [&](Int index, ValueRange now) {
                      at[loop] = index.toIndex();
                      return emitLoops(loop + 1, now);
                    });
  }

  ImplicitLocOpBuilder &b;
  linalg::LinalgOp op;
  OpOperand *output;
  Type f64, pointer;
  LLVM::LLVMFuncOp round, decode, evaluate;
  Value operands, nudgedOp, nudge;
  IRMapping scalars;
  /// The index of each loop, or null outside that loop.
  SmallVector<Value> at;
  SmallVector<OpOperand *> carried;
  SmallVector<Combiner> combiners;
};
} // namespace

llvm::Expected<Probe> Probe::compile(linalg::LinalgOp op, unsigned output) {
  MLIRContext *context = op.getContext();
  context->loadDialect<LLVM::LLVMDialect, math::MathDialect, scf::SCFDialect>();
  registerBuiltinDialectTranslation(*context);
  registerLLVMDialectTranslation(*context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(op.getLoc());
  auto b = ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), module->getBody());
  ProbeBuilder builder(b, op, output);
  builder.build();

  PassManager passes(context);
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
  if (failed(passes.run(*module)))
    return llvm::createStringError("cannot lower the reference");

  auto jit =
      HostJIT::create(*module,
                      {{kRoundName, reinterpret_cast<void *>(encodeNarrow)},
                       {kWidenName, reinterpret_cast<void *>(decodeNarrow)},
                       {kMathName, reinterpret_cast<void *>(evaluateHostMath)}},
                      /*optLevel=*/1);
  if (!jit)
    return jit.takeError();
  llvm::Expected<Function *> function = (*jit)->lookup<Function>(kProbeName);
  if (!function)
    return function.takeError();
  return Probe(std::move(*jit), *function, builder.inexactOps);
}

Probe::Element Probe::evaluate(ArrayRef<Operand> operands,
                               ArrayRef<int64_t> point) const {
  Element exact, moved;
  function(operands.data(), point.data(), &exact, /*nudgedOp=*/-1, 0);
  exact.spread = 0;
  // Each op is perturbed by as many errors as there are inexact ops, because
  // the errors may cross a rounding boundary only together. The perturbations
  // of a sum's terms may cancel where real errors do not, so the change in the
  // terms' magnitudes counts too.
  for (int64_t op : llvm::seq(inexactOps)) {
    double change = 0;
    for (auto nudge : {double(inexactOps), -double(inexactOps)}) {
      function(operands.data(), point.data(), &moved, op, nudge);
      if (std::isnan(moved.value) != std::isnan(exact.value))
        change = HUGE_VAL;
      else if (!std::isnan(moved.value) && moved.value != exact.value)
        change = std::max(change, std::abs(moved.value - exact.value));
      if (exact.terms > 1)
        change = std::max(
            change, std::abs(moved.termMagnitudes - exact.termMagnitudes));
    }
    exact.spread += change;
  }
  return exact;
}
