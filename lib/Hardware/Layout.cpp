//===- Layout.cpp - Where a tile's elements live --------------------------===//

#include "Hardware/Layout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cassert>

using namespace mlir::tensorcore;

static Coord along(Axis axis, int64_t distance) {
  return axis == Axis::Row ? Coord{distance, 0} : Coord{0, distance};
}

static int64_t &side(Coord &shape, Axis axis) {
  return axis == Axis::Row ? shape.row : shape.column;
}

Layout Layout::extend(Index index, Axis axis, int64_t count) const {
  assert(llvm::isPowerOf2_64(count) && "the core's sides are powers of two");
  assert(core == shape && "the core is fixed once it has been repeated");
  Layout result = *this;
  for (; count > 1; count /= 2) {
    int64_t &extent = side(result.core, axis);
    result.bases[int(index)].push_back(along(axis, extent));
    extent *= 2;
  }
  result.shape = result.core;
  return result;
}

Layout Layout::skew(Index index, unsigned bit, Coord by) const {
  assert(by.row < core.row && by.column < core.column && "leaves the core");
  Layout result = *this;
  Coord &basis = result.bases[int(index)][bit];
  basis = {basis.row ^ by.row, basis.column ^ by.column};
  return result;
}

Layout Layout::repeat(Index index, Axis axis, int64_t count) const {
  assert(count > 0 && "a layout holds at least one element");
  Layout result = *this;
  int64_t &extent = side(result.shape, axis);
  if (count > 1)
    result.repeats[int(index)].push_back({count, along(axis, extent)});
  extent *= count;
  return result;
}

Layout Layout::broadcast(Index index, int64_t count) const {
  Layout result = *this;
  if (count > 1)
    result.repeats[int(index)].push_back({count, {0, 0}});
  return result;
}

Layout Layout::transpose() const {
  Layout result = *this;
  for (auto &bits : result.bases)
    for (Coord &basis : bits)
      basis = basis.transpose();
  for (auto &digits : result.repeats)
    for (Repeat &copies : digits)
      copies.step = copies.step.transpose();
  result.core = core.transpose();
  result.shape = shape.transpose();
  return result;
}

int64_t Layout::getSize(Index index) const {
  int64_t size = int64_t(1) << bases[int(index)].size();
  for (const Repeat &copies : repeats[int(index)])
    size *= copies.count;
  return size;
}

Layout::Images Layout::project(llvm::ArrayRef<Coord> bits,
                               int64_t Coord::*axis) {
  return llvm::map_to_vector(bits, [&](Coord basis) { return basis.*axis; });
}

Layout::Images Layout::invertCore(Axis axis) const {
  // Gauss-Jordan elimination over GF(2), on coordinates packed row-major.
  struct Equation {
    int64_t element, offset;
  };
  llvm::SmallVector<Equation> system;
  for (auto [bit, basis] : llvm::enumerate(bases[int(Index::Offset)]))
    system.push_back(
        {basis.row * core.column + basis.column, int64_t(1) << bit});
  for (auto [bit, pivot] : llvm::enumerate(system)) {
    auto hasBit = [bit = bit](Equation e) { return e.element >> bit & 1; };
    Equation *found = std::find_if(&pivot, system.end(), hasBit);
    assert(found != system.end() && "the layout is not invertible");
    std::swap(pivot, *found);
    for (Equation &other : system)
      if (&other != &pivot && hasBit(other))
        other = {other.element ^ pivot.element, other.offset ^ pivot.offset};
  }
  llvm::ArrayRef<Equation> solved = system;
  unsigned columnBits = llvm::Log2_64(core.column);
  return llvm::map_to_vector(axis == Axis::Column
                                 ? solved.take_front(columnBits)
                                 : solved.drop_front(columnBits),
                             [](Equation e) { return e.offset; });
}
