//===- Array.h - Arrays whose elements are computed on demand -------------===//
//
// Only the elements that a sample of the results depends on are ever computed,
// so a large function can be checked too. Contents are immutable: a write
// creates new contents, which fall back on the old ones.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CHECK_SOURCE_ARRAY_H
#define TENSORCORE_CHECK_SOURCE_ARRAY_H

#include "Check/Source/Estimate.h"
#include "llvm/ADT/DenseMap.h"

#include <deque>

namespace mlir::tensorcore::source {

using Indices = SmallVector<int64_t>;
class Store;

/// A linear buffer whose elements are computed on demand.
class Contents {
public:
  using Function = std::function<Estimate(int64_t offset)>;

  Contents(Store &store, Function compute, bool remembers)
      : store(store), compute(std::move(compute)), remembers(remembers) {}

  Estimate get(int64_t offset);

private:
  static constexpr int64_t kPageSize = 64;
  using Page = std::array<Estimate, kPageSize>;

  Store &store;
  Function compute;
  bool remembers;
  DenseMap<int64_t, std::unique_ptr<Page>> pages;
};

/// A tensor, or a snapshot of a memref.
struct Array {
  /// Returns an element, which is unknown if `at` is out of bounds.
  Estimate get(ArrayRef<int64_t> at) const;

  int64_t getElementCount() const { return llvm::product_of(sizes); }

  /// The indices of an element, counted in row-major order.
  Indices locate(int64_t number) const;

  Array slice(ArrayRef<int64_t> offsets, ArrayRef<int64_t> counts,
              ArrayRef<int64_t> steps) const;

  Contents *contents = nullptr;
  int64_t offset = 0;
  Indices sizes = {}, strides = {};
  /// A memref points here to the current contents of its buffer. A tensor has
  /// null.
  Contents **buffer = nullptr;
};

/// Owns the contents of all arrays, and counts the work that they take.
class Store {
public:
  using Function = std::function<Estimate(ArrayRef<int64_t> at)>;

  /// The stack size for a chain of `kMaxDepth` dependent elements.
  static constexpr unsigned kStackBytes = 1U << 29;

  explicit Store(int64_t maxSteps) : maxSteps(maxSteps) {}

  Contents *makeContents(Contents::Function compute, bool remembers = false) {
    return &contents.emplace_back(*this, std::move(compute), remembers);
  }

  /// A row-major array, which computes each element once.
  Array make(ArrayRef<int64_t> sizes, Function compute);

  /// A row-major array of one value.
  Array fill(ArrayRef<int64_t> sizes, Estimate value);

  /// Returns an array of shape `sizes` with the same elements in row-major
  /// order.
  Array reshape(const Array &array, ArrayRef<int64_t> sizes);

  /// Returns the contents behind `view`, with the view's elements replaced by
  /// `values`.
  Contents *write(const Array &view, const Array &values);

  /// A memref that starts with the contents of `array`.
  Array makeBuffer(Array array);

  /// Charges `count` steps to the budget, and returns whether it still holds.
  /// Once the budget is spent, every element is unknown.
  bool spend(int64_t count) { return (steps += count) <= maxSteps; }
  int64_t getSteps() const { return steps; }

private:
  friend Contents;
  static constexpr int64_t kMaxDepth = 100000;

  std::deque<Contents> contents;
  std::deque<Contents *> buffers;
  int64_t steps = 0, maxSteps, depth = 0;
};

} // namespace mlir::tensorcore::source

#endif // TENSORCORE_CHECK_SOURCE_ARRAY_H
