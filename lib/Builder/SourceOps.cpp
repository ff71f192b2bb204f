//===- SourceOps.cpp - Errors that name what the user wrote ---------------===//

#include "Builder/SourceOps.h"

using namespace mlir;
using namespace mlir::tensorcore;

// The quotes tell these names from those that front ends put in locations.

void tensorcore::recordSourceName(Operation *op) {
  op->setLoc(NameLoc::get(StringAttr::get(op->getContext(), getSourceName(op)),
                          op->getLoc()));
}

std::string tensorcore::getSourceName(Operation *op) {
  auto fused = dyn_cast<FusedLoc>(op->getLoc());
  auto recorded = dyn_cast<NameLoc>(fused && !fused.getLocations().empty()
                                        ? fused.getLocations()[0]
                                        : op->getLoc());
  if (recorded && recorded.getName().strref().starts_with("'"))
    return recorded.getName().str();
  return ("'" + op->getName().getStringRef() + "'").str();
}

InFlightDiagnostic tensorcore::emitRefusal(Operation *op) {
  // The body of a named op has no location of its own.
  Operation *located = isa<UnknownLoc>(op->getLoc()) && op->getParentOp()
                           ? op->getParentOp()
                           : op;
  return emitError(located->getLoc())
         << getSourceName(op) << " cannot be compiled ";
}
