//===- Info.h - The devices that tc-run can use ---------------------------===//

#ifndef TENSORCORE_TOOLS_TC_RUN_INFO_H
#define TENSORCORE_TOOLS_TC_RUN_INFO_H

namespace mlir::tensorcore {

/// Describes every GPU, or why there is none, and the simulator.
void printDevices(bool asJSON);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_RUN_INFO_H
