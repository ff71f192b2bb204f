//===- KernelFamily.cpp - Finding an op's family --------------------------===//

#include "Schedule/KernelFamily.h"
#include "Dialect/Host/IR/Host.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// Keeps the families with the dialect of a context.
struct RegisteredFamilies : DialectInterface::Base<RegisteredFamilies> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RegisteredFamilies)

  RegisteredFamilies(Dialect *dialect, ArrayRef<FamilyInfo> families)
      : Base(dialect), families(families) {}

  ArrayRef<FamilyInfo> families;
};

struct AddFamilies : DialectExtension<AddFamilies, TensorCoreDialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AddFamilies)

  explicit AddFamilies(ArrayRef<FamilyInfo> families) : families(families) {}

  void apply(MLIRContext *, TensorCoreDialect *dialect) const override {
    dialect->addInterface<RegisteredFamilies>(families);
  }

  ArrayRef<FamilyInfo> families;
};
} // namespace

void tensorcore::registerKernelFamilies(DialectRegistry &registry,
                                        ArrayRef<FamilyInfo> families) {
  registry.addExtension(TypeID::get<AddFamilies>(),
                        std::make_unique<AddFamilies>(families));
}

ArrayRef<FamilyInfo> tensorcore::getKernelFamilies(MLIRContext *context) {
  auto *registered = context->getOrLoadDialect<TensorCoreDialect>()
                         ->getRegisteredInterface<RegisteredFamilies>();
  return registered ? registered->families : ArrayRef<FamilyInfo>();
}

std::unique_ptr<KernelFamily> KernelFamily::get(ScheduledOp op) {
  for (const FamilyInfo &info : getKernelFamilies(op.getContext()))
    if (std::unique_ptr<KernelFamily> family = info.match(op))
      return family;
  llvm::reportFatalUsageError("no kernel family is registered for " +
                              op->getName().getStringRef());
}

std::unique_ptr<KernelFamily> KernelFamily::describe(ScheduledOp op) {
  std::unique_ptr<KernelFamily> family = get(op);
  return succeeded(family->analyze()) ? std::move(family) : nullptr;
}

LogicalResult KernelFamily::checkBounds(ImplicitLocOpBuilder &b,
                                        ArrayRef<StringRef> names) const {
  bool ok = true;
  for (auto [extent, name] : llvm::zip_equal(kExtents, names)) {
    Int size = emitExtent(b, extent);
    Int min = size.like(sizes.min.*extent), max = size.like(sizes.max.*extent);
    ok &= succeeded(emitRequire(b, size - min <= max - min,
                                name + " is {}, but must be from {} to {}",
                                {size, min, max}));
  }
  return success(ok);
}

LogicalResult tensorcore::forEachScheduledOp(
    Operation *root, function_ref<LogicalResult(KernelFamily &)> decide) {
  SmallVector<ScheduledOp> ops;
  root->walk([&](ScheduledOp op) { ops.push_back(op); });
  bool ok = true;
  for (ScheduledOp op : ops)
    if (auto family = KernelFamily::get(op); family->needsSchedule())
      ok &= succeeded(family->analyze()) && succeeded(decide(*family));
  return success(ok);
}
