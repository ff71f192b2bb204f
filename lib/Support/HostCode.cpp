//===- HostCode.cpp - Object files of LLVM-dialect code -------------------===//

#include "Support/HostCode.h"

#include "Support/Optimize.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace mlir::tensorcore;
using MachineBuilder = llvm::orc::JITTargetMachineBuilder;

/// Defines the library function that narrows f32 to bf16, which libgcc lacks
/// before GCC 13. LLVM also calls it to move a bf16 between blocks, so it must
/// preserve every bit of a representable value. The result is the low half of a
/// floating-point register.
static void defineNarrowToBF16(llvm::Module &module) {
  llvm::IRBuilder<> b(module.getContext());
  auto *function = llvm::Function::Create(
      llvm::FunctionType::get(b.getFloatTy(), b.getFloatTy(), false),
      llvm::Function::InternalLinkage, "__truncsfbf2", module);
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", function));
  llvm::Value *value = function->getArg(0);
  llvm::Value *bits = b.CreateBitCast(value, b.getInt32Ty());
  llvm::Value *half =
      b.CreateAdd(b.CreateAnd(b.CreateLShr(bits, 16), 1), b.getInt32(0x7fff));
  llvm::Value *losesNaN = b.CreateAnd(b.CreateFCmpUNO(value, value),
                                      b.CreateIsNotNull(b.CreateShl(bits, 16)));
  b.CreateRet(
      b.CreateBitCast(b.CreateSelect(losesNaN, b.getInt32(0x7fff),
                                     b.CreateLShr(b.CreateAdd(bits, half), 16)),
                      b.getFloatTy()));
}

static llvm::Expected<std::string>
compileFor(MachineBuilder cpu, Operation *module, unsigned optLevel) {
  initializeBackEnds();
  cpu.setRelocationModel(llvm::Reloc::PIC_);
  cpu.setCodeModel(llvm::CodeModel::Small);
  cpu.setCodeGenOptLevel(llvm::CodeGenOptLevel(optLevel));
  auto machine = cpu.createTargetMachine();
  if (!machine)
    return machine.takeError();

  llvm::LLVMContext context;
  auto translated = translateAndOptimize(module, context, **machine, optLevel);
  if (!translated)
    return translated.takeError();
  defineNarrowToBF16(**translated);
  auto object = llvm::orc::SimpleCompiler(**machine)(**translated);
  if (!object)
    return object.takeError();
  return (*object)->getBuffer().str();
}

static MachineBuilder detectThisCPU() {
  MachineBuilder cpu = llvm::cantFail(MachineBuilder::detectHost());
  // These instructions flush subnormal bf16 values, and a GPU does not.
  if (cpu.getTargetTriple().isX86())
    cpu.addFeatures({"-avx512bf16", "-avxneconvert"});
  return cpu;
}

std::string tensorcore::describeThisCPU() {
  MachineBuilder cpu = detectThisCPU();
  std::vector<std::string> features = cpu.getFeatures().getFeatures();
  llvm::sort(features);
  return cpu.getTargetTriple().str() + cpu.getCPU() + llvm::join(features, "");
}

llvm::Expected<std::string> tensorcore::compileForThisCPU(Operation *module,
                                                          unsigned optLevel) {
  return compileFor(detectThisCPU(), module, optLevel);
}

llvm::Expected<std::string> tensorcore::compileForAnyCPU(Operation *module) {
  MachineBuilder cpu{llvm::Triple(llvm::sys::getProcessTriple())};
  return compileFor(cpu, module, /*optLevel=*/1);
}
