//===- Nest.cpp - An op as loops and strides ------------------------------===//

#include "Kernels/Simt/Nest.h"

#include "ABI/Limits.h"
#include "Builder/ArrayTypes.h"
#include "Builder/SourceOps.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Simt/IR/Loops.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

//===----------------------------------------------------------------------===//
// From indexing maps to strides
//===----------------------------------------------------------------------===//

static int64_t getRightConstant(AffineBinaryOpExpr expr) {
  return cast<AffineConstantExpr>(expr.getRHS()).getValue();
}

NestOperand NestOperand::build(ImplicitLocOpBuilder &b, Value value,
                               AffineMap map) {
  Int zero(b, 0, 64);
  NestOperand still{
      value, zero, SmallVector<Step>(map.getNumDims(), {zero}), {}};
  NestOperand stream = still;
  for (auto [dim, expr] : llvm::enumerate(map.getResults())) {
    auto terms = getLinearTerms(expr, map.getNumDims());
    if (!terms) {
      still.gather = map;
      return still;
    }
    Int stride = getStride(b, value, int64_t(dim));
    stream.offset = stream.offset + stride * terms->back();
    for (auto [step, term] : llvm::zip(stream.steps, *terms))
      if (term != 0)
        step = {step.stride + stride * term, int64_t(dim),
                step.dim < 0 && isa<AffineDimExpr>(expr)};
  }
  return stream;
}

static bool isValidExpr(AffineExpr expr) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return !isa<AffineSymbolExpr>(expr);
  if (expr.getKind() == AffineExprKind::Add)
    return isValidExpr(binary.getLHS()) && isValidExpr(binary.getRHS());
  return isValidExpr(binary.getLHS()) &&
         isa<AffineConstantExpr>(binary.getRHS()) &&
         (expr.getKind() == AffineExprKind::Mul ||
          getRightConstant(binary) > 0);
}

static LogicalResult verifyOperand(Operation *op, Value value, AffineMap map,
                                   bool isOutput) {
  auto refuse = [&] { return emitRefusal(op) << "for "; };
  auto memref = dyn_cast<MemRefType>(value.getType());
  if (isa<TensorType>(value.getType()))
    return refuse() << "tensors; run tensorcore-bufferize first";
  if (memref && failed(checkArrayType(op->getLoc(), "an operand", memref)))
    return failure();
  if (!memref && !isScalarType(value.getType()))
    return refuse() << value.getType();
  if (!llvm::all_of(map.getResults(), isValidExpr))
    return refuse() << AffineMapAttr::get(map)
                    << ", which must divide by positive constants only";
  if (isOutput &&
      !llvm::all_of(map.getResults(),
                    llvm::IsaPred<AffineDimExpr, AffineConstantExpr>))
    return refuse() << "a result indexed by " << AffineMapAttr::get(map)
                    << "; each index must be a loop or a constant";
  // A result with a stride of 0 would be mistaken for a reduction.
  if (isOutput && memref && !llvm::is_contained(memref.getShape(), 0))
    for (auto [size, stride] :
         llvm::zip(memref.getShape(), memref.getStridesAndOffset().first))
      if (size != 1 && stride == 0)
        return refuse() << "a result with a stride of 0";
  return success();
}

//===----------------------------------------------------------------------===//
// Sizes and bounds
//===----------------------------------------------------------------------===//

/// The min and the max of `expr`, or a wider range, as signed i64.
static std::pair<Int, Int> getRange(ImplicitLocOpBuilder &b, AffineExpr expr,
                                    ArrayRef<Loop> loops) {
  Int zero(b, 0, 64);
  if (auto loop = dyn_cast<AffineDimExpr>(expr))
    return {zero, loops[loop.getPosition()].size - 1};
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {zero + constant.getValue(), zero + constant.getValue()};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  auto [low, high] = getRange(b, binary.getLHS(), loops);
  if (expr.getKind() == AffineExprKind::Add) {
    auto [otherLow, otherHigh] = getRange(b, binary.getRHS(), loops);
    return {low + otherLow, high + otherHigh};
  }
  int64_t by = getRightConstant(binary);
  auto floor = [&](Int value) {
    // For a negative x, floor(x / by) is ~(~x / by).
    Int flip = zero - (value >> 63);
    return ((value ^ flip) / by) ^ flip;
  };
  switch (expr.getKind()) {
  case AffineExprKind::Mul:
    return {(by < 0 ? high : low) * by, (by < 0 ? low : high) * by};
  case AffineExprKind::FloorDiv:
    return {floor(low), floor(high)};
  case AffineExprKind::CeilDiv:
    return {floor(low + (by - 1)), floor(high + (by - 1))};
  default:
    Int wraps = floor(low) != floor(high);
    return {zero, wraps.select(zero + (by - 1), high - floor(high) * by)};
  }
}

