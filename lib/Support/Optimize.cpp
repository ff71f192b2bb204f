//===- Optimize.cpp - From MLIR to optimized LLVM IR ----------------------===//

#include "Support/Optimize.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace mlir;

void tensorcore::initializeBackEnds() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
}

void tensorcore::optimize(llvm::Module &module, llvm::TargetMachine &machine,
                          unsigned optLevel) {
  if (optLevel == 0)
    return;
  using Level = llvm::OptimizationLevel;
  Level level = std::array{Level::O1, Level::O2, Level::O3}[optLevel - 1];
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  // The SCCP passes find nothing that MLIR has not folded, and are quadratic in
  // the number of accumulators: they take a fifth of a GEMM's compile time.
  llvm::PassInstrumentationCallbacks callbacks;
  callbacks.registerShouldRunOptionalPassCallback(
      [](llvm::StringRef pass, const llvm::Any &) {
        return !pass.ends_with("SCCPPass");
      });
  // Kernels are vectorized already, and the loop vectorizer is slow.
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = tuning.LoopInterleaving =
      !machine.getTargetTriple().isNVPTX();
  llvm::PassBuilder builder(&machine, tuning, {}, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  builder.buildPerModuleDefaultPipeline(level).run(module, modules);
}

llvm::Expected<std::unique_ptr<llvm::Module>>
tensorcore::translateAndOptimize(Operation *module, llvm::LLVMContext &context,
                                 llvm::TargetMachine &machine,
                                 unsigned optLevel) {
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context);
  if (!translated)
    return llvm::createStringError("cannot translate the module to LLVM IR");
  translated->setTargetTriple(machine.getTargetTriple());
  translated->setDataLayout(machine.createDataLayout());
  optimize(*translated, machine, optLevel);
  return translated;
}
