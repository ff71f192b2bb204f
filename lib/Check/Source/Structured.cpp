//===- Structured.cpp - What linalg ops compute ---------------------------===//

#include "Check/Source/Interpreter.h"

#include "Check/Source/Body.h"
#include "mlir/IR/TypeUtilities.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::source;

static int64_t evaluateIndex(AffineExpr index, ArrayRef<int64_t> loops) {
  if (auto loop = dyn_cast<AffineDimExpr>(index))
    return loops[loop.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return constant.getValue();
  auto binary = cast<AffineBinaryOpExpr>(index);
  int64_t x = evaluateIndex(binary.getLHS(), loops),
          y = evaluateIndex(binary.getRHS(), loops);
  switch (index.getKind()) {
  case AffineExprKind::Add:
    return x + y;
  case AffineExprKind::Mul:
    return x * y;
  case AffineExprKind::FloorDiv:
    return llvm::divideFloorSigned(x, y);
  case AffineExprKind::CeilDiv:
    return llvm::divideCeilSigned(x, y);
  default:
    return llvm::mod(x, y);
  }
}

namespace {
/// An operand of a linalg op, indexed by the op's loops.
struct Operand {
  Operand(Array array, AffineMap map, unsigned slot)
      : array(std::move(array)), indices(map.getResults()), slot(slot) {}

  Estimate read(ArrayRef<int64_t> loops) const {
    int64_t linearIndex = array.offset;
    for (auto [index, stride] : llvm::zip_equal(indices, array.strides))
      linearIndex += evaluateIndex(index, loops) * stride;
    Estimate element = array.contents->get(linearIndex);
    return isBroadcast && element.own > 0 ? element.broadcast() : element;
  }

  Array array;
  ArrayRef<AffineExpr> indices;
  unsigned slot;
  bool isBroadcast = false;
};

/// A reduction that only adds floats. A kernel may add them in any order, in
/// f32 or wider.
struct Summation {
  /// The slots of the term, or of its two factors.
  SmallVector<unsigned, 2> factors;
  /// The bounds on the error of each multiplication.
  double relative = 0, absolute = 0;
  double epsilon = FLT_EPSILON, largest = FLT_MAX;
};

/// Computes the elements of one destination of a linalg op.
class Output {
public:
  Output(Environment &environment, linalg::LinalgOp op, OpOperand &init)
      : store(environment.store),
        body(environment, *op.getBlock(), op.getNumLoops()),
        map(op.getMatchingIndexingMap(&init)), old(environment.get(init.get())),
        format(getFormat(getElementTypeOrSelf(init.get()))),
        sizes(op.getNumLoops()) {
    for (OpOperand &operand : op->getOpOperands()) {
      Array array = environment.get(operand.get());
      for (auto [index, size] : llvm::zip_equal(
               op.getMatchingIndexingMap(&operand).getResults(), array.sizes))
        if (auto loop = dyn_cast<AffineDimExpr>(index))
          sizes[loop.getPosition()] = size;
    }
    for (unsigned loop : llvm::seq(op.getNumLoops()))
      if (!map.isFunctionOfDim(loop))
        reduced.push_back(loop);
    if (!reduced.empty())
      body.firstCarried = op.getNumDpsInputs();

    if (!matchSummation(op, environment.relaxations))
      requireYields(op, init);
    for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
      unsigned slot = operand->getOperandNumber();
      AffineMap own = op.getMatchingIndexingMap(operand);
      if (!body.usesArgument(slot))
        continue;
      Operand read(environment.get(operand->get()), own, slot);
      read.isBroadcast = reduced.empty() && !own.isPermutation();
      (op.isDpsInit(operand) && own == map ? carried : inputs).push_back(read);
    }
  }

  Estimate compute(ArrayRef<int64_t> at) const {
    Indices loops(sizes.size());
    if (llvm::is_contained(sizes, 0) || !findLoops(at, loops))
      return old.get(at);
    Body::Frame frame = body.makeFrame();
    for (const Operand &operand : carried)
      frame[operand.slot] = operand.read(loops);
    Sum sum;
    if (summation)
      sum.add(old.get(at));
    Estimate last;
    do {
      if (!store.spend(body.getCost()))
        return Estimate::getUnknown();
      for (const Operand &operand : inputs)
        frame[operand.slot] = operand.read(loops);
      for (auto [loop, index] : llvm::enumerate(loops))
        if (body.usesLoop(loop))
          frame[body.getLoopSlot(loop)] = Estimate::fromBits(index);
      body.run(frame);
      if (summation)
        addTerm(sum, frame);
      else
        last = carry(frame);
    } while (advance(loops));
    return summation ? sum.finish(summation->epsilon, summation->largest)
                           .roundTo(*format)
                     : last;
  }

private:
  bool matchSummation(linalg::LinalgOp op, Relaxations relaxations) {
    if (reduced.empty() || op.getNumDpsInits() != 1 || !format)
      return false;
    Value total = op.getRegionOutputArgs().front();
    auto add =
        op.getBlock()->back().getOperand(0).getDefiningOp<arith::AddFOp>();
    if (!add || !total.hasOneUse() || *total.user_begin() != add)
      return false;
    Value term = add.getLhs() == total ? add.getRhs() : add.getLhs();
    Summation &own = summation.emplace();
    if (term.getType().isF64())
      std::tie(own.epsilon, own.largest) = std::pair(DBL_EPSILON, DBL_MAX);
    auto product = term.getDefiningOp<arith::MulFOp>();
    if (!product) {
      own.factors = {body.require(term)};
      return true;
    }
    own.factors = {body.require(product.getLhs()),
                   body.require(product.getRhs())};
    // Tensor cores do not round products, and other kernels round them as the
    // source says.
    own.relative = format->getHalfUlp(1);
    own.absolute = format->getHalfUlp(0);
    allowPrecision(op, relaxations);
    return true;
  }

  /// Widens the summation's errors by what the user allowed.
  /// docs/guides/precision.md says what each precision mode gives up.
  void allowPrecision(linalg::LinalgOp op, Relaxations relaxations) {
    // An f32 may be a narrower float that an earlier op has widened.
    auto isF32 = [](Value x) { return getElementTypeOrSelf(x).isF32(); };
    if (relaxations.narrowsOperands && llvm::any_of(op.getDpsInputs(), isF32)) {
      summation->relative += 0x1p-7;
      summation->absolute += 0x1p-24;
    }
    if (relaxations.quantizes)
      summation->relative += 0x1p-2;
    if (relaxations.usesFP8)
      summation->epsilon = 0x1p-12;
  }

  /// Requires the new element of `init`, and of each destination that it needs.
  void requireYields(linalg::LinalgOp op, OpOperand &init) {
    result = body.require(op.getMatchingYieldValue(&init)->get());
    // Each round may find a dependence on one more destination.
    for ([[maybe_unused]] int64_t round : llvm::seq(op.getNumDpsInits()))
      for (OpOperand &other : op.getDpsInitsMutable())
        if (unsigned slot = other.getOperandNumber();
            !reduced.empty() && body.usesArgument(slot))
          yields[slot] = body.require(op.getMatchingYieldValue(&other)->get());
  }

  /// Sets the loop indices that map to the element `at`, and returns whether
  /// any do. The compiler accepts only output indices that are a multiple of
  /// one loop index plus a constant.
  bool findLoops(ArrayRef<int64_t> at, Indices &loops) const {
    Indices unit(loops.size(), 1), zero(loops.size());
    for (auto [index, wanted] : llvm::zip_equal(map.getResults(), at))
      index.walk([&, index = index, wanted = wanted](AffineExpr part) {
        int64_t first = evaluateIndex(index, zero);
        int64_t step = evaluateIndex(index, unit) - first;
        if (auto loop = dyn_cast<AffineDimExpr>(part); loop && step != 0)
          loops[loop.getPosition()] = std::clamp<int64_t>(
              (wanted - first) / step, 0, sizes[loop.getPosition()] - 1);
      });
    return llvm::equal(map.getResults(), at, [&](AffineExpr index, int64_t x) {
      return evaluateIndex(index, loops) == x;
    });
  }

  /// Steps to the reduction's next iteration, if it has one.
  bool advance(Indices &loops) const {
    for (unsigned loop : llvm::reverse(reduced)) {
      if (++loops[loop] < sizes[loop])
        return true;
      loops[loop] = 0;
    }
    return false;
  }

  void addTerm(Sum &sum, const Body::Frame &frame) const {
    const Estimate &x = frame[summation->factors.front()],
                   &y = frame[summation->factors.back()];
    if (summation->factors.size() == 1)
      return sum.add(x);
    // The product may overflow its own type, although the accumulator is wider.
    if (std::abs(x.value * y.value) >= overflow &&
        std::isfinite(x.value * y.value))
      return sum.add(Estimate::getUnknown());
    sum.addProduct(x, y, summation->relative, summation->absolute);
  }

  /// Passes the values that an iteration yields to the next iteration, and
  /// returns this output's element.
  Estimate carry(Body::Frame &frame) const {
    Estimate element = frame[result];
    auto next = llvm::map_to_vector<2>(
        yields, [&](auto yield) { return frame[yield.second]; });
    for (auto [yield, value] : llvm::zip_equal(yields, next))
      frame[yield.first] = value;
    return element;
  }

  Store &store;
  Body body;
  AffineMap map;
  Array old;
  const FloatFormat *format;
  double overflow = format ? format->getOverflowThreshold() : 0;
  Indices sizes;
  SmallVector<unsigned> reduced;
  SmallVector<Operand, 0> inputs, carried;
  std::optional<Summation> summation;
  /// An output that is not a summation uses these: the slot of the new element,
  /// and the slot of the next value of each carried argument.
  unsigned result = 0;
  llvm::SmallMapVector<unsigned, unsigned, 2> yields;
};
} // namespace

