//===- HostJIT.h - Runs LLVM-dialect code on this CPU ---------------------===//

#ifndef TENSORCORE_SUPPORT_HOSTJIT_H
#define TENSORCORE_SUPPORT_HOSTJIT_H

#include "Support/HostCode.h"

#include <memory>

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace mlir::tensorcore {

class HostJIT {
public:
  using Symbols = ArrayRef<std::pair<StringRef, void *>>;

  /// Links an object file, whose calls to `symbols` then reach the given
  /// addresses.
  static llvm::Expected<std::unique_ptr<HostJIT>> link(StringRef object,
                                                       Symbols symbols);

  /// Compiles a module of the LLVM dialect, and links it.
  static llvm::Expected<std::unique_ptr<HostJIT>>
  create(Operation *module, Symbols symbols, unsigned optLevel) {
    llvm::Expected<std::string> object = compileForThisCPU(module, optLevel);
    if (!object)
      return object.takeError();
    return link(*object, symbols);
  }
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
