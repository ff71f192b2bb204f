//===- Isolation.cpp - An op as a function of its own ---------------------===//

#include "Tuner/Isolation.h"

#include "Analysis/Alignment.h"
#include "Builder/ArrayTypes.h"
#include "Schedule/Siblings.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

#include "ABI/Limits.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tuner;

IsolatedOp::IsolatedOp(ScheduledOp original)
    : module(ModuleOp::create(original.getLoc())),
      family(KernelFamily::describe(original)) {
  (*module)->setAttrs(original->getParentOfType<ModuleOp>()->getAttrs());
  ImplicitLocOpBuilder b(original.getLoc(), module->getBodyRegion());
  function = func::FuncOp::create(b, "candidate", b.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  b.setInsertionPointToStart(body);

  Operation *root = getLaunchRoot(original);
  SetVector<Value> used(root->operand_begin(), root->operand_end());
  getUsedValuesDefinedAbove(root->getRegions(), used);
  IRMapping values;
  for (Value value : used) {
    Type type = value.getType();
    if (matchPattern(value, m_Constant())) {
      b.clone(*value.getDefiningOp(), values);
    } else if (type.isIntOrFloat() && type.getIntOrFloatBitWidth() < 32) {
      // An argument cannot have so narrow a type.
      values.map(value, arith::ConstantOp::create(b, b.getOneAttr(type)));
    } else {
      values.map(value, body->addArgument(type, b.getLoc()));
      originals.push_back(value);
    }
  }
  op = getLaunchedOps(b.clone(*root, values)).front();
  func::ReturnOp::create(b);
  function.setType(b.getFunctionType(body->getArgumentTypes(), {}));
  // The declared ranges stay in the original, so bounds take their place.
  // Siblings have a static N, which in `sizes` is that of all of them.
  SizeBounds dynamic{{}, {1, 1, root == original, 1}};
  op.setBoundsAttr(family->sizes.getAttr(b.getContext(), dynamic));
}

bool IsolatedOp::reads(Value argument) const {
  return !isa<MemRefType>(argument.getType()) ||
         llvm::any_of(argument.getUses(), [](OpOperand &use) {
           return isa<ScheduledOp>(use.getOwner()) && readsOperand(use);
         });
}

std::vector<std::vector<ArrayLayout>> IsolatedOp::sample() const {
  std::vector<std::vector<ArrayLayout>> calls;
  for (Sizes sizes : family->sample()) {
    Shapes shapes;
    family->chooseShapes(sizes, shapes);
    for (ScheduledOp each : getLaunchedOps(getLaunchRoot(family->op)))
      for (ArrayRef<OperandDim> dims : each.getSharedSizes())
        shapes.settle(dims, 1);
    calls.push_back(layOut(shapes));
  }
  return calls;
}

std::vector<ArrayLayout> IsolatedOp::layOut(Shapes &shapes) const {
  std::vector<ArrayLayout> layouts;
  for (auto [argument, original] :
       llvm::zip_equal(func::FuncOp(function).getArguments(), originals)) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    ArrayLayout &layout = layouts.emplace_back(ArrayLayout{
        *getArrayElementType(getElementTypeOrSelf(argument)), {}, {}});
    layout.scalar = !type;
    if (!type)
      continue;
    llvm::append_range(layout.shape, shapes.get(original));
    llvm::replace(layout.shape, ShapedType::kDynamic, int64_t(1));
    int64_t vector = kVectorBytes / layout.getElementBytes();
    layout.strides = type.getStridesAndOffset().first;
    layout.completeStrides(type.getLayout().isIdentity() ? 1 : vector);
    layout.skew = getViewOrigin(original).offset & (vector - 1);
    layout.margin = runtime::kWorkspaceAlignment;
  }
  return layouts;
}
