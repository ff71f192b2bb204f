//===- Elements.cpp - Runs of elements in global memory -------------------===//

#include "Thread.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

namespace {
/// One thread's run of elements along the last dimension of a memref.
class ElementRun {
public:
  ElementRun(Thread &t, Value memref, ValueRange indices, int64_t length)
      : t(t), view(t.getView(memref)), length(length),
        element(cast<MemRefType>(memref.getType()).getElementType()),
        stride(t.b, 1, 64), inside(t.b, 1) {
    auto at =
        llvm::map_to_vector(indices, [&](Value v) { return t.getInt(v); });
    first = t.getElementAddress(memref, at);
    if (length > 1) {
      stride = view.strides.back();
      inside = (view.sizes.back() - at.back()).min(length).cast(32);
    }
  }

  SmallVector<Value> read() {
    return dispatch(kVectorBytes, [&](int64_t width) {
      SmallVector<Value> elements;
      for (int64_t start = 0; start < length; start += width) {
        Int index(t.b, start);
        if (width == 1) {
          elements.push_back(LLVM::LoadOp::create(
              t.b, element, locate(start ? index.min(inside - 1) : index),
              view.elementBytes));
          continue;
        }
        Value vector =
            LLVM::LoadOp::create(t.b, VectorType::get(width, element),
                                 locate(index), width * view.elementBytes);
        for (int64_t lane : llvm::seq(width))
          elements.push_back(
              LLVM::ExtractElementOp::create(t.b, vector, Int(t.b, lane)));
      }
      return elements;
    });
  }

  void write(ArrayRef<Value> elements) {
    dispatch(kVectorBytes, [&](int64_t width) {
      for (int64_t start = 0; start < length; start += width) {
        Int index(t.b, start);
        bool certain = width > 1 || start == 0;
        emitIf(t.b, certain ? Int(t.b, 1, /*bits=*/1) : index < inside, [&] {
          LLVM::StoreOp::create(t.b,
                                width > 1 ? t.pack(elements.slice(start, width))
                                          : elements[start],
                                locate(index), width * view.elementBytes);
        });
      }
      return SmallVector<Value>();
    });
  }

private:
  Value locate(Int index) const {
    return t.advance(first, index.cast(64) * stride * view.elementBytes);
  }

  /// Emits `access` for the widest vector, of up to `bytes`, that fits the run.
  /// Vectors of 16 bytes, of 4 bytes and of one element are tried.
  SmallVector<Value>
  dispatch(int64_t bytes, function_ref<SmallVector<Value>(int64_t)> access) {
    bytes = std::gcd(bytes, length * view.elementBytes);
    if (bytes <= view.elementBytes || element.isInteger(1))
      return access(1);
    Int address(t.b, LLVM::PtrToIntOp::create(t.b, t.b.getI32Type(), first));
    return emitIfElse(
        t.b, (stride == 1) & (inside == length) & (address % bytes == 0),
        [&] { return access(bytes / view.elementBytes); },
        [&] { return dispatch(bytes > 4 ? 4 : 1, access); });
  }

  Thread &t;
  const View &view;
  int64_t length;
  Type element;
  Value first;
  Int stride;
  /// How many of the elements lie inside the memref.
  Int inside;
};
} // namespace

LogicalResult tile::lower(Thread &t, ThreadIdOp op) {
  t.set(op, t.id);
  return success();
}

LogicalResult tile::lower(Thread &t, GetOp op) {
  ElementRun run(t, op.getSource(), op.getIndices(), op.getNumResults());
  t.values.map(op.getElements(), run.read());
  return success();
}

LogicalResult tile::lower(Thread &t, PutOp op) {
  auto elements =
      llvm::map_to_vector(op.getElements(), [&](Value v) { return t.get(v); });
  ElementRun(t, op.getDestination(), op.getIndices(), int64_t(elements.size()))
      .write(elements);
  return success();
}
