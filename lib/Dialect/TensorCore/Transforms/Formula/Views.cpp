//===- Views.cpp - From an access back to views ---------------------------===//

#include "Builder/Linalg.h"
#include "Dialect/TensorCore/Transforms/Formula/Access.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

namespace {
/// One of the dimensions that a coordinate's dimension is expanded to, and the
/// slice of it that one loop runs through.
struct Digit {
  Extent whole;
  std::optional<unsigned> loop;
  int64_t offset = 0, stride = 1;
};
} // namespace

/// Gives each loop of `coordinate` a digit of its own, if they do not overlap.
static std::optional<SmallVector<Digit>>
findDigits(const Loops &loops, const Coordinate &coordinate) {
  Linear index = loops.resolve(coordinate.index);
  SmallVector<Digit> digits;
  Extent rest = coordinate.size;
  for (const Term &term : index.terms) {
    if (&term == &index.terms.back() && term.step.isStatic()) {
      digits.push_back({rest, term.loop, 0, term.step.factor});
      break;
    }
    std::optional<Extent> whole = rest.divide(term.step);
    if (!whole)
      return std::nullopt;
    digits.push_back({*whole, term.loop});
    rest = term.step;
  }
  if (index.terms.empty() || !index.terms.back().step.isStatic())
    digits.push_back({rest, std::nullopt});

  int64_t offset = index.offset;
  for (Digit &digit : llvm::reverse(digits)) {
    bool isFirst = &digit == &digits.front();
    if (digit.stride < 1 || offset < 0 ||
        (!isFirst && !digit.whole.isStatic() && offset != 0))
      return std::nullopt;
    digit.offset = isFirst ? offset : offset % digit.whole.factor;
    offset /= digit.whole.factor;
    Linear own(digit.offset);
    if (digit.loop)
      own.terms.push_back({*digit.loop, digit.stride});
    // The program's own accesses keep the first digit in bounds.
    if (!isFirst && !loops.isWithin(own, digit.whole))
      return std::nullopt;
  }
  return digits;
}

bool fusion::isExpressible(const Loops &loops, const Access &access) {
  return llvm::equal(
      access.at, cast<ShapedType>(access.array.getType()).getShape(),
      [&](const Coordinate &coordinate, int64_t size) {
        return coordinate.size.factor > 0 &&
               (ShapedType::isDynamic(size) || coordinate.size == size) &&
               (llvm::all_of(
                    loops.resolve(coordinate.index).terms,
                    [](const Term &term) { return term.step.isStatic(); }) ||
                findDigits(loops, coordinate));
      });
}

/// Reshapes between two shapes of which one has `counts[i]` dimensions for
/// dimension i of the other. A count of 0 is not allowed.
static Value reshapeByCounts(ImplicitLocOpBuilder &b, Value array,
                             ArrayRef<size_t> counts,
                             ArrayRef<OpFoldResult> sizes = {}) {
  SmallVector<ReassociationIndices> groups;
  int64_t next = 0;
  for (size_t count : counts) {
    groups.push_back(
        llvm::to_vector<2>(llvm::seq<int64_t>(next, next + count)));
    next += int64_t(count);
  }
  return reshape(b, array, groups, sizes);
}

/// For each dimension that is `kept`, counts it and the dimensions of size 1
/// that join it. They join the one before them, which then keeps its stride.
static SmallVector<size_t> countWithUnitDims(ArrayRef<bool> kept) {
  SmallVector<size_t> counts(llvm::count(kept, true));
  size_t seen = 0;
  for (bool isKept : kept) {
    seen += isKept;
    if (!counts.empty())
      ++counts[std::max<size_t>(seen, 1) - 1];
  }
  return counts;
}

