//===- Evaluator.cpp - A nest's block on a thread's elements --------------===//

#include "Kernels/Simt/Evaluator.h"

#include "Builder/Linalg.h"
#include "Dialect/Tile/IR/Tile.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

Evaluator::Evaluator(ImplicitLocOpBuilder &b, const PatchAccess &access,
                     ArrayRef<Patch> patches, ArrayRef<Int> inside)
    : b(b), access(access), nest(access.getNest()), patches(patches),
      inside(inside),
      patchSize(access.getShape().rows * access.getShape().length),
      values(patches.size() * patchSize), positions(values.size()) {}

bool Evaluator::isKnown(Value scalar) const {
  return scalar.getParentBlock() != nest.block.get() ||
         values[0].contains(scalar);
}

void Evaluator::bind(Value argument, ArrayRef<Value> elements) {
  for (auto [element, own] : llvm::enumerate(values))
    own.map(argument, elements[element % elements.size()]);
}

SmallVector<Value> Evaluator::get(Value scalar) const {
  return llvm::map_to_vector(values, [&](const IRMapping &own) {
    return own.lookupOrDefault(scalar);
  });
}

void Evaluator::load(function_ref<bool(unsigned)> isWanted) {
  auto operands =
      llvm::filter_to_vector(llvm::seq(nest.inputCount), [&](unsigned operand) {
        return !isKnown(nest.streams[operand].scalar) && isWanted(operand);
      });
  SmallVector<PatchValues> all = access.read(patches, [&](unsigned operand) {
    return llvm::is_contained(operands, operand);
  });
  for (auto [element, own] : llvm::enumerate(values))
    for (unsigned operand : operands)
      own.map(nest.streams[operand].scalar,
              all[element / patchSize][element % patchSize][operand]);
}

bool Evaluator::mayOverrun() const {
  // Such an index does harm only if it could be used to load, or to fail.
  return nest.checks.empty() && nest.block->getOps<memref::LoadOp>().empty() &&
         llvm::none_of(nest.getOutputs(), [](const NestOperand &output) {
           return output.place.isValid;
         });
}

Int Evaluator::getIndex(size_t element, unsigned loop) {
  if (nest.loops.back().origin == loop && mayOverrun())
    return (patches[element / patchSize].at.back().cast(nest.getRowBits()) +
            int64_t(element) % access.getShape().length)
        .cast(64);
  if (positions[element].empty())
    positions[element] = access.getPosition(patches[element / patchSize],
                                            int64_t(element % patchSize));
  return access.getOriginalIndex(positions[element], loop);
}

void Evaluator::emit(Operation *op) {
  if (auto test = dyn_cast<arith::CmpIOp>(op); test && emitLabelTest(test))
    return;
  auto index = dyn_cast<linalg::IndexOp>(op);
  auto check = dyn_cast<host::RequireOp>(op);
  SmallVector<SmallVector<Value>> keys;
  for (auto [element, own] : llvm::enumerate(values)) {
    SmallVector<Value> &key = keys.emplace_back();
    for (Value operand : op->getOperands())
      key.push_back(own.lookupOrDefault(operand));
    if (index)
      key.push_back(getIndex(element, index.getDim()));
    if (check)
      key.push_back(inside[element / patchSize]);

    if (size_t twin = llvm::find(keys, key) - keys.begin(); twin < element) {
      for (Value result : op->getResults())
        own.map(result, values[twin].lookup(result));
    } else if (index) {
      own.map(index.getResult(), Int(b, key.back()).toIndex());
    } else if (check) {
      // A patch that is outside repeats elements that another thread may have
      // overwritten.
      Int holds = Int(b, key.front()) | (Int(b, key.back()) == 0);
      b.clone(*op, own)->setOperand(0, holds);
    } else {
      emitScalarOp(b, *op, own);
    }
  }
}

//===----------------------------------------------------------------------===//
// Loads and labels in the block
//===----------------------------------------------------------------------===//

namespace {
/// An index that is a sum of multiples of the loops' indices, and a constant.
struct LinearIndex {
  bool add(Value index, int64_t scale, unsigned depth = 0);

  llvm::SmallDenseMap<unsigned, int64_t> loops;
  int64_t constant = 0;
};
} // namespace

