//===- Driver.cpp - What the tools share ----------------------------------===//

#include "Driver.h"

#include "ABI/Version.h"
#include "Pipeline/Stages.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::tensorcore;
namespace cl = llvm::cl;

OptionFlags::OptionFlags(cl::OptionCategory &category, OptionScope scope) {
  for (const OptionInfo &info : getOptionTable())
    if (info.scope <= scope)
      flags.push_back(std::make_unique<cl::opt<std::string>>(
          StringRef(info.name), cl::desc(info.help), cl::cat(category),
          info.isFlag ? cl::ValueOptional : cl::ValueRequired));
}

llvm::Error OptionFlags::apply(PipelineOptions &options) const {
  for (const auto &flag : flags)
    if (flag->getNumOccurrences())
      if (llvm::Error error = options.set(flag->ArgStr, *flag))
        return error;
  return llvm::Error::success();
}

std::string OptionFlags::take(StringRef name) {
  auto &flag =
      *llvm::find_if(flags, [&](auto &each) { return each->ArgStr == name; });
  std::string value = *flag;
  flag->reset();
  return value;
}

CompileFlags::CompileFlags(cl::OptionCategory &category, OptionScope scope)
    : entry("entry", cl::desc("The function to compile"), cl::cat(category)),
      options(category, scope) {}

llvm::Expected<CompileRequest> CompileFlags::getRequest() const {
  CompileRequest request;
  request.entry = entry;
  if (llvm::Error error = options.apply(request.options))
    return error;
  return request;
}

llvm::Expected<std::unique_ptr<Program>>
tensorcore::compileAndReport(std::unique_ptr<llvm::MemoryBuffer> source,
                             const CompileRequest &request) {
  auto program = Program::compile(std::move(source), request);
  if (program)
    llvm::errs() << (*program)->getDiagnostics();
  return program;
}

std::unique_ptr<MLIRContext> tensorcore::makeContext() {
  DialectRegistry registry = getToolDialects();
  auto context =
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  return context;
}

llvm::Error tensorcore::withModule(MLIRContext &context,
                                   std::unique_ptr<llvm::MemoryBuffer> source,
                                   function_ref<LogicalResult(ModuleOp)> body) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(source), SMLoc());
  std::string diagnostics;
  llvm::raw_string_ostream log(diagnostics);
  SourceMgrDiagnosticHandler handler(sources, &context, log);
  auto module = parseSourceFile<ModuleOp>(sources, &context);
  if (module && succeeded(body(*module)))
    return llvm::Error::success();
  return llvm::createStringError(StringRef(diagnostics).rtrim());
}

int tensorcore::runTool(int argc, char **argv, cl::OptionCategory &category,
                        StringRef overview, function_ref<llvm::Error()> body) {
  llvm::InitLLVM init(argc, argv);
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter(
      [](raw_ostream &out) { out << "tensorcore " TENSORCORE_VERSION "\n"; });
  cl::ParseCommandLineOptions(argc, argv, overview);
  llvm::Error error = body();
  if (!error)
    return 0;
  std::string message = llvm::toString(std::move(error));
  llvm::outs().flush();
  // Diagnostics begin with their location, and already contain "error: ".
  llvm::errs() << (StringRef(message).contains("error: ") ? "" : "error: ")
               << message << '\n';
  return 1;
}
