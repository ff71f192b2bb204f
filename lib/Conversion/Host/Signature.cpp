//===- Signature.cpp - What callers must know of a function ---------------===//

#include "Conversion/Host/Signature.h"

#include "Analysis/Aliases.h"
#include "Builder/ArrayTypes.h"
#include "Conversion/Host/PreferredLayout.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tensorcore;

static Argument describeArgument(BlockArgument value, bool isResult) {
  Argument argument{*getArrayElementType(getElementTypeOrSelf(value)),
                    {},
                    {},
                    /*written=*/false};
  auto type = dyn_cast<MemRefType>(value.getType());
  if (!type) {
    argument.scalar = argument.read = argument.contiguous = true;
    return argument;
  }
  argument.shape = llvm::to_vector(type.getShape());
  argument.strides = type.getStridesAndOffset().first;
  argument.contiguous = type.getLayout().isIdentity();
  BufferUse use = getBufferUse(value);
  argument.written = use.written || isResult;
  argument.read = use.read && !isResult;
  for (RangeAttr range : getDeclaredRanges(value))
    argument.ranges.push_back({range.getDim(), range.getMin(), range.getMax()});
  PreferredLayout preferred = findPreferredLayout(value);
  argument.order.assign(preferred.order.begin(), preferred.order.end());
  argument.alignment = preferred.alignment;
  return argument;
}

FailureOr<std::vector<Argument>>
tensorcore::describeArguments(func::FuncOp function, size_t resultCount) {
  std::vector<Argument> arguments;
  for (BlockArgument value : function.getArguments()) {
    if (failed(checkArgumentType(value.getLoc(), value.getType())))
      return failure();
    arguments.push_back(
        describeArgument(value, value.getArgNumber() >=
                                    function.getNumArguments() - resultCount));
  }
  return arguments;
}
