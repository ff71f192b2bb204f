//===- Run.cpp - Compiles a function and runs it --------------------------===//

#include "Arguments.h"
#include "Check/SourceCheck.h"
#include "Driver.h"
#include "Engine/Assembler.h"
#include "Engine/DeviceChoice.h"
#include "Files.h"
#include "Info.h"
#include "Profile.h"
#include "Report.h"
#include "Simulator/Simulator.h"
#include "Support/Source.h"
#include "Tuning.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::createStringError;
using llvm::Error;
namespace cl = llvm::cl;

namespace {
struct RunFlags {
  cl::OptionCategory category{"tc-run options"};
  cl::opt<std::string> file{cl::Positional, cl::desc("FILE"),
                            cl::cat(category)};
  CompileFlags compile{category, OptionScope::Running};
  ArgumentFlags arguments{category};
  cl::list<std::string> outputs{
      "output", cl::value_desc("Y.npy|Y.safetensors[:NAME]"), cl::cat(category),
      cl::desc("Where to save the next argument or result that is written")};
  cl::opt<std::string> device{
      "device", cl::value_desc("cuda:N|sim"), cl::cat(category),
      cl::desc("Where to run; by default the first GPU, else the simulator")};
  cl::opt<uint64_t> seed{
      "seed", cl::value_desc("S"), cl::cat(category),
      cl::desc("Seeds random arguments, sampling and the simulator")};
  cl::opt<bool> check{
      "check", cl::cat(category),
      cl::desc("Compare each kernel, and the whole, with a reference")};
  cl::opt<bool> bench{"bench", cl::cat(category),
                      cl::desc("Time the function on the GPU")};
  cl::opt<bool> profile{"profile", cl::cat(category),
                        cl::desc("Time each kernel on the GPU")};
  cl::opt<std::string> trace{
      "trace", cl::value_desc("T.json"), cl::cat(category),
      cl::desc("Save that profile as a trace for Perfetto")};
  cl::opt<bool> explain{"explain", cl::cat(category),
                        cl::desc("Print each decision with its reason")};
  cl::opt<bool> json{"json", cl::cat(category),
                     cl::desc("Print one JSON object and nothing else")};
  cl::opt<bool> info{"info", cl::cat(category),
                     cl::desc("List the devices and run nothing")};
};

/// Performs the steps of a run, in an order that finds the cheap failures
/// before the slow steps.
class Runner {
public:
  explicit Runner(RunFlags &flags) : flags(flags) {}

  Error run() {
    for (auto step :
         {&Runner::chooseDevice, &Runner::compile, &Runner::openOutputs,
          &Runner::planArguments, &Runner::allocate, &Runner::fillArguments,
          &Runner::load, &Runner::launch, &Runner::checkSource, &Runner::time,
          &Runner::finish})
      if (Error error = (this->*step)())
        return error;
    return Error::success();
  }

private:
  Error chooseDevice();
  Error compile();
  Error openOutputs();
  Error planArguments();
  Error allocate();
  Error fillArguments();
  Error load();
  Error launch();
  Error checkSource();
  Error time();
  Error finish();

  Error checkHostMemory() const;
  bool profiles() const { return flags.profile || !flags.trace.empty(); }
  runtime::Device &getDevice() {
    return gpu ? static_cast<runtime::Device &>(*gpu) : *simulator;
  }

  RunFlags &flags;
  CompileRequest request;
  int ordinal = 0;
  runtime::CudaDevice *gpu = nullptr;
  std::unique_ptr<sim::Simulator> simulator;
  std::unique_ptr<llvm::MemoryBuffer> source;
  std::unique_ptr<Program> program;
  std::unique_ptr<runtime::Module> module;
  std::optional<ArgumentPlan> plan;
  std::optional<DeviceArrays> onDevice;
  /// Without `--check`, results are copied back over `before`.
  std::vector<HostArray> before, after;
  SmallVector<const HostArray *> results;
  Observations observations;
  std::optional<Checker> checker;
  OperationCount work;
  int64_t usedBytes = 0;
  OutputFiles outputs;
  RunReport report;
};
} // namespace

