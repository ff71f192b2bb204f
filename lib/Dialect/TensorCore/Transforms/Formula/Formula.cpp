//===- Formula.cpp - Following an element to its sources ------------------===//

#include "Dialect/TensorCore/Transforms/Formula/Formula.h"

#include "Builder/Division.h"
#include "Builder/Linalg.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// Past these limits, a formula reads what it would otherwise compute.
static constexpr size_t kMaxNodes = 1024, kMaxDepth = 160;

bool Node::isCheap() const {
  return kind != Scalar ||
         (isa<arith::ArithDialect>(op->getDialect()) &&
          !isIntegerDivision(op) && !isa<arith::DivFOp, arith::RemFOp>(op)) ||
         isa<math::AbsFOp, math::FmaOp, UnrealizedConversionCastOp>(op);
}

std::optional<double> Node::getFloat() const {
  auto number = dyn_cast_if_present<FloatAttr>(constant);
  return number ? std::optional(number.getValueAsDouble()) : std::nullopt;
}

bool Node::isBool(bool truth) const {
  auto known = dyn_cast_if_present<BoolAttr>(constant);
  return known && known.getValue() == truth;
}

/// Rewrites a sum of loops with constants that are not negative.
static std::optional<Linear> toIndex(AffineExpr expr, ArrayRef<Coordinate> at) {
  if (auto loop = dyn_cast<AffineDimExpr>(expr))
    return at[loop.getPosition()].index;
  if (auto number = dyn_cast<AffineConstantExpr>(expr))
    return llvm::isUInt<14>(number.getValue())
               ? std::optional<Linear>(number.getValue())
               : std::nullopt;
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  auto left = binary ? toIndex(binary.getLHS(), at) : std::nullopt,
       right = binary ? toIndex(binary.getRHS(), at) : std::nullopt;
  if (left && right && expr.getKind() == AffineExprKind::Add)
    return *left + *right;
  if (left && right && expr.getKind() == AffineExprKind::Mul &&
      isa<AffineConstantExpr>(binary.getRHS()))
    return *left * right->offset;
  return std::nullopt;
}

bool fusion::hasFormula(linalg::LinalgOp op) {
  if (!op || !op.hasPureTensorSemantics() || op.getNumDpsInits() == 0)
    return false;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<Coordinate> origin(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands()) {
    Type type = operand.get().getType();
    AffineMap map = maps[operand.getOperandNumber()];
    if ((isa<ShapedType>(type) && !isIndexable(type)) ||
        !llvm::all_of(map.getResults(),
                      [&](AffineExpr each) { return toIndex(each, origin); }) ||
        (op.isDpsInit(&operand) &&
         (map != maps.back() ||
          !map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
          !readsWhole(map, op.getShape(&operand)))))
      return false;
  }
  return llvm::all_of(op.getBlock()->without_terminator(), [](Operation &each) {
    return each.getNumRegions() == 0 &&
           (isa<cf::AssertOp>(each) || isMemoryEffectFree(&each));
  });
}

bool fusion::mayFail(linalg::LinalgOp op) {
  return llvm::any_of(*op.getBlock(), [](Operation &inner) {
    return isa<cf::AssertOp, tensor::ExtractOp>(inner) ||
           mayDivideByZero(&inner);
  });
}

Nodes fusion::collectNodes(ArrayRef<const Node *> roots) {
  SetVector<const Node *> done;
  for (Nodes pending(llvm::reverse(roots)); !pending.empty();) {
    const Node *node = pending.back();
    const auto *next = llvm::find_if(
        node->operands, [&](const Node *each) { return !done.contains(each); });
    if (next == node->operands.end())
      done.insert(pending.pop_back_val());
    else
      pending.push_back(*next);
  }
  return Nodes(done.getArrayRef());
}

SmallVector<Group> Formula::getDims(ArrayRef<Coordinate> at) const {
  return llvm::map_to_vector(
      at, [&](const Coordinate &each) { return loops.getLoops(each.index); });
}

DenseSet<unsigned> Formula::getLoops(const Node *root) const {
  DenseSet<unsigned> all;
  for (const Node *node : collectNodes(root)) {
    all.insert_range(fusion::getLoops(loops, node->access));
    all.insert_range(loops.getLoops(node->selector));
    if (node->kind == Node::Position)
      all.insert_range(loops.getLoops(*node->linear));
  }
  return all;
}

SmallVector<Coordinate, 4> Formula::addLoops(Value array) {
  return llvm::map_to_vector<4>(llvm::seq(getRank(array)), [&](int64_t dim) {
    return loops.add(extents.get({array, dim}));
  });
}

