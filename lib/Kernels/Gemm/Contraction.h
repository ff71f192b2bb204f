//===- Contraction.h - The family of ops that are batches of GEMMs --------===//

#ifndef TENSORCORE_KERNELS_GEMM_CONTRACTION_H
#define TENSORCORE_KERNELS_GEMM_CONTRACTION_H

#include "Dialect/TensorCore/IR/Prologue.h"
#include "Kernels/Gemm/Config.h"
#include "Schedule/KernelFamily.h"

namespace mlir::tensorcore::gemm {

struct Operands;

/// Does everything for an op that is a batch of GEMMs over some views of its
/// arrays. A subclass says which views those are.
class ContractionFamily : public KernelFamily {
public:
  bool needsSchedule() const override;
  void legalize() override;
  LogicalResult analyze() override;
  double getFlopsPerCycle() const override;
  FailureOr<SmallVector<Variant>> specialize(const Policy &policy,
                                             size_t budget) override;
  InstructionChoice chooseInstruction(int64_t minMatrixSize,
                                      bool batchInvariant) const override;
  void recordInstruction(InstructionKind kind) const override;
  void enumerate(const Policy &policy, Candidates &found) const override;
  CostModel getCostModel(const Policy &policy) const override;
  Overrides record(Overrides fields, const Schedule &schedule,
                   Decision decision) const override;
  FailureOr<Schedule> resolve(Decision last) const override;
  void explainTiles(ArrayRef<Schedule> ranked,
                    const Policy &policy) const override;
  void explainLayouts(const Schedule &schedule) const override;
  void describeForTuning(raw_ostream &os) const override;
  SmallVector<Schedule> shortlist(ArrayRef<Schedule> ranked,
                                  const Policy &policy) const override;
  LogicalResult emit(ImplicitLocOpBuilder &b) const override;

  const Problem &orient(bool swap) const { return swap ? swapped : own; }
  Config configure(const Schedule &schedule) const {
    return {orient(schedule.swap), schedule};
  }

  /// Emits the view of `array`, which lies as `operand` of `problem` does, with
  /// its rows along the last dimension. For im2col that is the image.
  Value getRowView(ImplicitLocOpBuilder &b, const Problem &problem,
                   Operand operand, Value array) const;

  /// Requires that dynamic sizes agree, and lie in `sizes`.
  virtual LogicalResult checkSizes(ImplicitLocOpBuilder &b) const = 0;

  /// Whether one kernel can compute both this op and `other`, which reads the
  /// same `a`.
  bool canJoin(const ContractionFamily &other) const;

  /// Adds the columns of `other` to the problem, as a sibling.
  void join(std::unique_ptr<ContractionFamily> other);

  mutable ContractionOp contraction;
  Problem own = {}, swapped = {};
  /// The later ops that share this op's launch.
  SmallVector<std::unique_ptr<ContractionFamily>, 0> siblings;

protected:
  static constexpr SizeBounds kTypicalSizes{{1, 1, 64, 64},
                                            {256, 8192, 8192, 8192}};
  static constexpr StringRef kExtentNames[] = {"the batch", "M", "N", "K"};

  explicit ContractionFamily(ContractionOp op)
      : KernelFamily(op), contraction(op) {}

  /// Fills in the `inputs` and the `result`, for the problem's orientation.
  virtual void describeMatrices(Problem &problem) const = 0;

  /// Gives the ranges of the extents, and completes `own`, whose matrices are
  /// described.
  virtual FailureOr<std::array<SizeRange, 4>> findExtents() = 0;

  /// M, N and K, each of which may be `kDynamic`.
  virtual SmallVector<int64_t> getSides() const = 0;

  /// Emits the view of `array` that holds the matrices of the op's own operand.
  virtual Value getView(ImplicitLocOpBuilder &b, Operand operand,
                        Value array) const = 0;

  /// Whether the stored weights can be copied as they are, in rows along K.
  virtual bool storesWeightsAlongK() const = 0;

  /// Chooses the layout of the array that an expanded prologue fills. Returns
  /// the map from the indices of `b` to that array's.
  virtual AffineMap layOutExpandedWeights(int64_t rank) {
    return AffineMap::getMultiDimIdentityMap(rank, op.getContext());
  }

  /// How many GEMMs of the batch read the same weights.
  virtual int64_t countWeightReaders() const { return 1; }

  /// Whether a kernel's rows are those that an epilogue's blocks divide.
  virtual bool keepsRowsInOrder() const { return true; }

  /// How many launches one schedule takes.
  virtual size_t countLaunches() const { return 1; }

  /// Emits two i1s: whether the result has elements, and whether those have any
  /// terms.
  virtual std::pair<Int, Int> emitNonEmpty(ImplicitLocOpBuilder &b) const = 0;

  /// Launches the kernels. `operands` is null if the op needs no schedule.
  virtual LogicalResult launch(ImplicitLocOpBuilder &b,
                               const Operands *operands) const = 0;

  /// Requires one size of each of the op's shared sizes, which have `names`.
  LogicalResult checkSharedSizes(ImplicitLocOpBuilder &b,
                                 ArrayRef<StringRef> names) const;

private:
  /// Joins the other ops of the `tc_host.merged` that this op leads, if any.
  LogicalResult joinSiblings();

  /// Describes the op's rows, if they are recomputed.
  LogicalResult describeRecomputed();

  /// The op's pinned fields, and those that its operands dictate.
  Overrides getOverrides() const;

  /// Whether the kernel can apply it between shared memory and the MMA.
  bool runsInRegisters(const Prologue &prologue) const;

  /// Gives the prologue a SIMT kernel of its own.
  void expandPrologue();

  /// Whether some kernel within `policy` can run the epilogue's exchanges.
  bool runsExchanges(const Policy &policy) const;

  SmallVector<ScheduledOp> splitByPrologue(const Policy &policy);
  bool splitByAlignment(int64_t workspaceLimit) const;
};

/// The analyzed family of a contraction, or null after an error.
std::unique_ptr<ContractionFamily> describeContraction(ScheduledOp op);

/// Rewrites an op with `amax` so that its epilogue gives the max of each block,
/// and a SIMT kernel the max of those. Returns the new op, or null if storing
/// the whole result as f32 is faster.
ContractionOp reduceAmaxInBlocks(ContractionOp op);

/// Builds the op's epilogue as ops that have SIMT kernels. Returns the array
/// that holds each destination.
SmallVector<Value> buildSimtEpilogue(ImplicitLocOpBuilder &b, ContractionOp op,
                                     ValueRange accumulators);

/// Whether `x` and `y` are one array, or equal views of one.
bool isSameView(Value x, Value y);

/// Whether one kernel can multiply by both the op's `b` and `paired`.
bool runsGated(ContractionOp op, Value paired);

/// Whether `workspaceLimit` leaves room to repack the operands of such a gated
/// GEMM. The kernel that would gather them is never gated.
bool affordsGating(Problem problem, int64_t workspaceLimit);

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_CONTRACTION_H