Error Runner::chooseDevice() {
  if (Error error = flags.compile.getRequest().moveInto(request))
    return error;
  llvm::Expected<DeviceChoice> choice = DeviceChoice::get(flags.device);
  if (!choice)
    return choice.takeError();
  gpu = choice->gpu;
  ordinal = choice->ordinal;
  report.device = choice->getName();
  StringRef timed = flags.bench            ? "--bench"
                    : flags.profile        ? "--profile"
                    : profiles()           ? "--trace"
                    : request.options.tune ? "--tune"
                                           : "";
  if (!gpu && !timed.empty())
    return choice->refuse(timed);
  if (!choice->whyNoGpu.empty())
    llvm::WithColor::note()
        << "using the simulator, as there is no GPU: " << choice->whyNoGpu
        << "\n";
  return Error::success();
}

Error Runner::compile() {
  request.device = gpu ? &gpu->getInfo() : nullptr;
  request.keepsKernels = !gpu;
  bool interrupted = false;
  request.tune = [&](ModuleOp module, const PipelineOptions &options) {
    return tuneAtTerminal(module, options, Testbed::get(*gpu, ordinal),
                          interrupted);
  };
  request.instrument = [&](func::FuncOp function) {
    if (flags.check)
      checker.emplace(flags.seed).instrument(function, observations);
    if (flags.bench)
      work.count(function, observations);
  };
  if (Error error = readSource(flags.file).moveInto(source))
    return error;
  if (Error error = compileAndReport(llvm::MemoryBuffer::getMemBuffer(
                                         source->getMemBufferRef()),
                                     request)
                        .moveInto(program))
    return error;
  if (interrupted)
    return createStringError("interrupted; the tuning results so far are kept");
  if (checker)
    checker->bind(program->getBufferized());
  if (flags.explain && !flags.json)
    (llvm::outs() << formatExplanation(program->getExplanation())).flush();
  if (!gpu) {
    const Chip &chip = program->getChip();
    simulator = std::make_unique<sim::Simulator>(
        sim::SimulatorOptions{chip.capability, program->getCard().smCount,
                              chip.sharedBytesPerBlock, flags.seed});
  }
  report.deviceName = getDevice().getInfo().name;
  return Error::success();
}

Error Runner::openOutputs() {
  ArrayRef<Argument> arguments = program->getArguments();
  size_t written = llvm::count_if(
      arguments, [](const Argument &argument) { return argument.written; });
  if (flags.outputs.size() > written)
    return createStringError(
        "too many --output files: " + Twine(flags.outputs.size()) +
        " given, and @" + program->getEntry() + " has " + Twine(written));
  return outputs.open(flags.outputs, flags.trace,
                      {flags.file, request.options.calibration});
}

Error Runner::checkHostMemory() const {
  int64_t copies = 1 + 2 * bool(flags.check) + bool(simulator), needed = 0;
  for (const ArrayLayout &layout : plan->getLayouts())
    needed += copies * layout.getBufferBytes();
  needed += simulator ? int64_t(plan->getWorkspaceBytes()) : 0;
  int64_t present = getHostMemoryBytes();
  if (needed <= present)
    return Error::success();
  return createStringError("out of memory on the host: the run needs " +
                           Twine(needed >> 20) + " MiB, and there are " +
                           Twine(present >> 20));
}

Error Runner::planArguments() {
  // The simulator needs no guard bytes: it stops at any out-of-bounds access.
  if (Error error = plan.emplace(*program).settle(flags.arguments,
                                                  gpu ? 256 : 0, flags.seed))
    return error;
  report.workspaceBytes = plan->getWorkspaceBytes();
  for (const std::optional<std::string> &input : plan->getInputs())
    if (input)
      if (Error error = outputs.protect(*input))
        return error;
  return Error::success();
}