ElementInput fusion::buildView(ImplicitLocOpBuilder &b, const Extents &extents,
                               const Loops &loops, const Access &access,
                               ArrayRef<unsigned> order) {
  auto getDim = [&](unsigned loop) {
    return b.getAffineDimExpr(llvm::find(order, loop) - order.begin());
  };
  SmallVector<int64_t> expected;
  SmallVector<size_t> counts;
  SmallVector<OpFoldResult> wholes, offsets, sizes, strides;
  SmallVector<bool> kept;
  SmallVector<AffineExpr> indices;
  bool slices = false;
  auto add = [&](const Digit &digit, const Extent &size, AffineExpr index) {
    wholes.push_back(extents.build(b, digit.whole));
    offsets.push_back(b.getIndexAttr(digit.offset));
    sizes.push_back(size == digit.whole ? wholes.back()
                                        : extents.build(b, size));
    strides.push_back(b.getIndexAttr(digit.stride));
    slices |= size != digit.whole;
    kept.push_back(index != nullptr);
    if (index)
      indices.push_back(index);
  };
  for (const Coordinate &coordinate : access.at) {
    expected.push_back(coordinate.size.getStatic());
    std::optional<SmallVector<Digit>> digits = findDigits(loops, coordinate);
    counts.push_back(digits ? digits->size() : 1);
    if (!digits) {
      AffineExpr sum = b.getAffineConstantExpr(coordinate.index.offset);
      for (const Term &term : loops.resolve(coordinate.index).terms)
        sum = sum + getDim(term.loop) * term.step.factor;
      add({coordinate.size, std::nullopt}, coordinate.size, sum);
      continue;
    }
    for (const Digit &digit : *digits)
      add(digit, digit.loop ? loops.getSize(*digit.loop) : 1,
          digit.loop ? getDim(*digit.loop) : nullptr);
  }

  Value array = b.createOrFold<tensor::CastOp>(
      cast<ShapedType>(access.array.getType()).clone(expected), access.array);
  array = reshapeByCounts(b, array, counts, wholes);
  if (slices)
    array = tensor::ExtractSliceOp::create(b, array, offsets, sizes, strides);
  return {reshapeByCounts(b, array, countWithUnitDims(kept)),
          AffineMap::get(order.size(), 0, indices, b.getContext())};
}

Value fusion::regroup(ImplicitLocOpBuilder &b, const Extents &extents,
                      const Loops &loops, Value array, ArrayRef<Group> from,
                      ArrayRef<Group> to) {
  // A run is a sequence of loops that stay together.
  auto findBefore = [](ArrayRef<Group> groups, unsigned loop) {
    for (const Group &group : groups)
      if (const auto *at = llvm::find(group, loop); at != group.end())
        return at == group.begin() ? std::optional<unsigned>() : at[-1];
    return std::optional<unsigned>();
  };
  auto startsRun = [&](unsigned loop) {
    return !findBefore(to, loop) ||
           findBefore(to, loop) != findBefore(from, loop);
  };
  auto buildSizes = [&](ArrayRef<Group> groups) {
    return llvm::map_to_vector(groups, [&](const Group &group) {
      return extents.build(b, loops.getSize(group));
    });
  };

  SmallVector<Group> runs;
  SmallVector<size_t> counts;
  for (const Group &group : from) {
    counts.push_back(llvm::count_if(group, startsRun));
    for (unsigned loop : group)
      (startsRun(loop) ? runs.emplace_back() : runs.back()).push_back(loop);
  }
  array = reshapeByCounts(b, array, counts, buildSizes(runs));

  SmallVector<int64_t> order;
  SmallVector<bool> kept;
  counts.clear();
  for (const Group &group : to) {
    kept.push_back(!group.empty());
    if (!group.empty())
      counts.push_back(llvm::count_if(group, startsRun));
    for (unsigned loop : llvm::make_filter_range(group, startsRun))
      order.push_back(
          llvm::find_if(runs,
                        [&](const Group &run) { return run[0] == loop; }) -
          runs.begin());
  }
  array = reshapeByCounts(b, permute(b, array, order), counts);
  return reshapeByCounts(b, array, countWithUnitDims(kept), buildSizes(to));
}
