//===- Group.cpp - Ops that share one loop nest ---------------------------===//

#include "Dialect/TensorCore/Transforms/Fusion/Group.h"

#include "Builder/Types.h"
#include "Dialect/Host/IR/Effects.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;
using simt::LoopOperand;

SimtGroup::SimtGroup(const Candidate &seed)
    : sizes(seed.loops.sizes), isColumn(seed.loops.isReduced), seed(&seed) {
  members.push_back({&seed, AffineMap::getMultiDimIdentityMap(
                                sizes.size(), seed.loops.op->getContext())});
}

SmallVector<Dependences::Node *> SimtGroup::getNodes() const {
  SmallVector<Dependences::Node *> nodes;
  for (const Member &member : members) {
    nodes.append(member.candidate->fills);
    nodes.push_back(member.candidate->node);
  }
  return nodes;
}

std::optional<simt::Access> SimtGroup::place(const Member &member,
                                             const LoopOperand &operand) const {
  if (!operand.access)
    return std::nullopt;
  return operand.access->through(member.map, sizes);
}

//===----------------------------------------------------------------------===//
// Matching loops
//===----------------------------------------------------------------------===//

/// Splits `loop` in two, and returns the map from the new loops to the old.
AffineMap SimtGroup::split(unsigned loop, int64_t inner) {
  MLIRContext *context = seed->loops.op->getContext();
  SmallVector<AffineExpr> old;
  for (unsigned each : llvm::seq<unsigned>(sizes.size()))
    old.push_back(getAffineDimExpr(each + (each >= loop), context));
  old[loop] = getAffineDimExpr(loop, context) * inner + old[loop];
  sizes[loop] /= inner;
  sizes.insert(sizes.begin() + loop + 1, inner);
  isColumn.insert(isColumn.begin() + loop, bool(isColumn[loop]));
  AffineMap map = AffineMap::get(sizes.size(), 0, old, context);
  for (Member &member : members)
    member.map = member.map.compose(map);
  return map;
}

/// Finds the map to the loops of `op` under which its access `own` is `common`.
std::optional<AffineMap> SimtGroup::align(const simt::Loops &op,
                                          const simt::Access &own,
                                          simt::Access common) {
  MLIRContext *context = op.op->getContext();
  SmallVector<AffineExpr> indices(op.sizes.size(),
                                  getAffineConstantExpr(0, context));
  SmallVector<unsigned> order = common.sortLoops();
  const unsigned *next = order.begin();
  for (unsigned loop : own.sortLoops()) {
    for (int64_t rest = op.sizes[loop], weight = 1; rest != 1; ++next) {
      if (next == order.end() ||
          common.strides[*next] != own.strides[loop] * weight)
        return std::nullopt;
      int64_t size = sizes[*next];
      if (size != rest && (ShapedType::isDynamicShape({size, rest}) ||
                           std::max(size, rest) % std::min(size, rest) != 0))
        return std::nullopt;
      if (size > rest) {
        AffineMap finer = split(*next, rest);
        return align(op, own, common.through(finer, sizes));
      }
      indices[loop] = getAffineDimExpr(*next, context) * weight + indices[loop];
      rest = size == rest ? 1 : rest / size;
      weight *= rest == 1 ? 1 : size;
    }
  }
  if (next != order.end())
    return std::nullopt;

  // If the common array has one element for each row, the op's other loops may
  // be the columns.
  auto left =
      llvm::filter_to_vector(llvm::seq(op.sizes.size()), [&](size_t loop) {
        return op.sizes[loop] != 1 && !own.strides[loop];
      });
  auto columns = llvm::filter_to_vector(
      llvm::seq(sizes.size()), [&](size_t loop) { return isColumn[loop]; });
  if (!left.empty() && !llvm::equal(left, columns, [&](size_t x, size_t y) {
        return op.sizes[x] == sizes[y] && ShapedType::isStatic(sizes[y]) &&
               !common.strides[y];
      }))
    return std::nullopt;
  for (auto [loop, column] : llvm::zip(left, columns))
    indices[loop] = getAffineDimExpr(column, context);
  return AffineMap::get(sizes.size(), 0, indices, context);
}

