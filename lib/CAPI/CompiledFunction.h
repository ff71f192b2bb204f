//===- CompiledFunction.h - A function that this process compiled ---------===//

#ifndef TENSORCORE_CAPI_COMPILEDFUNCTION_H
#define TENSORCORE_CAPI_COMPILEDFUNCTION_H

#include "Engine/DeviceChoice.h"
#include "Engine/Program.h"
#include "Runtime/Function.h"
#include "Simulator/Simulator.h"
#include "tensorcore-c/TensorCore.h"

namespace mlir::tensorcore {

class CompiledFunction : public TcFunction {
public:
  CompiledFunction(std::unique_ptr<Program> compiled,
                   std::optional<DeviceChoice> device);

  /// Returns null unless this library compiled `function`.
  static CompiledFunction *get(const TcFunction *function);

  HostFunction *getHost(const CudaDevice *) const override {
    return program->getHostFunction();
  }

  std::unique_ptr<Program> program;

  /// The device for calls on host arrays: the one that the function was
  /// compiled for, or else the default device.
  llvm::Expected<const DeviceChoice &> getHome();

  struct Simulation {
    std::mutex mutex;
    std::unique_ptr<sim::Simulator> device;
    std::unique_ptr<Module> module;
  } simulation;

private:
  Status load(CudaDevice &device, std::unique_ptr<Module> &module) override;

  std::mutex homeMutex;
  std::optional<DeviceChoice> home;
};

inline TcError *refuseForeignFunction() {
  return new TcError{"only a function that tcFunctionCompile gave can do this"};
}

inline TcError *toC(llvm::Error error) {
  return error ? new TcError{llvm::toString(std::move(error))} : nullptr;
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_CAPI_COMPILEDFUNCTION_H