bool LinearIndex::add(Value index, int64_t scale, unsigned depth) {
  // The limits keep the time short, and the sums from overflowing.
  constexpr unsigned kMaxDepth = 12;
  auto getSmall = [](Value value) {
    std::optional<int64_t> number = getConstantIntValue(value);
    return number && llvm::isInt<24>(*number) ? number : std::nullopt;
  };
  Operation *op = index.getDefiningOp();
  if (!op || ++depth > kMaxDepth || !llvm::isInt<24>(scale) ||
      !(index.getType().isIndex() || index.getType().isInteger(64)))
    return false;
  if (std::optional<int64_t> number = getSmall(index)) {
    constant += scale * *number;
    return true;
  }
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case([&](linalg::IndexOp loop) {
        loops[loop.getDim()] += scale;
        return true;
      })
      .Case<arith::IndexCastOp, arith::IndexCastUIOp>(
          [&](auto cast) { return add(cast.getIn(), scale, depth); })
      .Case<arith::AddIOp, arith::SubIOp>([&](auto sum) {
        return add(sum.getLhs(), scale, depth) &&
               add(sum.getRhs(), isa<arith::AddIOp>(op) ? scale : -scale,
                   depth);
      })
      .Case([&](arith::MulIOp product) {
        std::optional<int64_t> by = getSmall(product.getRhs());
        return by && add(product.getLhs(), scale * *by, depth);
      })
      .Default(false);
}

/// Emits `test`, if it compares the last loop's index with a label that each
/// run has once. Then only the label's place in the run takes 64 bits.
bool Evaluator::emitLabelTest(arith::CmpIOp test) {
  auto isIndex = [&](Value value) {
    LinearIndex index;
    std::optional<unsigned> last = nest.loops.back().origin;
    return last && index.add(value, 1) && index.loops.lookup(*last) == 1;
  };
  size_t length = access.getShape().length;
  Value index = test.getLhs(), label = test.getRhs();
  if (!isIndex(index))
    std::swap(index, label);
  SmallVector<Value> labels = get(label), indices = get(index);
  if (test.getPredicate() != arith::CmpIPredicate::eq || !isIndex(index) ||
      !label.getType().isInteger(64) || !mayOverrun() ||
      llvm::any_of(llvm::seq(labels.size()), [&](size_t element) {
        return labels[element] != labels[element - element % length];
      }))
    return false;
  for (size_t first = 0; first < values.size(); first += length) {
    Int place = (Int(b, labels[first]) - Int(b, indices[first]))
                    .min(int64_t(length))
                    .cast(32);
    for (size_t element : llvm::seq(length))
      values[first + element].map(test.getResult(),
                                  Value(place == int64_t(element)));
  }
  return true;
}

/// Whether the elements of each run load neighbors in one row, of which the
/// first is in bounds if any is.
bool Evaluator::readsRuns(memref::LoadOp load) const {
  int64_t length = access.getShape().length;
  const Loop &last = nest.loops.back();
  LinearIndex index;
  if (length == 1 || !last.origin || load.getIndices().empty() ||
      load->hasAttr(kOrZeroName) || !index.add(load.getIndices().back(), 1) ||
      index.loops.lookup(*last.origin) != 1)
    return false;
  for (Value row : llvm::drop_end(load.getIndices()))
    for (auto [element, own] : llvm::enumerate(values))
      if (own.lookupOrDefault(row) !=
          values[element - element % length].lookupOrDefault(row))
        return false;

  index.loops.erase(*last.origin);
  SmallVector<int64_t> others{index.constant};
  llvm::append_range(others, llvm::make_second_range(index.loops));
  std::optional<int64_t> size = last.size.getConstant();
  // A partial run must end where the loop does, which the row must reach.
  if (patches[0].end || !size || *size % length != 0)
    return llvm::all_of(others, [](int64_t x) { return x == 0; }) && size &&
           load.getMemRefType().getShape().back() >= *size;
  return llvm::all_of(others, [](int64_t x) { return x >= 0; }) ||
         llvm::all_of(others, [&](int64_t x) { return x % length == 0; });
}

