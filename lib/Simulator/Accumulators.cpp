//===- Accumulators.cpp - Handles for wgmma accumulators ------------------===//

#include "Simulator/Accumulators.h"

#include "Dialect/Tile/IR/Tile.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tensorcore;

static bool carriesAccumulator(Operation *op) {
  return isa<tile::WgmmaOp, tile::WgmmaFenceOp, tile::WgmmaWaitOp>(op);
}

//===----------------------------------------------------------------------===//
// Seeing through struct copies
//===----------------------------------------------------------------------===//

namespace {
/// Element `index` of a struct or, with no index, a scalar.
struct RegisterSource {
  Value value;
  std::optional<int64_t> index;
};

/// Finds the accumulator that a run of a struct's elements was copied from.
class AccumulatorTracer {
public:
  /// Returns a value of `type` that equals the elements of `whole` from `first`
  /// on, and that `user` can use.
  Value trace(Value whole, int64_t first, LLVM::LLVMStructType type,
              Operation *user);

private:
  Value splitArgument(BlockArgument whole, int64_t first,
                      LLVM::LLVMStructType type);

  DenseMap<std::tuple<Value, int64_t, Type>, Value> arguments;
};
} // namespace

/// Looks through the `insertvalue` and `extractvalue` ops that move a register.
static RegisterSource findSource(Value whole, int64_t index) {
  while (auto insert = whole.getDefiningOp<LLVM::InsertValueOp>()) {
    if (insert.getPosition()[0] != index) {
      whole = insert.getContainer();
      continue;
    }
    auto extract = insert.getValue().getDefiningOp<LLVM::ExtractValueOp>();
    if (!extract ||
        !tile::isAccumulatorStruct(extract.getContainer().getType()))
      return {insert.getValue(), std::nullopt};
    whole = extract.getContainer();
    index = extract.getPosition()[0];
  }
  return {whole, index};
}

static Value readSource(OpBuilder &builder, Location loc,
                        RegisterSource source) {
  if (!source.index)
    return source.value;
  return LLVM::ExtractValueOp::create(builder, loc, source.value,
                                      *source.index);
}

Value AccumulatorTracer::trace(Value whole, int64_t first,
                               LLVM::LLVMStructType type, Operation *user) {
  SmallVector<RegisterSource> sources;
  for (int64_t index : llvm::seq<int64_t>(type.getBody().size()))
    sources.push_back(findSource(whole, first + index));
  RegisterSource start = sources.front();
  bool isOneRun = start.index.has_value();
  for (auto [index, source] : llvm::enumerate(sources))
    isOneRun = isOneRun && source.value == start.value &&
               source.index == *start.index + static_cast<int64_t>(index);

  if (auto argument = dyn_cast<BlockArgument>(start.value);
      argument && isOneRun)
    return splitArgument(argument, *start.index, type);
  if (isOneRun && start.value.getType() == type)
    return start.value;
  OpBuilder builder(user);
  Location loc = user->getLoc();
  Value packed = LLVM::PoisonOp::create(builder, loc, type);
  if (isOneRun && start.value.getDefiningOp<LLVM::PoisonOp>())
    return packed;
  for (auto [index, source] : llvm::enumerate(sources))
    packed = LLVM::InsertValueOp::create(builder, loc, packed,
                                         readSource(builder, loc, source),
                                         ArrayRef<int64_t>(index));
  return packed;
}

/// Splits a range of a block argument's elements into a new block argument.
Value AccumulatorTracer::splitArgument(BlockArgument whole, int64_t first,
                                       LLVM::LLVMStructType type) {
  if (Value known = arguments.lookup({whole, first, type}))
    return known;
  Block *block = whole.getOwner();
  BlockArgument part = block->addArgument(type, whole.getLoc());
  arguments[{whole, first, type}] = part;
  auto getPassed = [](BlockOperand &edge) {
    return cast<BranchOpInterface>(edge.getOwner())
        .getSuccessorOperands(edge.getOperandNumber());
  };
  // Tracing may add arguments to this block, so every edge first gets a
  // placeholder operand.
  for (BlockOperand &edge : block->getUses())
    getPassed(edge).append(part);
  for (BlockOperand &edge : block->getUses()) {
    Value incoming = trace(getPassed(edge)[whole.getArgNumber()], first, type,
                           edge.getOwner());
    edge.getOwner()->setOperand(
        getPassed(edge).getOperandIndex(part.getArgNumber()), incoming);
  }
  return part;
}

/// Connects wgmma ops directly where the kernel only moves an accumulator's
/// registers from one struct to another, which reads nothing on a GPU.
static void removeStructCopies(Region &body) {
  SmallVector<OpOperand *> inputs;
  SmallVector<LLVM::ExtractValueOp> extracts;
  for (Operation &op : body.getOps()) {
    for (OpOperand &use : op.getOpOperands()) {
      if (!tile::isAccumulatorStruct(use.get().getType()))
        continue;
      if (carriesAccumulator(&op))
        inputs.push_back(&use);
      else if (auto extract = dyn_cast<LLVM::ExtractValueOp>(op))
        extracts.push_back(extract);
    }
  }
  if (inputs.empty())
    return;

  IRRewriter rewriter(body.getContext());
  for (LLVM::ExtractValueOp extract : extracts) {
    rewriter.setInsertionPoint(extract);
    rewriter.replaceOp(extract,
                       readSource(rewriter, extract.getLoc(),
                                  findSource(extract.getContainer(),
                                             extract.getPosition()[0])));
  }
  AccumulatorTracer tracer;
  for (OpOperand *input : inputs)
    input->set(tracer.trace(input->get(), 0,
                            cast<LLVM::LLVMStructType>(input->get().getType()),
                            input->getOwner()));
  // This fails only in the sense that nothing was dead.
  (void)runRegionDCE(rewriter, body);
}

//===----------------------------------------------------------------------===//
// Handles
//===----------------------------------------------------------------------===//

/// The result or block argument to which `use` forwards its accumulator, or
/// null.
static Value getContinuation(OpOperand &use) {
  Operation *op = use.getOwner();
  if (carriesAccumulator(op))
    return op->getResult(0);
  if (auto branch = dyn_cast<BranchOpInterface>(op))
    return branch.getSuccessorBlockArgument(use.getOperandNumber())
        .value_or(BlockArgument());
  return {};
}

DenseSet<Value> sim::isolateAccumulators(Region &body) {
  removeStructCopies(body);
  SmallVector<Value> worklist;
  SmallVector<OpOperand *> uses;
  for (Operation &op : body.getOps()) {
    if (carriesAccumulator(&op))
      worklist.push_back(op.getResult(0));
    for (OpOperand &use : op.getOpOperands())
      if (isa<LLVM::LLVMStructType>(use.get().getType()))
        uses.push_back(&use);
  }

  DenseSet<Value> handles;
  while (!worklist.empty())
    if (Value value = worklist.pop_back_val();
        value && handles.insert(value).second)
      for (OpOperand &use : value.getUses())
        worklist.push_back(getContinuation(use));

  for (OpOperand *use : uses) {
    Operation *user = use->getOwner();
    bool needsHandle = handles.contains(getContinuation(*use));
    if (needsHandle == handles.contains(use->get()) ||
        isa<LLVM::ExtractValueOp>(user))
      continue;
    OpBuilder builder(user);
    auto conversion = UnrealizedConversionCastOp::create(
        builder, user->getLoc(), use->get().getType(), use->get());
    use->set(conversion.getResult(0));
    if (needsHandle)
      handles.insert(use->get());
  }
  return handles;
}
