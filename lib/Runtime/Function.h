//===- Function.h - What the C API launches -------------------------------===//

#ifndef TENSORCORE_RUNTIME_FUNCTION_H
#define TENSORCORE_RUNTIME_FUNCTION_H

#include "Runtime/Call.h"
#include "Runtime/Cuda.h"
#include "tensorcore-c/Runtime.h"

struct TcError {
  std::string message;
};

/// A function whose code comes from the compiler, or from an object file.
struct TcFunction {
  using Status = mlir::tensorcore::runtime::Status;
  using CudaDevice = mlir::tensorcore::runtime::CudaDevice;
  using HostFunction = mlir::tensorcore::runtime::HostFunction;
  using Module = mlir::tensorcore::runtime::Module;

  struct Parameter {
    TcArray array;
    TcLayout layout;
    bool written;
  };

  virtual ~TcFunction();

  /// The host function for `device`, or any host function if `device` is null.
  virtual HostFunction *getHost(const CudaDevice *device) const = 0;

  /// Finds the GPU that holds `arrays`, or GPU 0 if there are only scalars.
  Status findDevice(const TcArray *arrays, size_t count,
                    CudaDevice *&device) const;

  /// Loads the kernels when a device first asks for them.
  Status getModule(CudaDevice &device, Module *&module);

  /// Shares the loaded kernels with the graph that `caller` is capturing.
  Status shareWithGraph(const mlir::tensorcore::runtime::CudaCaller &caller);

  std::string name, explanation;
  /// The parameters point into storage that the derived class owns.
  std::vector<Parameter> parameters;
  size_t resultCount = 0;
  /// Whether the function comes from the compiler, and so supports the calls of
  /// TensorCore.h.
  bool hasProgram = false;

private:
  virtual Status load(CudaDevice &device, std::unique_ptr<Module> &module) = 0;

  struct Loaded {
    std::shared_ptr<Module> module;
    /// The last capture that the module was shared with.
    uint64_t capture = 0;
  };

  std::mutex mutex;
  std::map<CudaDevice *, Loaded> modules;
};

namespace mlir::tensorcore::runtime {

inline TcError *toC(const Status &status) {
  return status.failed() ? new TcError{status.getMessage()} : nullptr;
}

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_FUNCTION_H
