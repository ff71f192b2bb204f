//===- HostJIT.cpp - Runs LLVM-dialect code on this CPU -------------------===//

#include "tensorcore/Support/HostJIT.h"

#include "tensorcore/Support/Optimize.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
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

static llvm::Expected<orc::JITTargetMachineBuilder> detectHost() {
  initializeBackEnds();
  auto host = orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host;
  // These instructions flush subnormal bf16 values, and a GPU does not.
  if (host->getTargetTriple().isX86())
    host->addFeatures({"-avx512bf16", "-avxneconvert"});
  host->setRelocationModel(llvm::Reloc::PIC_);
  host->setCodeModel(llvm::CodeModel::Small);
  return host;
}

std::string HostJIT::describeCPU() {
  orc::JITTargetMachineBuilder host = llvm::cantFail(detectHost());
  std::vector<std::string> features = host.getFeatures().getFeatures();
  llvm::sort(features);
  return host.getTargetTriple().str() + host.getCPU() +
         llvm::join(features, "");
}

llvm::Expected<std::string> HostJIT::compile(Operation *module,
                                             unsigned optLevel) {
  auto host = detectHost();
  if (!host)
    return host.takeError();
  host->setCodeGenOptLevel(llvm::CodeGenOptLevel(optLevel));
  auto machine = host->createTargetMachine();
  if (!machine)
    return machine.takeError();

  llvm::LLVMContext context;
  auto translated = translateAndOptimize(module, context, **machine, optLevel);
  if (!translated)
    return translated.takeError();
  auto object = orc::SimpleCompiler(**machine)(**translated);
  if (!object)
    return object.takeError();
  return (*object)->getBuffer().str();
}

llvm::Expected<std::unique_ptr<HostJIT>> HostJIT::link(StringRef object,
                                                       Symbols symbols) {
  auto host = detectHost();
  if (!host)
    return host.takeError();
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
