//===- ScoreReference.h - What the references of attentions share ---------===//

#ifndef TENSORCORE_CHECK_SCOREREFERENCE_H
#define TENSORCORE_CHECK_SCOREREFERENCE_H

#include "Arrays/HostArray.h"
#include "Check/Reference.h"
#include "Dialect/TensorCore/IR/Attention.h"

namespace mlir::tensorcore {

/// The base of the references for an attention and for its gradient. It
/// computes the scores and the dropout with the op's lowering to linalg, and
/// the dot products in f64.
class ScoreReference : public Reference {
public:
  /// Compiles the scalar code that `Derived` needs, and makes one.
  template <typename Derived, typename Op>
  static llvm::Expected<std::unique_ptr<Reference>> create(Op op,
                                                           unsigned output) {
    auto reference = std::make_unique<Derived>(op, output);
    if (llvm::Error error = reference->compileProbes())
      return error;
    return reference;
  }

protected:
  using Operands = ArrayRef<Probe::Operand>;

  /// The relative error of a few f32 roundings.
  static constexpr double kRounding = 0x1p-22;

  explicit ScoreReference(AttentionLikeOp op);

  /// An operand of the op, which is false if the op has none.
  struct Array {
    explicit operator bool() const { return bits != 0; }

    /// The offset of an element. A dimension of size 1 is broadcast.
    int64_t locate(Operands operands, ArrayRef<int64_t> indices) const {
      const Probe::Operand &array = operands[number];
      int64_t offset = 0;
      for (size_t dim = 0; dim < indices.size(); ++dim)
        offset += array.shape[dim] == 1 ? 0 : indices[dim] * array.strides[dim];
      return offset;
    }

    double readAt(const void *data, int64_t offset) const {
      if (bits == 8)
        return decoded[static_cast<const uint8_t *>(data)[offset]];
      if (bits == 16)
        return decoded[static_cast<const uint16_t *>(data)[offset]];
      return format ? double(static_cast<const float *>(data)[offset])
                    : static_cast<const int32_t *>(data)[offset];
    }

    double read(Operands operands, ArrayRef<int64_t> indices) const {
      return readAt(operands[number].data, locate(operands, indices));
    }

    size_t number = 0;
    int64_t bits = 0;
    const FloatFormat *format = nullptr;
    int64_t rank = 0;
    /// The value of each code of a narrow float.
    std::vector<float> decoded = {};
  };

  Array describe(Value operand) const;

  /// The rows of one sequence's queries or keys. `length` of them count.
  struct Span {
    int64_t first = 0, length = 0;
  };
  struct Sequence {
    int64_t batch = 0;
    Span queries = {}, keys = {};
  };

  /// The sequence that has a row of `query` or, if `ofKeys`, of `key`. Rows
  /// that are in none get a sequence with no queries and no keys.
  Sequence findSequence(Operands operands, int64_t batch, int64_t row,
                        bool ofKeys = false) const;

  int64_t countKeyRows(Operands operands) const;

  int64_t findKeyHead(int64_t head) const {
    return head / (attention.heads / attention.keyHeads);
  }

  /// The channels of one row. A page out of range holds zeros.
  struct Row {
    double operator[](int64_t channel) const {
      return array ? array->readAt(data, first + channel * stride) : 0;
    }

    const Array *array = nullptr;
    const void *data = nullptr;
    int64_t first = 0, stride = 0;
  };

  /// A query of a head, and a key. They count from their sequence's start.
  struct Pair {
    const Sequence &sequence;
    int64_t head, query, key;
  };
  Row findQueryRow(const Array &array, Operands operands, Pair pair) const;
  Row findKeyRow(const Array &array, Operands operands, Pair pair) const;

  /// A dot product, as f32 sums give it.
  static Expectation multiply(Row x, Row y, int64_t channels);

  /// A pair's score or, if `slope`, the derivative of the `scores` region
  /// there.
  Expectation findScore(Operands operands, Pair pair, bool slope = false) const;

  /// What the dropout multiplies a pair's weight by.
  double findDropout(Operands operands, Pair pair) const;

  /// The cost of one score, in multiply-adds.
  int64_t getScoreCost() const {
    return attention.headSize + 16 * scores[0].probe.countPasses();
  }

  Attention attention;
  Array query, key, value, sinks;

private:
  llvm::Error compileProbes();

  Array queryLengths, keyLengths, queryOffsets, keyOffsets, pageTable;
  /// The score, and for a gradient its slope.
  SmallVector<SubProbe, 0> scores;
  std::optional<SubProbe> dropout;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_SCOREREFERENCE_H