bool SimtGroup::add(const Candidate &op) {
  // The array with the most loops says the most.
  auto operands = llvm::to_vector(llvm::make_pointer_range(op.loops.operands));
  llvm::erase_if(operands, [](const LoopOperand *x) { return !x->access; });
  llvm::sort(operands, [](const LoopOperand *x, const LoopOperand *y) {
    return std::pair(llvm::count(x->access->strides, 0), x) <
           std::pair(llvm::count(y->access->strides, 0), y);
  });
  for (const LoopOperand *own : operands)
    for (const Member &member : members)
      for (const LoopOperand &other : member.candidate->loops.operands) {
        if (!other.access || !other.access->startsLike(*own->access) ||
            !(own->reads || own->writes))
          continue;
        SimtGroup trial = *this;
        std::optional<AffineMap> map =
            trial.align(op.loops, *own->access, *place(member, other));
        if (!map)
          continue;
        trial.members.insert(
            llvm::find_if(trial.members,
                          [&](const Member &each) {
                            return each.candidate->node->position >
                                   op.node->position;
                          }),
            {&op, *map});
        *this = std::move(trial);
        return true;
      }
  return false;
}

//===----------------------------------------------------------------------===//
// Legality
//===----------------------------------------------------------------------===//

bool SimtGroup::covers(const Member &member, bool columns) const {
  return llvm::all_of(llvm::seq(sizes.size()), [&](size_t loop) {
    return isColumn[loop] != columns || sizes[loop] == 1 ||
           member.map.isFunctionOfDim(loop);
  });
}

bool SimtGroup::coversAnyColumn(const Member &member) const {
  return llvm::any_of(llvm::seq(sizes.size()), [&](size_t loop) {
    return isColumn[loop] && member.map.isFunctionOfDim(loop);
  });
}

bool SimtGroup::isRepeated(const Member &member) const {
  return !covers(member, /*columns=*/false) ||
         (coversAnyColumn(member) && !covers(member, /*columns=*/true));
}

bool SimtGroup::isRepeated(const Candidate &op) const {
  return isRepeated(*llvm::find_if(
      members, [&](const Member &member) { return member.candidate == &op; }));
}

bool SimtGroup::fitsLoops(const Member &member) const {
  const simt::Loops &op = member.candidate->loops;
  for (auto [loop, size] : llvm::enumerate(sizes)) {
    // The kernel does nothing if a dynamic loop is empty, except that it gives
    // empty rows their results.
    if (!member.map.isFunctionOfDim(loop) && size != 1 &&
        (op.reduces() || (ShapedType::isDynamic(size) &&
                          (!isColumn[loop] || coversAnyColumn(member)))))
      return false;
    for (auto [index, isReduced] :
         llvm::zip_equal(member.map.getResults(), op.isReduced))
      if (op.reduces() && index.isFunctionOfDim(loop) &&
          isReduced != isColumn[loop])
        return false;
  }
  return true;
}

/// Whether `second`, which is `first` or a later member, can take what `first`
/// writes from registers, and can overwrite what it reads.
bool SimtGroup::canShare(const Member &first, const Member &second) const {
  for (auto [x, y] : {std::pair(&first, &second), std::pair(&second, &first)})
    for (Value array : x->candidate->loops.gathered)
      for (const LoopOperand &other : y->candidate->loops.operands)
        if (other.writes && host::mayShareElements(array, other.value))
          return false;
  for (const LoopOperand &x : first.candidate->loops.operands)
    for (const LoopOperand &y : second.candidate->loops.operands) {
      if (!(x.reads || x.writes) || !(y.reads || y.writes) ||
          !(x.writes || y.writes) || (&x == &y && !x.reads) ||
          !host::mayShareElements(x.value, y.value))
        continue;
      if (&x != &y && (!x.access || (x.writes && y.writes) ||
                       !(place(first, x) == place(second, y))))
        return false;
      // An element that is updated in place must belong to one thread, and must
      // not be read again in a later pass.
      if ((y.writes || &first == &second) &&
          (!covers(second, /*columns=*/false) ||
           (coversAnyColumn(second) && !second.candidate->loops.reduces())))
        return false;
    }
  return true;
}

bool SimtGroup::isLegal() const {
  for (auto [index, member] : llvm::enumerate(members))
    if (!fitsLoops(member) ||
        !llvm::all_of(ArrayRef(members).drop_front(index),
                      [&, &member = member](const Member &later) {
                        return canShare(member, later);
                      }))
      return false;
  return true;
}

//===----------------------------------------------------------------------===//
// Cost
//===----------------------------------------------------------------------===//

/// Whether an op over the columns needs the total of its row.
bool SimtGroup::needsSeveralPasses() const {
  SmallVector<const LoopOperand *> late;
  for (const Member &member : members) {
    const simt::Loops &op = member.candidate->loops;
    bool waits = llvm::any_of(op.operands, [&](const LoopOperand &operand) {
      return operand.reads && llvm::any_of(late, [&](const LoopOperand *made) {
               return host::mayShareElements(made->value, operand.value);
             });
    });
    if (waits && coversAnyColumn(member))
      return true;
    for (const LoopOperand &operand : op.operands)
      if (operand.writes && (waits || op.reduces()))
        late.push_back(&operand);
  }
  return false;
}

