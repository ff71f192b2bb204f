//===- HostJIT.cpp - Runs LLVM-dialect code on this CPU -------------------===//

#include "Support/HostJIT.h"

#include "Support/Optimize.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace mlir;
using namespace mlir::tensorcore;
namespace orc = llvm::orc;

HostJIT::HostJIT(std::unique_ptr<orc::LLJIT> jit) : jit(std::move(jit)) {}
HostJIT::~HostJIT() = default;

llvm::Expected<std::unique_ptr<HostJIT>> HostJIT::link(StringRef object,
                                                       Symbols symbols) {
  initializeBackEnds();
  auto jit =
      orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create();
  if (!jit)
    return jit.takeError();
  orc::SymbolMap addresses;
  for (auto [name, address] : symbols)
    addresses[(*jit)->mangleAndIntern(name)] = {
        orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
  if (llvm::Error error = (*jit)->getMainJITDylib().define(
          orc::absoluteSymbols(std::move(addresses))))
    return error;
  if (llvm::Error error =
          (*jit)->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)))
    return error;
  return std::unique_ptr<HostJIT>(new HostJIT(std::move(*jit)));
}

llvm::Expected<void *> HostJIT::lookupAddress(StringRef name) {
  llvm::Expected<orc::ExecutorAddr> address = jit->lookup(name);
  if (!address)
    return address.takeError();
  return address->toPtr<void *>();
}
