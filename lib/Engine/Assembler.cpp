//===- Assembler.cpp - From PTX to code on a GPU --------------------------===//

#include "Engine/Assembler.h"

#include "Conversion/NVVMToPTX/PTX.h"
#include "Engine/Archive.h"
#include "Engine/Cache.h"
#include "Runtime/Activity.h"
#include "Support/OutputFile.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::tensorcore;
namespace fs = llvm::sys::fs;

std::optional<std::string> tensorcore::findPtxas() {
  using llvm::sys::Process;
  if (std::optional<std::string> chosen = Process::GetEnv("TENSORCORE_PTXAS"))
    return chosen->empty() ? std::nullopt : chosen;
  std::string toolkit =
      Process::GetEnv("CUDA_HOME").value_or("/usr/local/cuda") + "/bin";
  auto found = llvm::sys::findProgramByName("ptxas");
  if (!found)
    found = llvm::sys::findProgramByName("ptxas", {toolkit});
  return found ? std::optional(*found) : std::nullopt;
}

/// Returns warnings for the spills and the C75xx notes in a ptxas log. ptxas
/// prints them only as information, although they make a kernel slow.
static std::string findSlowdowns(StringRef log) {
  llvm::Regex slow("C75[0-9][0-9]|[1-9][0-9]* bytes spill");
  std::string warnings;
  for (StringRef line : llvm::split(log, '\n'))
    if (slow.match(line))
      warnings +=
          ("warning: the schedule is slow, says ptxas: " + line.trim() + "\n")
              .str();
  return warnings;
}

static llvm::Expected<std::string> readWhole(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return llvm::createFileError(path, file.getError());
  return (*file)->getBuffer().str();
}

static llvm::Expected<Cubin> runPtxas(StringRef ptxas, const Program &program) {
  SmallString<128> folder;
  if (std::error_code code = fs::createUniqueDirectory("tensorcore", folder))
    return llvm::createFileError("a temporary folder for ptxas", code);
  llvm::scope_exit cleanUp([&] { (void)fs::remove_directories(folder); });
  std::string input = (folder + "/kernels.ptx").str(),
              output = (folder + "/kernels.cubin").str(),
              logPath = (folder + "/log").str();
  if (llvm::Error error = writeFile(input, program.getPTX(), FileUse::Scratch))
    return error;

  std::string log;
  auto run = [&](ArrayRef<StringRef> flags) {
    SmallVector<StringRef> arguments{
        ptxas, "-v", "-arch", program.getChip().name, input, "-o", output};
    llvm::append_range(arguments, flags);
    return llvm::sys::ExecuteAndWait(ptxas, arguments, std::nullopt,
                                     {StringRef(), logPath, logPath}, 0, 0,
                                     &log);
  };
  // The kernels of a whole model are assembled on all cores, unless ptxas is
  // too old for that. The code is the same.
  constexpr size_t kMinKernels = 8;
  int status = program.getKernelNames().size() < kMinKernels
                   ? 1
                   : run({"--split-compile", "0"});
  if (status != 0)
    status = run({});
  if (status >= 0)
    if (llvm::Error error = readWhole(logPath).moveInto(log))
      return error;
  if (status != 0)
    return llvm::createStringError(ptxas + " failed: " + StringRef(log).trim());
  llvm::Expected<std::string> bytes = readWhole(output);
  if (!bytes)
    return bytes.takeError();
  return Cubin{std::move(*bytes), findSlowdowns(log)};
}

namespace mlir::tensorcore {
template <typename Visitor>
static void visitFields(Cubin &x, Visitor &visit) {
  visit(x.bytes, x.warnings);
}
} // namespace mlir::tensorcore

llvm::Expected<Cubin> tensorcore::assemble(StringRef ptxas,
                                           const Program &program) {
  if (!program.usesCache())
    return runPtxas(ptxas, program);
  auto build = [&]() -> llvm::Expected<std::string> {
    llvm::Expected<Cubin> cubin = runPtxas(ptxas, program);
    if (!cubin)
      return cubin.takeError();
    return toBytes(*cubin);
  };
  Digest key;
  key.add(program.getPTX()).add(program.getChip().name);
  key.add(describeProgramFile(ptxas));
  std::string warnings;
  auto bytes = obtainCached({key, "the cubin of " + program.getLabel(), build},
                            warnings);
  if (!bytes)
    return bytes.takeError();
  auto cubin = fromBytes<Cubin>(**bytes);
  cubin.warnings += warnings;
  return cubin;
}

static llvm::Error loadCubin(StringRef ptxas, const Program &program,
                             runtime::CudaDevice &device, LoadedKernels &into) {
  llvm::Expected<Cubin> cubin = assemble(ptxas, program);
  if (!cubin)
    return cubin.takeError();
  into.warnings = cubin->warnings;
  return toError(
      device.load(cubin->bytes.data(), program.getKernelNames(), into.module));
}

static llvm::Expected<LoadedKernels> load(const Program &program,
                                          runtime::CudaDevice &device) {
  const Chip &chip = program.getChip();
  const runtime::DeviceInfo &info = device.getInfo();
  if (!chip.runsOn(info.capability))
    return toError(device.refuseChips(chip.name.str()));
  LoadedKernels loaded{nullptr, "ptxas", ""};
  // A cubin runs on one architecture only, so later GPUs get the PTX.
  std::optional<std::string> ptxas = findPtxas();
  if (ptxas && chip.capability == info.capability) {
    llvm::Error error = loadCubin(*ptxas, program, device, loaded);
    if (!error)
      return loaded;
    loaded.warnings = "note: using the driver's JIT instead of ptxas: " +
                      llvm::toString(std::move(error)) + "\n";
  }

  if (llvm::Error error = toError(
          runtime::requirePTXVersion(readPTXVersion(program.getPTX()),
                                     "these kernels on " + chip.name.str())))
    return error;
  loaded.assembler = "driver";
  if (llvm::Error error = toError(device.load(
          program.getPTX().c_str(), program.getKernelNames(), loaded.module)))
    return error;
  return loaded;
}

llvm::Expected<LoadedKernels>
tensorcore::loadKernels(const Program &program, runtime::CudaDevice &device) {
  llvm::Expected<LoadedKernels> loaded = load(program, device);
  if (loaded)
    runtime::log(runtime::LogLevel::Warning, loaded->warnings);
  return loaded;
}
