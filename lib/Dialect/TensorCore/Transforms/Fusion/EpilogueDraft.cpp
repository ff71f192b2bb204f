//===- EpilogueDraft.cpp - An epilogue while ops are fused into it --------===//

#include "Dialect/TensorCore/Transforms/Fusion/EpilogueDraft.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Support/Source.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

bool fusion::isExtensible(ContractionOp op) {
  return !op.getAmax() && !op.readsDestination() && !op.getBeta() &&
         !op.getScaleC() &&
         !(op.getAlpha() && op.getAccumulatorType().isInteger());
}

bool fusion::hasQuantizedWeights(ContractionOp op) {
  Operation *producer = skipReshapes(op.getB()).getDefiningOp();
  auto holder = dyn_cast<PrologueOp>(*op);
  return (holder && !holder.getPrologue().empty()) ||
         (isElementwise(producer) &&
          llvm::any_of(producer->getOperands(), [](Value input) {
            return getElementTypeOrSelf(input).isInteger(8);
          }));
}

double fusion::getElementBytes(Value array) {
  Type type = getElementTypeOrSelf(array);
  return type.isIndex() ? 8 : type.getIntOrFloatBitWidth() / 8.0;
}

Operation *fusion::findFirstUser(ArrayRef<Value> values,
                                 const SetVector<Operation *> &taken) {
  Block *block = Value(values.front()).getParentBlock();
  Operation *first = nullptr;
  for (Value value : values)
    for (Operation *user : value.getUsers()) {
      user = block->findAncestorOpInBlock(*user);
      if (user && !taken.contains(user) &&
          (!first || user->isBeforeInBlock(first)))
        first = user;
    }
  return first;
}

bool fusion::hoistBefore(Value value, Operation *op) {
  Operation *maker = value.getDefiningOp();
  if (!maker || maker->getBlock() != op->getBlock() ||
      maker->isBeforeInBlock(op))
    return true;
  if (maker == op ||
      !(isReshape(maker) || maker->hasTrait<OpTrait::ConstantLike>() ||
        isa<tensor::EmptyOp, linalg::FillOp>(maker)) ||
      !llvm::all_of(maker->getOperands(),
                    [&](Value operand) { return hoistBefore(operand, op); }))
    return false;
  maker->moveBefore(op);
  return true;
}

void fusion::explainEpilogue(ContractionOp fused, ArrayRef<Operation *> ops) {
  // An op that fusion has made has the locations of all that it came from.
  SmallVector<std::string> places;
  llvm::StringSet<> seen;
  for (Operation *op : ops)
    if (isa<DestinationStyleOpInterface>(op))
      op->getLoc()->walk([&](Location loc) {
        if (isa<FileLineColLoc>(loc) && seen.insert(formatLocation(loc)).second)
          places.push_back(formatLocation(loc));
        return WalkResult::advance();
      });
  explain(fused, "fused", "the ops at {0}, in the epilogue",
          places.empty() ? "unknown" : llvm::join(places, ", "));
}

EpilogueDraft::EpilogueDraft(ContractionOp op)
    : b(op.getLoc(), op.getContext()), op(op) {
  Type accumulator = op.getScaledAccumulatorType();
  b.createBlock(&region, {}, accumulator, b.getLoc());
  SmallVector<Value> arguments{region.getArgument(0)};
  if (op.getEpilogue().empty()) {
    results = {
        roundAccumulator(b, arguments[0], getElementTypeOrSelf(op.getC()))};
    ownRounding = results[0].getDefiningOp();
    return;
  }
  if (op.getPairedB())
    arguments.push_back(region.addArgument(accumulator, b.getLoc()));
  for (Value extra : op.getExtras())
    arguments.push_back(addExtra(extra));
  arguments.emplace_back();
  results = inlineScalars(b, op.getEpilogue().front(), arguments);
}

void EpilogueDraft::keepRoundings() {
  ownRounding = nullptr;
  for (Value result : results)
    if (auto narrow = result.getDefiningOp<arith::TruncFOp>())
      narrow.removeFastmathAttr();
}

Value EpilogueDraft::readUniform(Value array) {
  if (!isa<ShapedType>(array.getType()))
    return array;
  if (SplatElementsAttr splat; matchPattern(array, m_Constant(&splat)) &&
                               !splat.getElementType().isUnsignedInteger())
    return arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
  auto fill = array.getDefiningOp<linalg::FillOp>();
  return fill && fill.value().getType() == getElementTypeOrSelf(array)
             ? fill.value()
             : Value();
}

Value EpilogueDraft::addExtra(Value array) {
  return region.addArgument(getElementTypeOrSelf(array), b.getLoc());
}

static bool mayContract(std::optional<arith::FastMathFlags> flags) {
  return flags && bitEnumContainsAll(*flags, arith::FastMathFlags::contract);
}

SmallVector<Value> EpilogueDraft::append(Block &body, ValueRange arguments,
                                         Interceptor emit) {
  // An `extf` that may contract takes the value from before the op's own
  // rounding, or from before any rounding that may contract too.
  auto findUnrounded = [&](arith::ExtFOp widen, IRMapping &values) -> Value {
    auto narrow =
        values.lookupOrDefault(widen.getIn()).getDefiningOp<arith::TruncFOp>();
    return narrow && mayContract(widen.getFastmath()) &&
                   (narrow == ownRounding ||
                    mayContract(narrow.getFastmath())) &&
                   narrow.getIn().getType() == widen.getType()
               ? narrow.getIn()
               : Value();
  };
  return inlineScalars(
      b, body, arguments,
      [&](ImplicitLocOpBuilder &, Operation &inner, IRMapping &values) {
        auto widen = dyn_cast<arith::ExtFOp>(inner);
        if (Value wide = widen ? findUnrounded(widen, values) : Value())
          values.map(widen.getResult(), wide);
        else if (!emit || !emit(inner, values))
          b.clone(inner, values);
      });
}

ContractionOp EpilogueDraft::build(ImplicitLocOpBuilder &at, ValueRange yielded,
                                   ValueRange destinations,
                                   ArrayRef<ElementInput> added) {
  YieldOp::create(b, yielded);
  region.addArgument(yielded[0].getType(), op.getLoc());
  // The cost model counts every op.
  for (Operation &inner :
       llvm::make_early_inc_range(llvm::reverse(region.front())))
    if (isOpTriviallyDead(&inner))
      inner.erase();

  ContractionOp fused = copyOnto(at, op, destinations);
  for (auto [to, from] :
       llvm::zip_equal(fused->getRegions(), op->getRegions())) {
    IRMapping values;
    &from == &op.getEpilogue() ? to.takeBody(region)
                               : from.cloneInto(&to, values);
  }
  auto extras = zipMaps(op.getExtras(), op.getExtraMapsAttr());
  llvm::append_range(extras, added);
  fused.setEpilogueOperands(destinations, extras);
  return fused;
}