SmallVector<Coordinate, 4> Formula::addLoops(linalg::LinalgOp op) {
  SmallVector<OperandDim> dims(op.getNumLoops());
  // A static size is the best, and then the size of a result.
  for (OpOperand &operand : op->getOpOperands())
    for (auto [dim, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        if (OperandDim &best = dims[loop.getPosition()];
            !best.array || ShapedType::isDynamic(best.getSize()))
          best = {operand.get(), int64_t(dim)};
  return llvm::map_to_vector<4>(
      dims, [&](OperandDim dim) { return loops.add(extents.get(dim)); });
}

Access Formula::locate(linalg::LinalgOp op, OpOperand *operand,
                       ArrayRef<Coordinate> at) {
  Access access{operand->get(), {}};
  for (auto [dim, index] :
       llvm::enumerate(op.getMatchingIndexingMap(operand).getResults()))
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      access.at.push_back(at[loop.getPosition()]);
    else
      access.at.push_back(
          {*toIndex(index, at), extents.get({access.array, int64_t(dim)})});
  return access;
}

Access Formula::locate(GemmOp gemm, unsigned side, ArrayRef<Coordinate> result,
                       const Coordinate &k) {
  Access access{gemm->getOperand(side), {}};
  int64_t rank = getRank(access.array);
  for (auto [dim, batch] : llvm::enumerate(result.take_back(rank).drop_back(2)))
    access.at.push_back(OperandDim{access.array, int64_t(dim)}.getSize() == 1
                            ? Coordinate()
                            : batch);
  access.at.append({result.take_back(2)[side], k});
  if (getInnerDim(gemm, side).dim != rank - 1)
    std::swap(access.at[rank - 2], access.at[rank - 1]);
  return access;
}

OperandDim Formula::getInnerDim(GemmOp gemm, unsigned side) {
  Value operand = gemm->getOperand(side);
  bool isLast = side ? gemm.getTransposeB() : !gemm.getTransposeA();
  return {operand, getRank(operand) - (isLast ? 1 : 2)};
}

const Node *Formula::intern(Node node) {
  unsigned hash = llvm::hash_combine(
      node.kind, node.type, Attribute(node.constant), node.value,
      node.access.array, node.number, llvm::hash_combine_range(node.operands));
  Nodes &bucket = buckets[hash >> 1];
  auto areEqual = [&](const Linear &x, const Linear &y) {
    return loops.resolve(x) == loops.resolve(y);
  };
  for (const Node *other : bucket)
    if (std::tie(node.kind, node.type, node.constant, node.value, node.number,
                 node.operands) == std::tie(other->kind, other->type,
                                            other->constant, other->value,
                                            other->number, other->operands) &&
        isSame(loops, node.access, other->access) &&
        areEqual(node.selector, other->selector) &&
        (node.kind != Node::Position ||
         areEqual(*node.linear, *other->linear)) &&
        (!node.op ||
         (node.op->getName() == other->op->getName() &&
          node.op->getAttrDictionary() == other->op->getAttrDictionary())))
      return other;
  inferInteger(node);
  return bucket.emplace_back(&nodes.emplace_back(std::move(node)));
}

const Node *Formula::getConstant(TypedAttr value) {
  Node node{Node::Constant, value.getType()};
  node.constant = value;
  return intern(node);
}

/// Whether `arith.constant` can spell a scalar of `type`.
static bool hasConstants(Type type) {
  return type.isSignlessIntOrIndexOrFloat();
}

const Node *Formula::capture(Value value) {
  if (TypedAttr constant; hasConstants(value.getType()) &&
                          value.getDefiningOp<arith::ConstantOp>() &&
                          matchPattern(value, m_Constant(&constant)))
    return getConstant(constant);
  Node node{Node::Captured, value.getType()};
  node.value = value;
  return intern(node);
}

const Node *Formula::apply(Operation *op, ArrayRef<const Node *> operands,
                           unsigned result) {
  Node node{Node::Scalar,
            op->getNumResults() ? op->getResult(result).getType() : nullptr};
  node.op = op;
  node.number = result;
  node.operands.assign(operands);
  const Node *folded = fold(node);
  return folded ? folded : intern(node);
}

Nodes Formula::evaluate(linalg::LinalgOp op, ArrayRef<Coordinate> at,
                        bool isFirstTerm) {
  DenseMap<Value, const Node *> known;
  auto get = [&](Value value) {
    if (const Node *node = known.lookup(value))
      return node;
    auto argument = dyn_cast<BlockArgument>(value);
    if (!argument || argument.getOwner() != op.getBlock())
      return capture(value);
    OpOperand *operand = op.getMatchingOpOperand(argument);
    if (op.isDpsInit(operand) && !isFirstTerm) {
      Node node{Node::Previous, value.getType()};
      node.number = operand->getOperandNumber() - op.getNumDpsInputs();
      return intern(node);
    }
    return known[value] = op.isScalar(operand) ? capture(operand->get())
                                               : read(locate(op, operand, at));
  };
  for (Operation &inner : op.getBlock()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(inner)) {
      Node node{Node::Position, index.getType()};
      node.linear = loops.resolve(at[index.getDim()].index);
      known[index] =
          node.linear->terms.empty()
              ? getConstant(IntegerAttr::get(node.type, node.linear->offset))
              : intern(node);
      continue;
    }
    Nodes operands = llvm::map_to_vector(inner.getOperands(), get);
    if (isa<cf::AssertOp>(inner) && !operands[0]->isBool(true))
      checks.insert(apply(&inner, operands));
    for (OpResult result : inner.getResults())
      known[result] = apply(&inner, operands, result.getResultNumber());
  }
  return llvm::map_to_vector(op.getBlock()->back().getOperands(), get);
}

const Node *Formula::compute(linalg::LinalgOp op, const Access &access) {
  // An op that may fail is checked on all of its elements.
  if (mayFail(op) && (fusion::getLoops(loops, access).size() !=
                          llvm::sum_of(llvm::map_range(
                              access.at,
                              [&](const Coordinate &each) {
                                return loops.getLoops(each.index).size();
                              })) ||
                      !llvm::all_of(access.at, [&](const Coordinate &each) {
                        return loops.covers(each.index, each.size);
                      })))
    return nullptr;
  AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  SmallVector<Coordinate> at(op.getNumLoops());
  for (auto [dim, coordinate] : llvm::enumerate(access.at))
    at[map.getDimPosition(dim)] = coordinate;
  for (OpOperand *input : op.getDpsInputOperands())
    if (!op.isScalar(input) && !isExpressible(loops, locate(op, input, at)))
      return nullptr;
  inlined.insert(op);
  return evaluate(op, at)[0];
}

const Node *Formula::choose(tensor::ConcatOp op, const Access &access) {
  auto dim = int64_t(op.getDim());
  int64_t size = OperandDim{op.getInputs()[0], dim}.getSize();
  auto digits = size > 0 && llvm::all_equal(op.getInputs().getTypes())
                    ? loops.divide(access.at[dim].index, size)
                    : std::nullopt;
  if (!digits)
    return nullptr;
  Access part = access;
  part.at[dim] = {digits->second, size};
  part.array = op.getInputs()[0];
  if (!isExpressible(loops, part))
    return nullptr;
  Node node{Node::Choice, op.getType().getElementType()};
  node.selector = digits->first;
  for (Value input : op.getInputs())
    node.operands.push_back(read({input, part.at}));
  inlined.insert(op);
  return llvm::all_equal(node.operands) ? node.operands[0] : intern(node);
}

/// The element, if it need not be read from the array.
const Node *Formula::compute(const Access &access) {
  Operation *op = access.array.getDefiningOp();
  Type type = getElementTypeOrSelf(access.array);
  if (SplatElementsAttr splat;
      hasConstants(type) && matchPattern(access.array, m_Constant(&splat)))
    return getConstant(splat.getSplatValue<TypedAttr>());
  if (auto fill = dyn_cast_if_present<linalg::FillOp>(op);
      fill && fill.getInputs()[0].getType() == type)
    return capture(fill.getInputs()[0]);
  if (!op || nodes.size() >= kMaxNodes || depth >= kMaxDepth)
    return nullptr;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (auto concat = dyn_cast<tensor::ConcatOp>(op))
    return inlines(op) ? choose(concat, access) : nullptr;
  auto producer = dyn_cast<linalg::LinalgOp>(op);
  return isElementwise(op) && inlines(op) && hasFormula(producer)
             ? compute(producer, access)
             : nullptr;
}

const Node *Formula::read(Access access) {
  while (std::optional<Access> source = lookThroughView(extents, loops, access))
    access = *source;
  for (const auto &[other, node] : elements[access.array])
    if (isSame(loops, access, other))
      return node;
  const Node *node = compute(access);
  if (!node) {
    Node leaf{Node::Read, getElementTypeOrSelf(access.array)};
    leaf.access = access;
    node = intern(leaf);
  }
  elements[access.array].emplace_back(access, node);
  return node;
}