/// Returns a function that allows for rounding an element of `tensor` to 16
/// bits, if the user enabled mixed precision.
static auto getNarrowing(const Environment &environment, Value tensor) {
  bool narrows = environment.relaxations.narrowsTensors &&
                 getElementTypeOrSelf(tensor).isF32();
  return [narrows](Estimate element) {
    if (narrows)
      element.addRounding(std::abs(element.value) * 0x1p-7 + 0x1p-24);
    return element;
  };
}

Array source::evaluateOutput(Environment &environment, linalg::LinalgOp op,
                             OpOperand &init) {
  auto output = std::make_shared<Output>(environment, op, init);
  return environment.store.make(
      environment.get(init.get()).sizes,
      [output, narrow = getNarrowing(environment, init.get())](
          ArrayRef<int64_t> at) { return narrow(output->compute(at)); });
}

Array source::evaluateSoftmax(Environment &environment, linalg::SoftmaxOp op) {
  Array input = environment.get(op.getInput());
  const FloatFormat *format = getFormat(getElementTypeOrSelf(op.getOutput()));
  if (!format) {
    environment.refuse(op);
    return input;
  }
  return evaluateSoftmax(environment.store, input, op.getDimension(), format);
}

Array source::evaluateSoftmax(Store &store, const Array &input, size_t dim,
                              const FloatFormat *format) {
  bool isDouble = format->bytes == sizeof(double);
  double epsilon = isDouble ? DBL_EPSILON : FLT_EPSILON;
  double allowed = isDouble ? kF64MathError : kMathError;

  Indices rows = input.sizes;
  rows[dim] = 1;
  auto visitRow = [dim](const Array &array, ArrayRef<int64_t> row, auto visit) {
    for (Indices at(row); at[dim] < array.sizes[dim]; ++at[dim])
      visit(array.get(at));
  };
  auto readRow = [dim](const Array &array, ArrayRef<int64_t> at) {
    Indices row(at);
    row[dim] = 0;
    return array.get(row);
  };
  // Softmax is invariant under a shift, so the row max counts as exact.
  Array rowMaxima = store.make(rows, [=](ArrayRef<int64_t> row) {
    Estimate shift{-HUGE_VAL};
    visitRow(input, row,
             [&](Estimate x) { shift.value = std::max(shift.value, x.value); });
    return shift;
  });
  Array powers = store.make(input.sizes, [=](ArrayRef<int64_t> at) {
    Estimate x = input.get(at), shift = readRow(rowMaxima, at);
    x.addBias(std::abs(x.value - shift.value) * epsilon);
    Estimate power =
        propagate([](auto x) { return std::exp(x[0] - x[1]); }, {x, shift});
    power.addBias(power.value * allowed);
    return power;
  });
  Array rowSums = store.make(rows, [=](ArrayRef<int64_t> row) {
    Sum sum;
    visitRow(powers, row, [&](Estimate power) { sum.add(power); });
    return sum.finish(epsilon, DBL_MAX).broadcast();
  });
  return store.make(input.sizes, [=](ArrayRef<int64_t> at) {
    Estimate total = readRow(rowSums, at);
    if (total.bound >= total.value)
      return Estimate::getUnknown();
    Estimate share =
        propagate([](auto x) { return x[0] / x[1]; }, {powers.get(at), total});
    share.addBias(share.value * allowed + (isDouble ? DBL_MIN : FLT_MIN));
    return share.roundTo(*format);
  });
}