/// A bound on `expr`: no subexpression exceeds this times the longest loop's
/// size.
static uint64_t getWeight(AffineExpr expr) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return std::max<uint64_t>(1, llvm::AbsoluteValue(constant.getValue()));
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return 1;
  uint64_t left = getWeight(binary.getLHS()),
           right = getWeight(binary.getRHS());
  return expr.getKind() == AffineExprKind::Mul
             ? llvm::SaturatingMultiply(left, right)
             : llvm::SaturatingAdd(left, right);
}

/// Whether no part of `expr` overflows.
static Int staysSmall(ImplicitLocOpBuilder &b, AffineExpr expr,
                      ArrayRef<Loop> loops) {
  auto longest = int64_t(INT64_MAX / getWeight(expr));
  Int small(b, longest > 0, /*bits=*/1);
  for (auto [index, loop] : llvm::enumerate(loops))
    if (longest < runtime::kMaxElements && expr.isFunctionOfDim(index))
      small = small & (loop.size <= longest);
  return small;
}

static LogicalResult requireBounds(ImplicitLocOpBuilder &b, const Nest &nest,
                                   unsigned operand, AffineMap map) {
  for (auto [dim, expr] : llvm::enumerate(map.getResults())) {
    Int size = getSize(b, nest.streams[operand].value, int64_t(dim));
    std::string prefix =
        llvm::formatv("dimension {0} of operand {1} of {2} has size ", dim,
                      operand, getSourceName(nest.op));
    if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
      Int expected = nest.loops[loop.getPosition()].size;
      if (failed(emitRequire(b, size == expected,
                             prefix + "{}, but another operand makes it {}",
                             {size, expected})))
        return failure();
      continue;
    }
    auto [low, high] = getRange(b, expr, nest.loops);
    if (failed(emitRequire(b, staysSmall(b, expr, nest.loops),
                           prefix + "{}, but its index overflows", size)) ||
        failed(emitRequire(
            b, (nest.hasWork(b) == 0) | ((low < size) & (high < size)),
            prefix + "{}, but is indexed from {} to {}", {size, low, high})))
      return failure();
  }
  return success();
}

/// The size of a dimension that `loop` indexes, preferring a static one.
static std::optional<Int> findLoopSize(ImplicitLocOpBuilder &b, unsigned loop,
                                       ArrayRef<Value> operands,
                                       ArrayRef<AffineMap> maps) {
  for (bool dynamic : {false, true})
    for (auto [operand, map] : llvm::zip_equal(operands, maps))
      for (auto [dim, expr] : llvm::enumerate(map.getResults()))
        if (expr == b.getAffineDimExpr(loop) &&
            cast<MemRefType>(operand.getType()).isDynamicDim(dim) == dynamic)
          return getSize(b, operand, int64_t(dim));
  return std::nullopt;
}

FailureOr<Nest> Nest::build(ImplicitLocOpBuilder &b, Operation *op,
                            ValueRange inputs, ValueRange outputs,
                            ArrayRef<AffineMap> maps) {
  Nest nest{op, {}, {}, unsigned(inputs.size())};
  SmallVector<Value> operands(inputs);
  llvm::append_range(operands, outputs);
  for (auto [index, operand, map] : llvm::enumerate(operands, maps)) {
    if (failed(verifyOperand(op, operand, map, index >= inputs.size())))
      return failure();
    nest.streams.push_back(NestOperand::build(b, operand, map));
  }

  for (unsigned loop : llvm::seq(maps.front().getNumDims())) {
    std::optional<Int> size = findLoopSize(b, loop, operands, maps);
    if (!size)
      return b.emitError("no operand gives the size of loop ") << loop;
    auto stays = [&](const NestOperand &s) { return !s.steps[loop].moves(); };
    nest.loops.push_back({*size, llvm::any_of(nest.getOutputs(), stays), {}});
    for (const NestOperand &stream : nest.streams)
      if (stream.gather && stream.gather.isFunctionOfDim(loop))
        nest.loops.back().origin = loop;
  }
  op->walk([&](linalg::IndexOp index) {
    nest.loops[index.getDim()].origin = index.getDim();
  });

  for (auto [operand, map] : llvm::enumerate(maps))
    if (failed(requireBounds(b, nest, operand, map)))
      return failure();
  return nest;
}

