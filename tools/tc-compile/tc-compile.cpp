//===- tc-compile.cpp - Compiles ahead of time ----------------------------===//

#include "Driver.h"
#include "Engine/Assembler.h"
#include "ObjectFile.h"
#include "Support/Source.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::tensorcore;
namespace cl = llvm::cl;

namespace {
enum class Emit : uint8_t { PTX, Cubin, Object, Launches };

using Programs = std::vector<std::unique_ptr<Program>>;

class CompileTool {
public:
  llvm::Error run();

  cl::OptionCategory category{"tc-compile options"};

private:
  llvm::Expected<std::unique_ptr<Program>>
  compile(const CompileRequest &request);
  llvm::Expected<Programs> compileForChips(CompileRequest request,
                                           ArrayRef<StringRef> chips);
  void addSmallerCode(CompileRequest request, Programs &programs);
  llvm::Error writeObject(CompileRequest request, ArrayRef<StringRef> chips);

  cl::opt<std::string> input{cl::Positional, cl::Required,
                             cl::desc("<file.mlir>"), cl::cat(category)};
  cl::opt<std::string> output{"o", cl::init("-"), cl::value_desc("file"),
                              cl::desc("Where to write"), cl::cat(category)};
  cl::opt<Emit> kind{
      "emit", cl::init(Emit::PTX), cl::desc("What to write"), cl::cat(category),
      cl::values(
          clEnumValN(Emit::PTX, "ptx", "Assembly (the default)"),
          clEnumValN(Emit::Cubin, "cubin", "Machine code, by ptxas"),
          clEnumValN(Emit::Object, "object",
                     "An object file and its C header; --chip takes a list"),
          clEnumValN(Emit::Launches, "launches",
                     "PTX and its launch description, as JSON"))};
  cl::opt<std::string> header{
      "header", cl::value_desc("file"), cl::cat(category),
      cl::desc("Where to write an object's header (by default beside it)")};
  cl::opt<std::string> prefix{"prefix", cl::cat(category),
                              cl::desc("What an object's names start with")};
  cl::opt<bool> explain{"explain", cl::desc("Print each decision's reason"),
                        cl::cat(category)};
  CompileFlags flags{category, OptionScope::Compiling};
  std::unique_ptr<llvm::MemoryBuffer> source;
};
} // namespace

