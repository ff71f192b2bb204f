//===- DeviceChoice.h - A GPU or the simulator, by its name ---------------===//

#ifndef TENSORCORE_ENGINE_DEVICECHOICE_H
#define TENSORCORE_ENGINE_DEVICECHOICE_H

#include "Runtime/Cuda.h"
#include "llvm/Support/Error.h"

namespace mlir::tensorcore {

struct DeviceChoice {
  /// `name` is "cuda:N" or "sim". Empty means the first GPU, if there is one.
  static llvm::Expected<DeviceChoice> get(llvm::StringRef name);

  /// Null for the simulator.
  runtime::CudaDevice *gpu = nullptr;
  int ordinal = 0;
  /// Set where the simulator is the choice for want of a GPU.
  std::string whyNoGpu;

  std::string getName() const {
    return gpu ? "cuda:" + std::to_string(ordinal) : "sim";
  }

  /// The error of `what`, which the simulator cannot do.
  llvm::Error refuse(const llvm::Twine &what) const;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_DEVICECHOICE_H
