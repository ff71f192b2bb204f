//===- tc-compile.cpp - Compiles ahead of time ----------------------------===//

#include "Driver.h"
#include "tensorcore/Engine/Assembler.h"
#include "tensorcore/Support/Source.h"

using namespace mlir;
using namespace mlir::tensorcore;
namespace cl = llvm::cl;

namespace {
enum class Emit : uint8_t { PTX, Cubin };
} // namespace

static llvm::Expected<std::string> emit(const Program &program, Emit kind) {
  if (kind == Emit::PTX)
    return program.getPTX();
  std::optional<std::string> ptxas = findPtxas();
  if (!ptxas)
    return llvm::createStringError(
        "a cubin needs ptxas: put one on the path or in TENSORCORE_PTXAS, or "
        "emit PTX");
  llvm::Expected<Cubin> cubin = assemble(*ptxas, program);
  if (!cubin)
    return cubin.takeError();
  llvm::errs() << cubin->warnings;
  return std::move(cubin->bytes);
}

int tcCompileMain(int argc, char **argv) {
  cl::OptionCategory category("tc-compile options");
  cl::opt<std::string> input(cl::Positional, cl::Required,
                             cl::desc("<file.mlir>"), cl::cat(category));
  cl::opt<std::string> output("o", cl::init("-"), cl::value_desc("file"),
                              cl::desc("Where to write"), cl::cat(category));
  cl::opt<Emit> kind(
      "emit", cl::init(Emit::PTX), cl::desc("What to write"), cl::cat(category),
      cl::values(clEnumValN(Emit::PTX, "ptx", "Assembly (the default)"),
                 clEnumValN(Emit::Cubin, "cubin", "Machine code, by ptxas")));
  cl::opt<bool> explain("explain", cl::desc("Print each decision's reason"),
                        cl::cat(category));
  CompileFlags flags(category, OptionScope::Compiling);

  return runTool(argc, argv, category, "Compiles kernels, with no GPU\n",
                 [&]() -> llvm::Error {
                   auto request = flags.getRequest();
                   if (!request)
                     return request.takeError();
                   request->allFunctions = true;
                   auto program = compileFile(input, *request);
                   if (!program)
                     return program.takeError();
                   if (explain)
                     (output == "-" ? llvm::errs() : llvm::outs())
                         << formatExplanation((*program)->getExplanation());
                   llvm::Expected<std::string> code = emit(**program, kind);
                   return code ? writeFile(output, *code) : code.takeError();
                 });
}
