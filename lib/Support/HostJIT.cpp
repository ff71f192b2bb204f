//===- HostJIT.cpp - Runs LLVM-dialect code on this CPU -------------------===//

#include "tensorcore/Support/HostJIT.h"

#include "tensorcore/Support/Optimize.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace mlir;
using namespace mlir::tensorcore;
namespace orc = llvm::orc;

HostJIT::HostJIT(std::unique_ptr<orc::LLJIT> jit) : jit(std::move(jit)) {}
HostJIT::~HostJIT() = default;

llvm::Expected<std::unique_ptr<HostJIT>>
HostJIT::create(Operation *module,
                ArrayRef<std::pair<StringRef, void *>> symbols,
                unsigned optLevel) {
  initializeBackEnds();
  auto host = orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host.takeError();
  host->setCodeGenOptLevel(llvm::CodeGenOptLevel(optLevel));
  auto machine = host->createTargetMachine();
  if (!machine)
    return machine.takeError();

  auto context = std::make_unique<llvm::LLVMContext>();
  auto translated = translateAndOptimize(module, *context, **machine, optLevel);
  if (!translated)
    return translated.takeError();

  auto jit = orc::LLJITBuilder()
                 .setJITTargetMachineBuilder(std::move(*host))
                 .setPlatformSetUp(orc::setUpInactivePlatform)
                 .create();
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
          (*jit)->addIRModule({std::move(*translated), std::move(context)}))
    return error;
  return std::unique_ptr<HostJIT>(new HostJIT(std::move(*jit)));
}

llvm::Expected<void *> HostJIT::lookupAddress(StringRef name) {
  llvm::Expected<orc::ExecutorAddr> address = jit->lookup(name);
  if (!address)
    return address.takeError();
  return address->toPtr<void *>();
}
