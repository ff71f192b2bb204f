//===- Thread.h - One thread's view of its block --------------------------===//

#ifndef TENSORCORE_CONVERSION_TILETONVVM_THREAD_H
#define TENSORCORE_CONVERSION_TILETONVVM_THREAD_H

#include "Builder/Int.h"
#include "Dialect/Tile/IR/Registers.h"
#include "Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tensorcore::tile {

inline constexpr int64_t kWordBytes = 4;

/// A memref that the kernel was given. Sizes and strides are i64.
struct View {
  /// The address of the first element.
  Value pointer;
  SmallVector<Int> sizes, strides;
  int64_t elementBytes;
};

/// The state and helpers that all op lowerings share. Code is emitted at `b`.
class Thread {
public:
  /// Reads the thread's indices at the top of the kernel, where its warp is
  /// still converged.
  Thread(ImplicitLocOpBuilder &b, const Chip &chip, KernelAttr kernel,
         LLVM::GlobalOp sharedMemory);

  /// The lowered form of `value`. Fragments and operands are structs of one
  /// thread's elements, with `matrices` packed in words. Anything in memory is
  /// a pointer to its start.
  Value get(Value value) const { return values.lookup(value); }
  Int getInt(Value value) const { return {b, get(value)}; }

  SmallVector<Int> getInts(ValueRange all) const {
    return llvm::map_to_vector(all, [&](Value value) { return getInt(value); });
  }

  /// Records the lowered form of a result.
  void set(Value value, Value lowered) { values.map(value, lowered); }

  /// This warp's index within the group of warps that runs `op`.
  Int getGroupWarp(Operation *op) const;

  /// This block's rank in its cluster.
  Int getRank() const;

  /// `elect.sync`: true in one lane of the warp, and always the same one.
  Int elect() const;
  void syncWarp() const;

  /// `shfl.sync.idx`: the `value` of lane `from`.
  Int shuffle(Int value, Int from) const;

  Value advance(Value pointer, Int bytes) const;
  Value advance(Value pointer, int64_t bytes) const {
    return advance(pointer, Int(b, bytes));
  }

  const View &getView(Value memref) const { return views.at(memref); }

  /// The address of an element of a memref. Indices may have any width.
  Value getElementAddress(Value memref, ArrayRef<Int> indices) const;

  /// Emits an op's `indexing` region for the coordinate `at`.
  SmallVector<Int> emitIndexing(Region &region, BasicCoord<Int> at);

  /// Whether `indices` are in bounds of the memref's leading dimensions.
  Int isInside(Value memref, ArrayRef<Int> indices) const;

  /// Converts a scalar to the integer that memory holds, and back. An i1 is
  /// stored as a byte.
  Int toStored(Value scalar) const;
  Value fromStored(Value stored, Type type) const;

  /// The registers of a fragment. LLVM has no 8-bit floats, so they are i8s.
  SmallVector<Value> getRegisters(Value fragment);
  void setRegisters(Value fragment, ValueRange elements);

  /// Finds the chip's MMA whose k-block is `depth`, and raises the kernel's PTX
  /// version to what it needs. Emits an error on `op` if there is none.
  FailureOr<const Mma *> useInstruction(Operation *op, MmaKind kind,
                                        Type element, int64_t depth,
                                        bool sparse);

  /// Packs scalars into one vector.
  Value pack(ValueRange elements) const;

  SmallVector<Value> unpack(Value vector) const;
  /// Drops the first `shift` bytes of `words`. `shift` is less than `spare`,
  /// and a multiple of `granule`. The result is `spare` bytes shorter than
  /// `words`.
  SmallVector<Value> dropBytes(ArrayRef<Value> words, Int shift, int64_t spare,
                               int64_t granule) const;
  /// The type in which `bytes` move in one access.
  Type getVectorType(int64_t bytes) const;
  /// Loads `bytes` in one access. `address` must be a multiple of `bytes`.
  Value load(Value address, int64_t bytes) const;
  Type getPointerType(NVVM::NVVMMemorySpace space) const;

  ImplicitLocOpBuilder &b;
  const Chip &chip;
  KernelAttr kernel;
  int ptxVersion = chip.ptxVersion;
  Int id, lane, warp;
  Value sharedMemory;
  IRMapping values;
  DenseMap<Value, View> views;

  /// A vector that a synchronous copy has loaded, and the shared memory address
  /// to which the next commit stores it.
  struct PendingVector {
    Value data, address;
  };
  SmallVector<PendingVector> pending;
};

/// Computes addresses in a shared tile, at constant distances from one thread's
/// element. The thread's part of the swizzle is computed once, and most of the
/// rest becomes immediates. Adding a distance must not carry into the thread's
/// coordinate inside a swizzle pattern, which holds when both come from one
/// layout.
class SharedAddresses {
public:
  SharedAddresses(const Thread &thread, const SharedTile &tile,
                  BasicCoord<Int> origin);

  Value get(Value buffer, Coord distance) const;

private:
  const Thread &thread;
  SharedTile tile;
  Layout layout;
  Int offset;
};

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_CONVERSION_TILETONVVM_THREAD_H
