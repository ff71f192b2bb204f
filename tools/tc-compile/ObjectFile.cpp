//===- ObjectFile.cpp - Functions for a C program to link -----------------===//

#include "ObjectFile.h"

#include "Conversion/Host/Objects.h"
#include "Conversion/Passes.h"
#include "Driver.h"
#include "Engine/Assembler.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::tensorcore;

llvm::Expected<std::vector<std::string>>
tensorcore::findEntries(const llvm::MemoryBuffer &source, StringRef entry) {
  if (!entry.empty())
    return std::vector{entry.str()};
  std::vector<std::string> names;
  auto list = [&](ModuleOp module) -> LogicalResult {
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPublic())
        names.push_back(function.getName().str());
    if (names.empty())
      return emitError(module.getLoc(),
                       "there is no public function to compile");
    return success();
  };
  if (llvm::Error error = withModule(
          *makeContext(), llvm::MemoryBuffer::getMemBuffer(source), list))
    return error;
  return names;
}

namespace {
/// Links the host code of several programs into one module.
class HostLinker {
public:
  explicit HostLinker(ModuleOp module) : symbols(module) {}

  /// Adds a program's host code, and returns its host function under a unique
  /// name.
  LLVM::LLVMFuncOp add(const Program &program) {
    auto part = parseSourceString<ModuleOp>(program.getHostCode(),
                                            symbols.getOp()->getContext());
    auto host = part->lookupSymbol<LLVM::LLVMFuncOp>(
        getHostFunctionName(program.getEntry()));
    DenseMap<StringRef, StringAttr> renamed;
    for (Operation &op : llvm::make_early_inc_range(*part->getBody())) {
      if (!isa<LLVM::GlobalOp, LLVM::LLVMFuncOp>(op))
        continue;
      StringAttr name = SymbolTable::getSymbolName(&op);
      // The programs for different chips share their weights, and all programs
      // share the runtime's declarations.
      auto global = dyn_cast<LLVM::GlobalOp>(op);
      Attribute key =
          global ? ArrayAttr::get(op.getContext(), global.getValueAttr())
                 : Attribute(name);
      StringAttr &known = names[key];
      if (!known || &op == host) {
        op.remove();
        if (global || &op == host)
          SymbolTable::setSymbolName(&op, ("host." + Twine(count++)).str());
        known = symbols.insert(&op);
      }
      renamed[name] = known;
    }
    host.walk([&](LLVM::AddressOfOp op) {
      op.setGlobalName(renamed.at(op.getGlobalName()));
    });
    return host;
  }

  SymbolTable symbols;

private:
  DenseMap<Attribute, StringAttr> names;
  int64_t count = 0;
};
} // namespace

llvm::Expected<std::string>
tensorcore::makeObjectFile(ArrayRef<ObjectFunction> functions) {
  std::unique_ptr<MLIRContext> context = makeContext();
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(UnknownLoc::get(context.get()));
  HostLinker linker(*module);
  std::optional<std::string> ptxas = findPtxas();
  for (const ObjectFunction &function : functions) {
    const Program &first = *function.programs.front();
    ObjectContents contents{function.identifier + "_object",
                            first.getEntry().str(),
                            "",
                            first.getArguments(),
                            first.getResultCount(),
                            {}};
    for (const std::unique_ptr<Program> &program : function.programs) {
      Cubin cubin;
      if (ptxas)
        if (llvm::Error error = assemble(*ptxas, *program).moveInto(cubin))
          llvm::errs() << "note: the object has only PTX for "
                       << program->getChip().name << ", as "
                       << llvm::toString(std::move(error)) << '\n';
      llvm::errs() << cubin.warnings;
      contents.explanation += formatExplanation(program->getExplanation());
      contents.codes.push_back({&program->getChip(), linker.add(*program),
                                program->getPTX(), std::move(cubin.bytes),
                                program->getKernelNames(),
                                program->getSharedBytes()});
    }
    if (failed(buildObject(linker.symbols, std::move(contents))))
      return llvm::createStringError("choose another --prefix");
  }
  return compileForAnyCPU(*module);
}
