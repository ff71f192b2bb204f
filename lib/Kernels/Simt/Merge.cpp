//===- Merge.cpp - One kernel for independent launches --------------------===//

#include "Codegen/Kernel.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Simt/Kernel.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

/// Copies the code of `kernel`, as block `block` of `launch` runs it.
static void inlineKernel(ImplicitLocOpBuilder &b, gpu::GPUFuncOp kernel,
                         host::LaunchOp launch, Int block) {
  IRMapping values;
  values.map(kernel.getArguments(),
             llvm::concat<Value>(launch.getInputs(), launch.getOutputs()));
  for (Operation &op : kernel.front().without_terminator()) {
    if (auto id = dyn_cast<tile::BlockIdOp>(op))
      values.map(id.getId(), Value(block));
    else if (!isa<tile::AwaitPriorKernelOp>(op))
      b.clone(op, values);
  }
}

void simt::mergeLaunches(ImplicitLocOpBuilder &b,
                         ArrayRef<host::LaunchOp> launches) {
  struct Part {
    host::LaunchOp launch;
    gpu::GPUFuncOp kernel;
    /// The part's first block.
    Int start;
  };
  SmallVector<Part> parts;
  SmallVector<Value> written;
  Int blocks(b, 0, 64);
  int64_t sharedBytes = 0;
  for (host::LaunchOp launch : launches) {
    auto kernel = SymbolTable::lookupNearestSymbolFrom<gpu::GPUFuncOp>(
        launch, launch.getKernel());
    tile::KernelAttr own = tile::getKernelAttr(kernel);
    if (own.getWarps() * kWarpSize != kThreads)
      continue;
    parts.push_back({launch, kernel, blocks});
    llvm::append_range(written, launch.getOutputs());
    blocks = blocks + Int(b, launch.getBlocks());
    sharedBytes = std::max<int64_t>(sharedBytes, own.getSharedBytes());
  }
  if (parts.size() < 2)
    return;

  for (Part &part : parts)
    explain(part.launch, "launch",
            "shared by {0} independent kernels, each of which is shorter than "
            "a launch",
            parts.size());
  launch(b, parts[0].launch,
         {"merged", written, blocks * kThreads, sharedBytes, kThreads, 32},
         [&](Int block, Int) {
           for (Part &part : parts) {
             Int own = block - part.start.cast(32);
             emitIf(b, own < Int(b, part.launch.getBlocks()).cast(32),
                    [&] { inlineKernel(b, part.kernel, part.launch, own); });
           }
         });
  for (Part &part : parts)
    part.launch.erase();
}
