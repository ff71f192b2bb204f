//===- Sequences.h - What the references of attentions share --------------===//
//
// The references work on arrays that have one sequence in each entry of the
// batch, and copy packed or paged arrays to that form and back.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_SEQUENCES_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_SEQUENCES_H

#include "Dialect/TensorCore/IR/Attention.h"

namespace mlir::tensorcore::sequences {

/// The maps of a GEMM's five loops: batch, head, query, key and channel.
struct Maps {
  explicit Maps(const Attention &attention);

  AffineMap queries, keys, scores;
  /// The maps of an op on the scores: to a score, and to its row.
  AffineMap all, rows;
};

// The functions from here to `readSink` emit ops in the body of a linalg op,
// whose first loops are the batch and the head.

Value read(ImplicitLocOpBuilder &b, Value array, ArrayRef<Int> indices);
Real widen(ImplicitLocOpBuilder &b, Value element);
Attention::Span findQuerySpan(ImplicitLocOpBuilder &b, AttentionLikeOp op);
Attention::Span findKeySpan(ImplicitLocOpBuilder &b, AttentionLikeOp op);
/// The sink of the head, or minus infinity.
Real readSink(ImplicitLocOpBuilder &b, AttentionLikeOp op);

/// Unpacks an array that has a row for each query.
Value unpackQueries(ImplicitLocOpBuilder &outer, AttentionLikeOp op,
                    Value array);

/// The same for `key` or `value`, of which it keeps `channels`.
Value unpackKeys(ImplicitLocOpBuilder &outer, const Attention &attention,
                 Value array, OpFoldResult batch, int64_t channels);

/// A temporary for the unpacked form of `packed`, or that array itself if there
/// are no `offsets`.
Value allocateUnpacked(ImplicitLocOpBuilder &b, Value offsets, Value packed);

/// Copies the rows of each sequence from such a `result` to `packed`. Rows of
/// no sequence get zeros or else `blank`, which may read the head's index.
Value pack(ImplicitLocOpBuilder &outer, Value offsets, Value result,
           Value packed,
           function_ref<Value(ImplicitLocOpBuilder &)> blank = {});

/// A new f32 array of the dot products of every row of `queries` with every row
/// of `keys`.
Value multiplyRows(ImplicitLocOpBuilder &b, const Maps &maps, Value queries,
                   Value keys);

/// New arrays of each row's max score, its sink included, and of its sum of
/// exponentials relative to that. The max is finite.
std::pair<Value, Value> reduceScores(ImplicitLocOpBuilder &b,
                                     AttentionLikeOp op, Value scores);

} // namespace mlir::tensorcore::sequences

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_SEQUENCES_H
