//===- Body.h - The scalar code in an op's region -------------------------===//

#ifndef TENSORCORE_CHECK_SOURCE_BODY_H
#define TENSORCORE_CHECK_SOURCE_BODY_H

#include "Check/Source/Environment.h"
#include "Check/Source/ScalarOps.h"

namespace mlir::tensorcore::source {

/// The steps that compute some values of a block. A frame has a slot for each
/// value: first the block's arguments, then the indices of the loops around it.
class Body {
public:
  using Frame = SmallVector<Estimate, 16>;

  /// The body reads `environment` only until the last call of `require`.
  Body(Environment &environment, Block &block, unsigned loops);

  /// Makes `run` compute `value`, and returns its slot in the frame.
  unsigned require(Value value);

  bool usesArgument(unsigned number) const { return used[number]; }
  bool usesLoop(unsigned loop) const { return used[getLoopSlot(loop)]; }
  unsigned getLoopSlot(unsigned loop) const { return arguments + loop; }
  int64_t getCost() const { return 4 * int64_t(steps.size()); }

  Frame makeFrame() const { return start; }
  void run(Frame &frame) const;

  /// The first argument that a reduction carries between iterations, if any.
  std::optional<unsigned> firstCarried;

private:
  struct Step {
    ScalarFunction function;
    SmallVector<unsigned, 3> operands;
    unsigned result;
  };

  unsigned addSlot(Estimate value);
  unsigned addStep(ScalarFunction function, ValueRange operands);
  unsigned translate(OpResult result);
  bool isCarried(ValueRange values);

  Environment &environment;
  Block &block;
  unsigned arguments;
  Frame start;
  SmallVector<bool> used, carried;
  SmallVector<Step, 0> steps;
  DenseMap<Value, unsigned> slots;
};

} // namespace mlir::tensorcore::source

#endif // TENSORCORE_CHECK_SOURCE_BODY_H
