//===- Array.cpp - Arrays whose elements are computed on demand -----------===//

#include "Check/Source/Array.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tensorcore::source;

Estimate Contents::get(int64_t offset) {
  llvm::SaveAndRestore deeper(store.depth, store.depth + 1);
  if (store.depth > Store::kMaxDepth || !store.spend(1))
    return Estimate::getUnknown();
  if (!remembers)
    return compute(offset);
  std::unique_ptr<Page> &page = pages[offset / kPageSize];
  if (!page) {
    // Memory counts as work, so that the limit bounds both.
    store.spend(sizeof(Page));
    page = std::make_unique<Page>();
    page->fill({0, /*bound=*/-1});
  }
  Estimate &element = (*page)[offset % kPageSize];
  if (element.bound < 0)
    element = compute(offset);
  return element;
}

Estimate Array::get(ArrayRef<int64_t> at) const {
  int64_t linearIndex = offset;
  for (auto [index, size, stride] : llvm::zip_equal(at, sizes, strides)) {
    if (index < 0 || index >= size)
      return Estimate::getUnknown();
    linearIndex += index * stride;
  }
  return contents->get(linearIndex);
}

Indices Array::locate(int64_t number) const {
  Indices at(sizes.size());
  for (size_t dim = sizes.size(); dim-- > 0; number /= sizes[dim])
    at[dim] = number % sizes[dim];
  return at;
}

Array Array::slice(ArrayRef<int64_t> offsets, ArrayRef<int64_t> counts,
                   ArrayRef<int64_t> steps) const {
  Array part = *this;
  part.sizes.assign(counts);
  for (auto [stride, first, step] :
       llvm::zip_equal(part.strides, offsets, steps)) {
    part.offset += first * stride;
    stride *= step;
  }
  return part;
}

static Array makeRowMajor(ArrayRef<int64_t> sizes) {
  Array array{nullptr, 0, Indices(sizes), Indices(sizes.size(), 1)};
  for (size_t dim = sizes.size(); dim-- > 1;)
    array.strides[dim - 1] = array.strides[dim] * sizes[dim];
  return array;
}

Array Store::make(ArrayRef<int64_t> sizes, Function compute) {
  Array array = makeRowMajor(sizes);
  array.contents = makeContents(
      [array, compute = std::move(compute)](int64_t offset) {
        return compute(array.locate(offset));
      },
      /*remembers=*/true);
  return array;
}

Array Store::fill(ArrayRef<int64_t> sizes, Estimate value) {
  Array array = makeRowMajor(sizes);
  array.contents = makeContents([=](int64_t) { return value; });
  return array;
}

Array Store::reshape(const Array &array, ArrayRef<int64_t> sizes) {
  Array reshaped = makeRowMajor(sizes);
  reshaped.contents =
      array.offset == 0 && array.strides == makeRowMajor(array.sizes).strides
          ? array.contents
          : makeContents([=](int64_t offset) {
              return array.get(array.locate(offset));
            });
  return reshaped;
}

Contents *Store::write(const Array &view, const Array &values) {
  if (view.getElementCount() == 0)
    return view.contents;
  // The elements of a view that is written are distinct, so each stride exceeds
  // the span of all the smaller strides, and division finds an offset's
  // indices.
  auto order =
      llvm::filter_to_vector(llvm::seq(view.sizes.size()), [&](size_t dim) {
        return view.sizes[dim] > 1 && view.strides[dim] != 0;
      });
  llvm::sort(order, [&](size_t x, size_t y) {
    return std::abs(view.strides[x]) > std::abs(view.strides[y]);
  });
  int64_t lowest = view.offset;
  for (size_t dim : order)
    lowest += std::min<int64_t>(0, view.strides[dim] * (view.sizes[dim] - 1));

  return makeContents([=](int64_t offset) {
    Indices at(view.sizes.size());
    int64_t rest = offset - lowest;
    for (size_t dim : order) {
      int64_t stride = view.strides[dim], last = view.sizes[dim] - 1;
      int64_t index = std::clamp<int64_t>(rest / std::abs(stride), 0, last);
      rest -= index * std::abs(stride);
      at[dim] = stride < 0 ? last - index : index;
    }
    return rest == 0 ? values.get(at) : view.contents->get(offset);
  });
}

Array Store::makeBuffer(Array array) {
  array.buffer = &buffers.emplace_back(array.contents);
  return array;
}
