//===- HostJIT.h - Runs LLVM-dialect code on this CPU ---------------------===//

#ifndef TENSORCORE_SUPPORT_HOSTJIT_H
#define TENSORCORE_SUPPORT_HOSTJIT_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

#include <memory>

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace mlir::tensorcore {

class HostJIT {
public:
  /// Compiles a module of the LLVM dialect, whose calls to `symbols` reach the
  /// given addresses.
  static llvm::Expected<std::unique_ptr<HostJIT>>
  create(Operation *module, ArrayRef<std::pair<StringRef, void *>> symbols,
         unsigned optLevel);
  ~HostJIT();

  template <typename Fn>
  llvm::Expected<Fn *> lookup(StringRef name) {
    llvm::Expected<void *> address = lookupAddress(name);
    if (!address)
      return address.takeError();
    return reinterpret_cast<Fn *>(*address);
  }

private:
  explicit HostJIT(std::unique_ptr<llvm::orc::LLJIT> jit);
  llvm::Expected<void *> lookupAddress(StringRef name);

  std::unique_ptr<llvm::orc::LLJIT> jit;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_HOSTJIT_H
