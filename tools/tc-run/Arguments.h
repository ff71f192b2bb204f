//===- Arguments.h - From flags to a call's arguments ---------------------===//

#ifndef TENSORCORE_TOOLS_TC_RUN_ARGUMENTS_H
#define TENSORCORE_TOOLS_TC_RUN_ARGUMENTS_H

#include "Arrays/HostArray.h"
#include "Engine/Program.h"
#include "llvm/Support/CommandLine.h"

namespace mlir::tensorcore {

struct ArgumentFlags {
  explicit ArgumentFlags(llvm::cl::OptionCategory &category);

  llvm::cl::list<std::string> inputs, shapes, strides, offsets;
};

/// Decides each argument's layout and contents. docs/reference/tc-run.md has
/// the rules.
class ArgumentPlan {
public:
  /// `program` must have been instrumented, and must outlive the plan.
  explicit ArgumentPlan(const Program &program);

  /// `margin` is the number of guard bytes on each side of an array.
  llvm::Error settle(const ArgumentFlags &flags, int64_t margin, uint64_t seed);
  ArrayRef<ArrayLayout> getLayouts() const { return layouts; }
  ArrayRef<std::optional<std::string>> getInputs() const { return inputs; }
  size_t getWorkspaceBytes() const { return workspaceBytes; }

  llvm::Error fill(size_t index, HostArray &array, uint64_t seed) const;

private:
  llvm::Error assignInputs(ArrayRef<std::string> given);
  llvm::Error assignShape(size_t index, ArrayRef<int64_t> shape,
                          const Twine &origin);
  llvm::Error assignFromFlags(const ArgumentFlags &flags);
  void shareSizes();
  llvm::Error completeLayout(size_t index);
  llvm::Error measure(size_t count, uint64_t seed);

  const Program &program;
  ArrayRef<Argument> arguments;
  SmallVector<ArrayLayout, 0> layouts;
  /// The `--input` of each argument that has one.
  SmallVector<std::optional<std::string>> inputs;
  size_t workspaceBytes = 0;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_RUN_ARGUMENTS_H
