//===- DeviceChoice.h - A GPU or the simulator, by its name ---------------===//

#ifndef TENSORCORE_ENGINE_DEVICECHOICE_H
#define TENSORCORE_ENGINE_DEVICECHOICE_H

#include "Runtime/Cuda.h"
#include "llvm/Support/Error.h"

namespace mlir::tensorcore {

struct DeviceChoice {
  /// `name` is "cuda:N" or "sim". Empty means the first GPU, if there is one.
  static llvm::Expected<DeviceChoice> get(llvm::StringRef name);

  /// The GPU, or null for the simulator.
  runtime::CudaDevice *gpu = nullptr;
  int ordinal = 0;
  /// Why there is no GPU, if the simulator was chosen as a fallback.
  std::string whyNoGpu;

  std::string getName() const {
    return gpu ? "cuda:" + std::to_string(ordinal) : "sim";
  }

  /// Returns the error that says that `what` needs a GPU.
  llvm::Error refuse(const llvm::Twine &what) const;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_DEVICECHOICE_H