/// Emits `loads` so that all are in flight together.
void Evaluator::gather(ArrayRef<memref::LoadOp> loads) {
  SmallVector<tile::GetOp> gets;
  for (memref::LoadOp load : loads) {
    size_t length = readsRuns(load) ? access.getShape().length : 1;
    Int size = nest.loops.back().size;
    SmallVector<SmallVector<Value>> keys;
    for (size_t first = 0; first < values.size(); first += length) {
      auto key = llvm::map_to_vector(load.getIndices(), [&](Value index) {
        return values[first].lookupOrDefault(index);
      });
      if (length == 1 && llvm::is_contained(keys, key)) {
        values[first].map(load.getResult(),
                          values[llvm::find(keys, key) - keys.begin()].lookup(
                              load.getResult()));
        keys.push_back(key);
        continue;
      }
      keys.push_back(key);
      const Patch &patch = patches[first / patchSize];
      bool isPartial =
          length > 1 && (patch.end || *size.getConstant() % length != 0);
      gets.push_back(tile::GetOp::create(
          b, SmallVector<Type>(length, load.getType()), load.getMemRef(),
          llvm::map_to_vector(
              key, [&](Value x) -> Value { return Int::fromIndex(b, x); }),
          isPartial ? patch.end.value_or(size) : Value(), /*whole=*/false,
          /*checked=*/true, /*inner=*/false));
      for (auto [index, element] : llvm::enumerate(gets.back().getResults()))
        values[first + index].map(load.getResult(), element);
    }
  }
  for (tile::GetOp get : gets)
    get->moveBefore(b.getBlock(), b.getInsertionPoint());
}

//===----------------------------------------------------------------------===//
// Passes
//===----------------------------------------------------------------------===//

void Evaluator::compute(ArrayRef<Value> roots, ArrayRef<Operation *> checks) {
  DenseSet<Value> needed(roots.begin(), roots.end());
  SmallVector<Operation *> pending;
  for (Operation &op : llvm::reverse(*nest.block))
    if (llvm::is_contained(checks, &op) ||
        llvm::any_of(op.getResults(), [&](Value result) {
          return needed.contains(result) && !isKnown(result);
        })) {
      needed.insert_range(op.getOperands());
      pending.push_back(&op);
    }
  std::reverse(pending.begin(), pending.end());
  load([&](unsigned operand) {
    return needed.contains(nest.streams[operand].scalar);
  });

  // Each round emits the ops that need no further load, and then the loads
  // whose indices those have given.
  while (!pending.empty()) {
    SmallVector<memref::LoadOp> loads;
    for (Operation *op : std::exchange(pending, {})) {
      if (!llvm::all_of(op->getOperands(), [&](Value x) { return isKnown(x); }))
        pending.push_back(op);
      else if (auto load = dyn_cast<memref::LoadOp>(op))
        loads.push_back(load);
      else
        emit(op);
    }
    assert((pending.empty() || !loads.empty()) && "an argument is not bound");
    gather(loads);
  }
}

void Evaluator::store(unsigned operand) {
  const NestOperand &stream = nest.streams[operand];
  SmallVector<Value> elements = get(stream.scalar);
  for (auto [number, patch] : llvm::enumerate(patches)) {
    size_t first = number * patchSize;
    auto lookup = [&](Value x) { return values[first].lookupOrDefault(x); };
    Int writes = inside[number];
    for (auto [step, index] : llvm::zip_equal(stream.steps, patch.at))
      if (step.isShared)
        writes = writes & (index == 0);
    if (stream.place.isValid)
      writes = writes & Int(b, lookup(stream.place.isValid));
    emitIf(b, writes, [&, &patch = patch] {
      access.write(patch, operand, ArrayRef(elements).slice(first, patchSize),
                   llvm::map_to_vector(stream.place.indices, lookup));
    });
  }
}

void Evaluator::run(const Work &work) {
  SmallVector<Value> roots;
  for (const Reduction &reduction : work.reductions)
    roots.push_back(reduction.combiner.term);
  for (unsigned operand : work.outputs) {
    const NestOperand &stream = nest.streams[operand];
    roots.push_back(stream.scalar);
    roots.append(stream.place.indices);
    if (stream.place.isValid)
      roots.push_back(stream.place.isValid);
  }
  compute(roots, work.checks);
  for (unsigned operand : work.outputs)
    store(operand);
}
