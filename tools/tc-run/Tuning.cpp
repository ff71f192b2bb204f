//===- Tuning.cpp - Tuning at a terminal ----------------------------------===//

#include "Tuning.h"

#include <csignal>

using namespace mlir;

static volatile std::sig_atomic_t sawInterrupt = 0;

bool tensorcore::tuneAtTerminal(ModuleOp module, const PipelineOptions &options,
                                const Testbed &testbed, bool &interrupted) {
  struct sigaction own{}, previous{};
  own.sa_handler = [](int) { sawInterrupt = 1; };
  // A second Ctrl-C ends the process.
  own.sa_flags = int(SA_RESTART | SA_RESETHAND);
  sigaction(SIGINT, &own, &previous);
  bool draws = llvm::errs().is_displayed();
  bool whole = tune(module, options, testbed, [&](size_t done, size_t total) {
    constexpr size_t kWidth = 30;
    size_t filled = kWidth * done / total;
    if (draws)
      llvm::errs() << "\rtuning [" << std::string(filled, '#')
                   << std::string(kWidth - filled, ' ') << "] " << done << "/"
                   << total;
    return !sawInterrupt;
  });
  if (draws)
    llvm::errs() << "\r\033[K";
  sigaction(SIGINT, &previous, nullptr);
  interrupted = sawInterrupt;
  return whole;
}