Error Runner::allocate() {
  // The simulator's memory is the host's.
  if (simulator)
    if (Error error = checkHostMemory())
      return error;
  if (Error error =
          DeviceArrays::allocate(getDevice(), ordinal, plan->getLayouts())
              .moveInto(onDevice))
    return error;
  if (gpu)
    if (Error error = checkHostMemory())
      return error;

  for (std::vector<HostArray> *arrays : {&before, &after}) {
    for (const ArrayLayout &layout : plan->getLayouts()) {
      llvm::Expected<HostArray> array = HostArray::create(layout);
      if (!array)
        return array.takeError();
      arrays->push_back(std::move(*array));
    }
    if (!flags.check)
      break;
  }
  return Error::success();
}

Error Runner::fillArguments() {
  for (auto [index, array] : llvm::enumerate(before))
    if (Error error = plan->fill(index, array, flags.seed))
      return error;
  return onDevice->upload(before);
}

Error Runner::load() {
  if (simulator)
    return simulator->load(program->getKernels()).moveInto(module);
  llvm::Expected<LoadedKernels> kernels = loadKernels(*program, *gpu);
  if (!kernels)
    return logFailure(kernels.takeError());
  llvm::errs() << kernels->warnings;
  module = std::move(kernels->module);
  report.assembler = kernels->assembler;
  return Error::success();
}

Error Runner::launch() {
  auto count = [&](const runtime::Launch &launch) {
    usedBytes += launch.work.bytes;
    return runtime::Status();
  };
  if (Error error =
          program->launch(getDevice(), *module, onDevice->getArrays(),
                          /*stream=*/nullptr,
                          {{}, observations.getObserver(getDevice()), count}))
    return error;
  // The results are downloaded even if nothing uses them, because the copy
  // reports any device fault.
  for (auto [index, array] : llvm::enumerate(checker ? after : before)) {
    if (program->getArguments()[index].written)
      results.push_back(&array);
    else if (!checker)
      continue;
    if (Error error = onDevice->download(index, array))
      return error;
  }
  if (checker)
    report.check = checker->finish(onDevice->getArrays(), before, after);
  return Error::success();
}

Error Runner::checkSource() {
  // With an fp8 amax history, the scales depend on earlier calls, so the source
  // does not determine the results.
  if (!checker || request.options.fp8History)
    return Error::success();
  return checkAgainstSource({source->getMemBufferRef(), program->getEntry(),
                             request.options, before, after},
                            flags.seed)
      .moveInto(report.sourceCheck);
}

Error Runner::time() {
  if (!(flags.bench || profiles()) || !report.passed())
    return Error::success();
  // A call that needs more copies than this is so small that launch overhead
  // dominates its time.
  int64_t maxCopies = flags.bench ? 2048 : kProfiledCopies;
  // A call may access only a small part of its arguments.
  auto rotation = Rotation::create(*gpu, ordinal, before, std::move(*onDevice),
                                   usedBytes, maxCopies);
  if (!rotation)
    return rotation.takeError();
  if (flags.bench)
    if (Error error =
            benchmark(*program, *module, *rotation, work, gpu->getInfo())
                .moveInto(report.timing))
      return error;
  return profiles() ? profile(*program, *module, *rotation, gpu->getInfo())
                          .moveInto(report.profile)
                    : Error::success();
}

Error Runner::finish() {
  if (report.profile && !flags.trace.empty())
    if (Error error = writeFile(flags.trace, formatTrace(*report.profile,
                                                         program->getEntry(),
                                                         report.deviceName)))
      return error;
  if (report.passed())
    if (Error error = outputs.commit(results))
      return error;
  if (flags.json)
    report.printJSON(*program, llvm::outs());
  else
    report.print(*program, llvm::outs());
  llvm::outs().flush();
  return report.passed()
             ? Error::success()
             : createStringError(llvm::join(report.getFailures(), "\n"));
}

int tensorcoreRunMain(int argc, char **argv) {
  RunFlags flags;
  return runTool(argc, argv, flags.category,
                 "Compiles a function, and runs it on a GPU or the simulator\n",
                 [&]() -> Error {
                   if (flags.info != flags.file.empty())
                     return createStringError(
                         "give either a .mlir file or --info");
                   if (!flags.info)
                     return Runner(flags).run();
                   printDevices(flags.json);
                   return Error::success();
                 });
}
