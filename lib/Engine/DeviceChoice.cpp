//===- DeviceChoice.cpp - A GPU or the simulator, by its name -------------===//

#include "Engine/DeviceChoice.h"

using namespace mlir::tensorcore;

llvm::Expected<DeviceChoice> DeviceChoice::get(llvm::StringRef name) {
  DeviceChoice choice;
  int version = 0, count = 0;
  if (name.empty())
    choice.whyNoGpu = runtime::queryDriver(version, count).getMessage();
  if (name == "sim" || !choice.whyNoGpu.empty())
    return choice;
  if (llvm::StringRef number = name;
      !name.empty() &&
      (!number.consume_front("cuda:") ||
       number.getAsInteger(10, choice.ordinal) || choice.ordinal < 0))
    return llvm::createStringError("unknown device '" + name +
                                   "'; give cuda:N or sim");
  runtime::Status status = runtime::CudaDevice::get(choice.ordinal, choice.gpu);
  if (status.failed())
    return llvm::createStringError(
        "cannot use cuda:" + llvm::Twine(choice.ordinal) + ": " +
        status.getMessage());
  return choice;
}

llvm::Error DeviceChoice::refuse(const llvm::Twine &what) const {
  return llvm::createStringError(what + " needs a GPU, " +
                                 (whyNoGpu.empty()
                                      ? "since the simulator keeps no time"
                                      : "and there is none: " + whyNoGpu));
}