Int Nest::hasWork(ImplicitLocOpBuilder &b) const {
  Int all(b, 1, /*bits=*/1);
  for (const Loop &loop : loops)
    all = all & (loop.size != 0);
  return all;
}

bool Nest::followsTerms(unsigned operand) const {
  const NestOperand &stream = streams[operand];
  for (auto [loop, step] : llvm::zip_equal(loops, stream.steps)) {
    bool gathers = stream.gather && loop.origin &&
                   stream.gather.isFunctionOfDim(*loop.origin);
    if (loop.isReduction &&
        (operand < inputCount ? step.moves() || gathers : !step.isShared))
      return true;
  }
  return false;
}

unsigned Nest::getIndexBits() const {
  // The factor of 8 leaves room for the threads and the runs past the end.
  uint64_t volume = 8;
  for (const Loop &loop : loops)
    volume = llvm::SaturatingMultiply<uint64_t>(
        volume, loop.size.getConstant().value_or(INT64_MAX));
  return llvm::isUInt<31>(volume) ? 32 : 64;
}

unsigned Nest::getRowBits() const {
  return llvm::isUInt<28>(loops.back().size.getConstant().value_or(INT64_MAX))
             ? 32
             : 64;
}

//===----------------------------------------------------------------------===//
// Reordering and merging loops
//===----------------------------------------------------------------------===//

void Nest::select(ArrayRef<unsigned> order) {
  auto pick = [&](auto &list) {
    list = llvm::map_to_vector(order, [&](unsigned i) { return list[i]; });
  };
  pick(loops);
  for (NestOperand &stream : streams)
    pick(stream.steps);
}

void Nest::sortBy(unsigned stream, bool useStrides) {
  // A dynamic stride is taken to be longer than any static one.
  auto slowness = [&](unsigned loop) {
    const Step &step = streams[stream].steps[loop];
    int64_t stride = std::abs(step.stride.getConstant().value_or(INT64_MAX));
    return std::tuple(!step.moves(), useStrides ? stride : 0, -step.dim,
                      loops.size() - loop);
  };
  auto order = llvm::to_vector(llvm::seq<unsigned>(loops.size()));
  llvm::sort(order,
             [&](unsigned x, unsigned y) { return slowness(x) > slowness(y); });
  select(order);
}

void Nest::dropUnitLoops(ImplicitLocOpBuilder &b, bool onlyReductions) {
  select(llvm::filter_to_vector(
      llvm::seq<unsigned>(loops.size()), [&](unsigned loop) {
        return loops[loop].size.getConstant() != 1 ||
               (onlyReductions && !loops[loop].isReduction);
      }));
  if (loops.empty())
    appendUnitLoop(b);
}

void Nest::appendUnitLoop(ImplicitLocOpBuilder &b) {
  loops.push_back({Int(b, 1, 64), false, {}});
  for (NestOperand &stream : streams)
    stream.steps.push_back({Int(b, 0, 64)});
}

/// Whether one step of the loop before `inner` is a whole pass of `inner`.
static bool isContiguous(const NestOperand &stream, unsigned inner, Int size) {
  const Step &slow = stream.steps[inner - 1], &fast = stream.steps[inner];
  if (!slow.moves() || !fast.moves())
    return slow.moves() == fast.moves() && slow.isShared == fast.isShared;
  if (slow.stride.getConstant() && fast.stride.getConstant() &&
      size.getConstant())
    return *slow.stride.getConstant() ==
           *fast.stride.getConstant() * *size.getConstant();
  auto type = cast<MemRefType>(stream.value.getType());
  return type.getLayout().isIdentity() && slow.isWhole && fast.isWhole &&
         slow.dim < fast.dim &&
         llvm::all_of(
             llvm::seq(slow.dim + 1, fast.dim),
             [&](int64_t dim) { return type.getDimSize(dim) == 1; });
}

void Nest::mergeLoops(bool keepReductions) {
  SmallVector<unsigned> kept;
  // `merged` is the product of the sizes merged into the current loop so far.
  Int merged = loops.front().size;
  for (unsigned inner : llvm::seq<unsigned>(1, loops.size())) {
    Loop &slow = loops[inner - 1], &fast = loops[inner];
    if (slow.isReduction == fast.isReduction && !slow.origin && !fast.origin &&
        !(keepReductions && fast.isReduction) &&
        llvm::all_of(streams, [&](const NestOperand &stream) {
          return isContiguous(stream, inner, fast.size);
        })) {
      merged = merged * fast.size;
      continue;
    }
    slow.size = std::exchange(merged, fast.size);
    kept.push_back(inner - 1);
  }
  loops.back().size = merged;
  kept.push_back(loops.size() - 1);
  select(kept);
}
