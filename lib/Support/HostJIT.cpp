//===- HostJIT.cpp - Runs LLVM-dialect code on this CPU -------------------===//

#include "tensorcore/Support/HostJIT.h"

#include "tensorcore/Support/Optimize.h"
#include "llvm/ADT/bit.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
namespace orc = llvm::orc;

/// The library call that narrows f32 to bf16, which libgcc lacks before GCC 13.
/// LLVM also calls it to move a bf16 between blocks, so it changes no bit of a
/// value that fits. The result is the low half of a floating-point register.
static float narrowToBF16(float value) {
  auto bits = llvm::bit_cast<uint32_t>(value);
  if (std::isnan(value) && (bits & 0xffff) != 0)
    return llvm::bit_cast<float>(0x7fffU);
  return llvm::bit_cast<float>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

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
  // These instructions flush subnormal bf16 values, and a GPU does not.
  if (host->getTargetTriple().isX86())
    host->addFeatures({"-avx512bf16", "-avxneconvert"});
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
  auto provide = [&](StringRef name, void *address) {
    addresses[(*jit)->mangleAndIntern(name)] = {
        orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
  };
  provide("__truncsfbf2", reinterpret_cast<void *>(narrowToBF16));
  for (auto [name, address] : symbols)
    provide(name, address);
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
