//===- Loads.h - From an attention's arrays to shared memory --------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_LOADS_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_LOADS_H

#include "Codegen/OperandLoader.h"
#include "Kernels/Attention/Emit/Clipping.h"
#include "Kernels/Attention/Emit/WorkTiles.h"

namespace mlir::tensorcore::attention {

class Loads {
public:
  /// Emits the host code: any copies with aligned rows, and the tensor maps.
  /// Fails if the arrays are known to be unfit.
  static FailureOr<Loads> prepare(const Config &config,
                                  const Geometry &geometry);

  // One thread runs these three for TMA, and otherwise the whole block does.
  void loadQueries(Value buffer, const QueryTile &tile) const;
  /// `input` is `K` or `V`. Keys past their sequence's length become zeros.
  void loadKeys(Input input, Value buffer, const QueryTile &tile,
                Int firstKey) const;
  void loadInputs(ValueRange buffers, const QueryTile &tile,
                  Int firstKey) const;

  /// The first three indices of one of the tile's rows, in `views[Q]`.
  SmallVector<Int> locateQuery(const QueryTile &tile, Int row) const;

  /// The loaders of one pipeline's streams.
  ArrayRef<OperandLoader> getLoaders(Input input) const {
    return input == Staged ? ArrayRef(loaders).drop_front(Staged)
                           : ArrayRef(loaders[input]);
  }

  /// Q, K and V with aligned rows.
  SmallVector<Value, 3> views;
  /// The views that loaders have in place of those, and of the score inputs.
  SmallVector<Value> aliases;
  SmallVector<OperandLoader, 4> loaders;

private:
  Loads(const Config &config, const Geometry &geometry)
      : geometry(geometry), config(config), problem(geometry.problem),
        b(geometry.b) {}

  /// Whether TMA must stop at a length that only the device knows.
  bool clipsKeys() const {
    return problem.op.getKeyLengths() || problem.op.getKeyOffsets();
  }

  Value packHeads(Value query) const;
  void copy(const OperandLoader &loader, Value buffer,
            TileAddress address) const;

  const Geometry &geometry;
  const Config &config;
  const Problem &problem;
  ImplicitLocOpBuilder &b;
  /// The views of K and of V, if TMA clips them.
  SmallVector<ClippedView, 2> clipped;
};

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_LOADS_H