/// About how many instructions the body of `op` takes.
static double countInstructions(Operation *op) {
  double count = 0;
  op->walk([&](Operation *inner) {
    if (inner != op && !inner->hasTrait<OpTrait::IsTerminator>())
      count += isa_and_present<math::MathDialect>(inner->getDialect()) ? 32 : 1;
  });
  return count;
}

bool SimtGroup::pays(const SimtCost &cost, bool batchInvariant) const {
  // Each op is unrolled over a thread's elements, and each array that comes
  // from memory takes registers.
  constexpr size_t kMaxMembers = 32, kMaxArrays = 16;
  constexpr double kMaxInstructions = 640;
  double instructions = 0;
  int64_t parameters = 0;
  DenseSet<Value> written, read;
  for (const Member &member : members) {
    instructions += countInstructions(member.candidate->loops.op);
    parameters += countParameters(member.candidate->loops.op);
    for (const LoopOperand &operand : member.candidate->loops.operands) {
      Value array = operand.access ? operand.access->base : operand.value;
      if (operand.writes)
        written.insert(array);
      else if (!written.contains(array))
        read.insert(operand.value);
    }
  }
  if (members.size() > kMaxMembers || read.size() > kMaxArrays ||
      instructions > kMaxInstructions || parameters > kMaxParameters)
    return false;

  // Dynamic sizes are taken to be large.
  double rows = 1, columns = 1;
  for (auto [size, column] : llvm::zip_equal(sizes, isColumn))
    (column ? columns : rows) *=
        ShapedType::isStatic(size) ? double(size) : 0x1p10;
  if (ShapedType::isDynamicShape(sizes))
    columns = std::max(columns, 0x1p20 / rows);
  bool reduces = seed->loops.reduces();
  if (batchInvariant && reduces)
    rows = 0x1p20;

  // Threads follow the largest array of the first op through memory.
  const Member &lead = *llvm::find_if(
      members, [&](const Member &each) { return each.candidate == seed; });
  SmallVector<unsigned> order;
  int64_t elementBytes = 4;
  for (const LoopOperand &operand : seed->loops.operands)
    if (std::optional<simt::Access> access = place(lead, operand);
        access && access->sortLoops().size() + operand.writes > order.size()) {
      order = access->sortLoops();
      elementBytes = getStoredBytes(operand.value.getType());
    }
  if (order.empty())
    return !reduces || !needsSeveralPasses();
  unsigned fastest = order.front();
  double bytes = rows * columns * double(elementBytes);
  // With one row, a reduction across rows would look like one along them.
  if (batchInvariant && reduces && !seed->loops.isReduced.back())
    return false;

  for (const Member &member : members) {
    // Half of the time that memory takes is free for arithmetic.
    double repeats =
        rows * columns / (member.map.isFunctionOfDim(fastest) ? 1 : 4);
    if (isRepeated(member) &&
        cost.compute(repeats * countInstructions(member.candidate->loops.op)) >
            SimtCost::kLaunch + cost.move(bytes) / 2)
      return false;
    // Only a kernel with no reduction transposes, and only its inputs.
    if (member.candidate == seed || isRepeated(member) ||
        cost.isSmall(8 * bytes))
      continue;
    for (const LoopOperand &operand : member.candidate->loops.operands)
      if (std::optional<simt::Access> access = place(member, operand);
          access && (operand.writes || reduces) && access->strides[fastest] &&
          access->sortLoops().front() != fastest)
        return false;
  }
  if (!needsSeveralPasses())
    return true;

  // Each row then belongs to one block, and few rows leave SMs idle. Separate
  // kernels use them all, but a norm takes four more launches.
  bool alongRows = isColumn[fastest];
  double blocks =
      alongRows ? rows
                : std::ceil(rows * double(elementBytes) / double(kLineBytes));
  int64_t run = ShapedType::isStatic(sizes[fastest])
                    ? std::min(kVectorBytes, sizes[fastest] * elementBytes / 2)
                    : kVectorBytes;
  double inFlight =
      (alongRows ? 512 : 256) *
      double(std::min<int64_t>(64, 8 * std::max<int64_t>(run, 1)));
  return cost.move(3 * bytes, blocks, inFlight) <=
         cost.move(3 * bytes) + 4 * SimtCost::kLaunch;
}
