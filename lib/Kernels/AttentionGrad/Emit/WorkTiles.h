//===- WorkTiles.h - The tiles of keys, and their steps -------------------===//
//
// Tiles of queries have slots in the workspace, in which each head of each
// sequence starts a new one. Within a K/V head, a step is numbered by its tile
// of queries and then by its query head. A work tile takes its steps from the
// last down, so those of all work tiles start together under a causal mask.
// With `split_k`, a part has the steps that leave one remainder.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTIONGRAD_EMIT_WORKTILES_H
#define TENSORCORE_KERNELS_ATTENTIONGRAD_EMIT_WORKTILES_H

#include "Kernels/Attention/Emit/Classify.h"
#include "Kernels/AttentionGrad/Config.h"

namespace mlir::tensorcore::attention_grad {

using attention::Geometry;
using attention::Sequence;

/// A tile of queries of one head. `row` counts within the sequence.
struct QueryTile {
  Sequence sequence;
  Int head, row;
};

/// A query or a key, which counts within its sequence.
struct Position {
  Sequence sequence;
  Int index;
};

struct KeyTile {
  Sequence sequence;
  Int keyHead, firstKey, part;
  /// The slot of the sequence's first queries, in head 0.
  Int firstSlot;
  /// How many steps the work tile has, and the number of the first.
  Int steps, firstStep;
  /// The queries that see all of the keys.
  Attention::KeyRange common;
};

struct Step {
  Int head, row, slot;
  /// How many work tiles add to the slot before this one.
  Int turn;
  /// i1s: whether the mask must be applied, and whether the positions hide
  /// keys.
  Int isMasked, crossesEdge;
};

/// All values are i32.
class WorkTiles {
public:
  /// Emits the host's arithmetic.
  WorkTiles(const Config &config, const Geometry &geometry);

  /// Launches the kernels that list the steps which a mask leaves.
  void classify();

  KeyTile getKeyTile(Int ticket) const;
  Step getStep(const KeyTile &tile, Int index) const;

  /// The inverse of `findSlot`. `row` may lie past the sequence's room.
  QueryTile getQueryTile(Int slot) const;
  Int findSlot(const Sequence &sequence, Int head, Int row) const;

  /// The position of a row of `query`, or of `key`. With offsets, one more
  /// sequence has the rows after the last.
  Position findQuery(Int batch, Int row) const;
  Position findKey(Int batch, Int row) const;

  /// The slots of one head of `query`, and the tiles of one head of `key`.
  Int rowTiles, keyTiles;
  /// The slots and the work tiles of the call, as i64s.
  Int slots, count;

private:
  /// The last sequence that starts at or before `place`. Each takes a place for
  /// every `side` rows, and `gap` more.
  Int search(Value offsets, Int rows, Int place, int64_t side,
             int64_t gap) const;
  Sequence getKeySequence(Int index) const;
  KeyTile describe(const Sequence &sequence, Int keyHead, Int firstKey,
                   Int part) const;
  Step describeStep(const KeyTile &tile, Int number) const;
  void listSteps(const attention::TileLists &lists, const KeyTile &tile,
                 int64_t threads) const;
  SmallVector<Int> locateList(const KeyTile &tile, Int index) const;
  Int chooseSection() const;

  const Config &config;
  const Geometry &geometry;
  const Problem &problem;
  ImplicitLocOpBuilder &b;
  /// Each part of each head of `key` is a matrix. So many of them are a
  /// section, whose work tiles go in the order of their keys.
  Int matrices, section;
  /// Each list has its length, and then two words for each step: twice its
  /// number, plus 1 if it is masked, and its turn.
  Value stepLists;
};

} // namespace mlir::tensorcore::attention_grad

#endif // TENSORCORE_KERNELS_ATTENTIONGRAD_EMIT_WORKTILES_H