static llvm::Expected<std::string> emit(const Program &program, Emit kind) {
  if (kind == Emit::PTX)
    return program.getPTX();
  if (kind == Emit::Launches) {
    llvm::json::Value description =
        llvm::cantFail(llvm::json::parse(program.getHostCode()));
    (*description.getAsObject())["ptx"] = program.getPTX();
    return llvm::formatv("{0:1}\n", description);
  }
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

llvm::Expected<std::unique_ptr<Program>>
CompileTool::compile(const CompileRequest &request) {
  auto program =
      compileAndReport(llvm::MemoryBuffer::getMemBuffer(*source), request);
  if (program && explain)
    (output == "-" ? llvm::errs() : llvm::outs())
        << formatExplanation((*program)->getExplanation());
  return program;
}

/// Adds a program for each later chip that has too little shared memory for the
/// code that it would otherwise run, as sm_86 may for sm_80's.
void CompileTool::addSmallerCode(CompileRequest request, Programs &programs) {
  Programs named = std::exchange(programs, {});
  SmallPtrSet<const Chip *, 16> served;
  for (std::unique_ptr<Program> &program : named) {
    size_t first = programs.size();
    const Program &own = *programs.emplace_back(std::move(program));
    // One warning covers all chips with the same amount of shared memory.
    int64_t refused = 0;
    for (const Chip &chip : getChips()) {
      auto serves = [&](const std::unique_ptr<Program> &each) {
        return each->getChip().runsOn(chip.capability) &&
               each->getSharedBytes() <= chip.sharedBytesPerBlock;
      };
      if (!own.getChip().runsOn(chip.capability) ||
          !served.insert(&chip).second || chip.sharedBytesPerBlock == refused ||
          llvm::any_of(llvm::drop_begin(programs, first), serves))
        continue;
      request.options.chip = &chip;
      auto smaller = compile(request);
      if (smaller) {
        programs.push_back(std::move(*smaller));
        continue;
      }
      refused = chip.sharedBytesPerBlock;
      std::string cause = llvm::toString(smaller.takeError());
      llvm::errs() << llvm::formatv(
          "warning: @{0} for {1} does not fit the {2} KiB of shared memory of "
          "{3}, and does not compile for that chip: {4}\n",
          own.getEntry(), own.getChip().name, refused >> 10, chip.name,
          StringRef(cause).split('\n').first.rsplit("error: ").second);
    }
  }
}

llvm::Expected<Programs>
CompileTool::compileForChips(CompileRequest request,
                             ArrayRef<StringRef> chips) {
  Programs programs;
  for (StringRef chip : chips) {
    if (!chip.empty())
      if (llvm::Error error = request.options.set("chip", chip))
        return error;
    if (llvm::Error error = compile(request).moveInto(programs.emplace_back()))
      return error;
  }
  // The table of chips has the oldest first.
  llvm::sort(programs, [](const auto &a, const auto &b) {
    return &a->getChip() > &b->getChip();
  });
  addSmallerCode(request, programs);
  return programs;
}

llvm::Error CompileTool::writeObject(CompileRequest request,
                                     ArrayRef<StringRef> chips) {
  if (output == "-")
    return llvm::createStringError("--emit object needs -o FILE");
  SmallString<128> headerPath(header.empty() ? output : header);
  if (header.empty())
    llvm::sys::path::replace_extension(headerPath, "h");
  if (llvm::Error error = checkOutputs({input, request.options.calibration},
                                       {output, headerPath.str().str()}))
    return error;
  std::unique_ptr<OutputFile> objectFile, headerFile;
  if (llvm::Error error = OutputFile::open(output).moveInto(objectFile))
    return error;
  if (objectFile->isStream() && header.empty())
    return llvm::createStringError(
        "'" + output +
        "' is no regular file, so --header must name the header");
  if (llvm::Error error = OutputFile::open(headerPath).moveInto(headerFile))
    return error;
  if (!headerFile->isStream())
    if (llvm::Error error = checkHeaderIsOurs(headerPath))
      return error;
  if (!prefix.empty() && makeIdentifier(prefix, "") != prefix)
    return llvm::createStringError(
        "--prefix takes a letter, and then letters, digits and '_'");

  auto entries = findEntries(*source, request.entry);
  if (!entries)
    return entries.takeError();
  request.hostForm = HostForm::Bytecode;
  std::vector<ObjectFunction> functions;
  llvm::StringMap<StringRef> owners;
  for (const std::string &entry : *entries) {
    ObjectFunction &function = functions.emplace_back();
    function.identifier = makeIdentifier(prefix, entry);
    if (auto [owner, isNew] = owners.try_emplace(function.identifier, entry);
        !isNew)
      return llvm::createStringError("the functions '" + owner->second +
                                     "' and '" + entry + "' are both " +
                                     function.identifier + " in C");
    request.entry = entry;
    if (llvm::Error error =
            compileForChips(request, chips).moveInto(function.programs))
      return error;
  }
  llvm::Expected<std::string> object = makeObjectFile(functions);
  if (!object)
    return object.takeError();
  if (llvm::Error error = objectFile->write(*object))
    return error;
  if (llvm::Error error = headerFile->write(makeHeader(functions)))
    return error;
  if (llvm::Error error = headerFile->commit())
    return error;
  return objectFile->commit();
}

llvm::Error CompileTool::run() {
  std::string list = kind == Emit::Object ? flags.options.take("chip") : "";
  auto request = flags.getRequest();
  if (!request)
    return request.takeError();
  if (llvm::Error error = readSource(input).moveInto(source))
    return error;
  if (kind == Emit::Object) {
    SetVector<StringRef> chips;
    for (StringRef chip : llvm::split(list, ','))
      if (!chip.trim().empty())
        chips.insert(chip.trim());
    if (chips.empty())
      chips.insert("");
    return writeObject(*request, chips.getArrayRef());
  }
  if (!header.empty() || !prefix.empty())
    return llvm::createStringError(
        "--header and --prefix go with --emit object");
  if (llvm::Error error =
          checkOutputs({input, request->options.calibration}, {output}))
    return error;
  request->allFunctions = true;
  if (kind == Emit::Launches)
    request->hostForm = HostForm::Launches;
  auto program = compile(*request);
  if (!program)
    return program.takeError();
  llvm::Expected<std::string> code = emit(**program, kind);
  return code ? writeFile(output, *code) : code.takeError();
}

int tensorcoreCompileMain(int argc, char **argv) {
  CompileTool tool;
  return runTool(argc, argv, tool.category, "Compiles kernels, with no GPU\n",
                 [&] { return tool.run(); });
}
